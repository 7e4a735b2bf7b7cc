"""Small networks that between them use every kernel, at the sizes that real models do."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from quantsat.ir.tensors import Array

Workload = tuple[ModelProto, Array]
"""A model, and a value for its one input."""

_HEAD_WIDTH = 64


class _Builder:
    def __init__(self, *input_shape: int) -> None:
        self._random = np.random.default_rng(0)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._input = self._random.standard_normal((1, *input_shape), np.float32)
        self.last = "input"

    def add(self, op_type: str, *operands: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self.last = f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(op_type, names, [self.last], **attributes))
        return self.last

    def then(self, op_type: str, *operands: str | Array, **attributes: Any) -> str:
        return self.add(op_type, self.last, *operands, **attributes)

    def weights(self, *shape: int, fan_in: int = 16) -> Array:
        return (self._random.random(shape, np.float32) - 0.5) * np.float32((12 / fan_in) ** 0.5)

    def conv(
        self, inputs: int, outputs: int, size: int = 1, stride: int = 1, group: int = 1
    ) -> str:
        shape = (outputs, inputs // group, size, size)
        filters, bias = self.weights(*shape, fan_in=math.prod(shape[1:])), self.weights(outputs)
        return self.then(
            "Conv", filters, bias, pads=[size // 2] * 4, strides=[stride] * 2, group=group
        )

    def dense(self, input: str, inputs: int, outputs: int) -> str:
        self.add("MatMul", input, self.weights(inputs, outputs, fan_in=inputs))
        return self.then("Add", self.weights(outputs))

    def finish(self) -> Workload:
        shape: Sequence[int | str] = ["batch", *self._input.shape[1:]]
        input = helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)
        output = helper.make_tensor_value_info(self.last, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "workload", [input], [output], self._constants)
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, ir_version=8, opset_imports=opsets), self._input

    def _constant(self, array: Array) -> str:
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name


def workloads() -> Iterator[Workload]:
    for channels, size in (16, 112), (64, 56), (128, 28), (256, 14), (512, 7):
        yield _residual(channels, size)
    for channels, size, window in (16, 112, 3), (24, 56, 3), (40, 14, 5), (96, 14, 3), (160, 7, 3):
        yield _separable(channels, size, window)
    for channels, size in (16, 56), (96, 14), (576, 7):
        yield _gated(channels, size)
    for channels, window in (16, 3), (64, 7):
        yield _stem(channels, window)
    for width, tokens, blocks in (128, 16, 2), (384, 64, 2), (256, 384, 1), (768, 64, 2):
        yield _transformer(width, tokens, blocks, spelled_out=width < 400)
    yield _perceptron(1024)


def _residual(channels: int, size: int) -> Workload:
    net = _Builder(channels, size, size)
    for _ in range(1 if channels > 256 else 2):
        skipped = net.last
        net.conv(channels, channels, 3)
        net.then("Relu")
        net.conv(channels, channels, 3)
        net.then("Add", skipped)
        net.then("Relu")
    return net.finish()


def _separable(channels: int, size: int, window: int) -> Workload:
    net, wide = _Builder(channels, size, size), 6 * channels
    bounds = np.array(0, np.float32), np.array(6, np.float32)
    for _ in range(3):
        skipped = net.last
        net.conv(channels, wide)
        net.then("Clip", *bounds)
        net.conv(wide, wide, window, group=wide)
        net.then("Clip", *bounds)
        net.conv(wide, channels)
        net.then("Add", skipped)
    return net.finish()


def _gated(channels: int, size: int) -> Workload:
    """Float activations between the convolutions, so that conversions take much of the time."""
    net = _Builder(channels, size, size)
    for _ in range(3):
        net.conv(channels, channels)
        net.then("HardSwish")
        net.conv(channels, channels, 3, group=channels)
        features = net.then("HardSwish")
        net.then("ReduceMean", axes=[2, 3])
        net.conv(channels, channels // 2)
        net.then("Relu")
        net.conv(channels // 2, channels)
        net.then("HardSigmoid")
        net.then("Mul", features)
    return net.finish()


def _stem(channels: int, window: int) -> Workload:
    net = _Builder(3, 224, 224)
    net.conv(3, channels, window, stride=2)
    net.then("Relu")
    if window > 3:
        net.then("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    net.conv(channels, channels)
    net.then("GlobalAveragePool")
    return net.finish()


def _transformer(width: int, tokens: int, blocks: int, *, spelled_out: bool) -> Workload:
    net = _Builder(tokens, width)

    def number(value: float) -> Array:
        return np.array(value, np.float32)

    def heads(input: str, order: list[int]) -> str:
        net.dense(input, width, width)
        net.then("Reshape", np.array([0, tokens, width // _HEAD_WIDTH, _HEAD_WIDTH]))
        return net.then("Transpose", perm=order)

    def normalize() -> None:
        input, gain, shift = net.last, 1 + net.weights(width), net.weights(width)
        if not spelled_out:
            net.then("LayerNormalization", gain, shift)
            return
        centred = net.add("Sub", input, net.then("ReduceMean", axes=[-1]))
        net.then("Pow", number(2))
        net.then("ReduceMean", axes=[-1])
        net.then("Add", number(1e-5))
        net.add("Div", centred, net.then("Sqrt"))
        net.then("Mul", gain)
        net.then("Add", shift)

    def normalized(skipped: str) -> str:
        # With the sum first, ONNX Runtime would pick a slower fused op, as it seldom can in a real
        # model, whose shapes it does not know.
        normalize()
        return net.then("Add", skipped)

    for _ in range(blocks):
        input = net.last
        values = heads(input, [0, 2, 1, 3])
        net.add("MatMul", heads(input, [0, 2, 1, 3]), heads(input, [0, 2, 3, 1]))
        net.then("Div", number(_HEAD_WIDTH**0.5))
        net.then("Softmax")
        net.then("MatMul", values)
        net.then("Transpose", perm=[0, 2, 1, 3])
        net.dense(net.then("Reshape", np.array([0, tokens, width])), width, width)
        attended = normalized(input)
        hidden = net.dense(attended, width, 4 * width)
        net.then("Div", number(2**0.5))
        net.then("Erf")
        net.add("Mul", hidden, net.then("Add", number(1)))
        net.dense(net.then("Mul", number(0.5)), 4 * width, width)
        normalized(attended)
    return net.finish()


def _perceptron(width: int) -> Workload:
    net = _Builder(width)
    for _ in range(3):
        net.dense(net.last, width, width)
        net.then("Relu")
    return net.finish()
