"""Small networks that between them use every kernel, at the sizes that real models do."""

import math
from collections.abc import Iterator

import numpy as np

from quantsat.ir.attributes import list_attribute, string_attribute
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.tensors import Array
from quantsat.ir.types import F32, TensorType
from quantsat.solver.backends.litert.ops import Ops
from quantsat.solver.read.values import declared_shape

Workload = tuple[Module, Array]
"""A model, and a value for its one input."""

_HEAD_WIDTH = 32


class _Net:
    """Each method adds an op after the last, and returns its result."""

    def __init__(self, *shape: int) -> None:
        self._random = np.random.default_rng(0)
        self._input = self._random.standard_normal((1, *shape), np.float32)
        self.last = Value(TensorType(self._input.shape, F32), location="input")
        self._end = Operation("func.return")
        names = {tfl.OUTPUT_NAMES: list_attribute([string_attribute("output")])}
        body = Region([Block([self.last], [self._end])])
        self._module = Module(Block(ops=[Operation("func.func", (), (), names, regions=[body])]))
        self.ops = Ops(self._module, self._end)

    @property
    def shape(self) -> tuple[int, ...]:
        return declared_shape(self.last)

    def then(
        self, name: str, *operands: Value, shape: tuple[int, ...] = (), **options: object
    ) -> Value:
        type = TensorType(shape or self.shape, F32)
        self.last = self.ops.add(name, [self.last, *operands], type, **options)
        return self.last

    def weights(self, *shape: int, fan_in: int = 16) -> Value:
        return self.ops.floats((self._random.random(shape) - 0.5) * (12 / fan_in) ** 0.5)

    def conv(self, outputs: int, size: int = 1, stride: int = 1, fused: str = "NONE") -> Value:
        """With no outputs, it is depthwise."""
        _, side, _, inputs = self.shape
        filters = (outputs or 1, size, size, inputs)
        fan_in = math.prod(filters[1:]) if outputs else size * size
        return self.then(
            "conv_2d" if outputs else "depthwise_conv_2d",
            self.weights(*filters, fan_in=fan_in),
            self.weights(outputs or inputs),
            shape=(1, side // stride, side // stride, outputs or inputs),
            stride_h=stride,
            stride_w=stride,
            fused_activation_function=fused,
            **({} if outputs else {"depth_multiplier": 1}),
        )

    def dense(self, outputs: int) -> Value:
        *rows, inputs = self.shape
        constants = self.weights(outputs, inputs, fan_in=inputs), self.weights(outputs)
        return self.then("fully_connected", *constants, shape=(*rows, outputs), keep_num_dims=True)

    def mean(self, *axes: int) -> Value:
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(self.shape))
        return self.then("mean", self.ops.integers(axes), shape=shape, keep_dims=True)

    def transpose(self, *order: int) -> Value:
        shape = tuple(self.shape[axis] for axis in order)
        return self.then("transpose", self.ops.integers(order), shape=shape)

    def reshape(self, *shape: int) -> Value:
        return self.then("reshape", self.ops.integers(shape), shape=shape)

    def finish(self) -> Workload:
        self._end.set_operands([self.last])
        return self._module, self._input


def workloads() -> Iterator[Workload]:
    for channels, side in (16, 112), (64, 56), (128, 28), (256, 14), (512, 7):
        yield _residual(channels, side)
    for channels, side, window in (16, 112, 3), (24, 56, 3), (40, 14, 5), (96, 14, 3), (160, 7, 3):
        yield _separable(channels, side, window)
    for channels, side in (16, 56), (96, 14), (576, 7):
        yield _gated(channels, side)
    for channels, window in (16, 3), (64, 7):
        yield _stem(channels, window)
    for width, tokens in (128, 16), (384, 64), (256, 384), (768, 64):
        yield _transformer(width, tokens)
    yield _perceptron(1024)


def smallest_model() -> Module:
    net = _Net(1)
    net.then("logistic")
    return net.finish()[0]


def _residual(channels: int, side: int) -> Workload:
    net = _Net(side, side, channels)
    for _ in range(1 if channels > 256 else 2):
        skipped = net.last
        net.conv(channels, 3, fused="RELU")
        net.conv(channels, 3)
        net.then("add", skipped, fused_activation_function="RELU")
    return net.finish()


def _separable(channels: int, side: int, window: int) -> Workload:
    net = _Net(side, side, channels)
    for _ in range(3):
        skipped = net.last
        net.conv(6 * channels, fused="RELU6")
        net.conv(0, window, fused="RELU6")
        net.conv(channels)
        net.then("add", skipped)
    return net.finish()


def _gated(channels: int, side: int) -> Workload:
    net = _Net(side, side, channels)
    for _ in range(3):
        net.conv(channels)
        net.then("hard_swish")
        net.conv(0, 3)
        features = net.then("hard_swish")
        net.mean(1, 2)
        net.conv(channels // 2, fused="RELU")
        net.conv(channels, fused="RELU6")
        net.then("mul", features, shape=declared_shape(features))
    return net.finish()


def _stem(channels: int, window: int) -> Workload:
    net = _Net(3, 224, 224)
    net.transpose(0, 2, 3, 1)
    net.conv(channels, window, stride=2, fused="RELU")
    if window > 3:
        sizes = {"filter_height": 3, "filter_width": 3, "stride_h": 2, "stride_w": 2}
        net.then("max_pool_2d", shape=(1, 56, 56, channels), **sizes)
    net.conv(channels)
    net.mean(1, 2)
    return net.finish()


def _transformer(width: int, tokens: int) -> Workload:
    net, count = _Net(tokens, width), width // _HEAD_WIDTH

    def heads(input: Value, *order: int) -> Value:
        net.last = input
        net.dense(width)
        net.reshape(1, tokens, count, _HEAD_WIDTH)
        return net.transpose(*order)

    def normalized(skipped: Value) -> Value:
        sum = net.then("add", skipped)
        mean, net.last = net.mean(2), sum
        centred = net.then("sub", mean)
        net.then("mul", centred)
        net.mean(2)
        net.then("add", net.ops.floats(1e-5))
        net.then("rsqrt")
        return net.then("mul", centred, shape=declared_shape(sum))

    for _ in range(2):
        input = net.last
        values, keys = heads(input, 0, 2, 1, 3), heads(input, 0, 2, 3, 1)
        heads(input, 0, 2, 1, 3)
        net.then("batch_matmul", keys, shape=(1, count, tokens, tokens))
        net.then("softmax", beta=1.0)
        net.then("batch_matmul", values, shape=declared_shape(values))
        net.transpose(0, 2, 1, 3)
        net.reshape(1, tokens, width)
        net.dense(width)
        attended = normalized(input)
        net.dense(4 * width)
        net.then("gelu")
        net.dense(width)
        normalized(attended)
    return net.finish()


def _perceptron(width: int) -> Workload:
    net = _Net(width)
    for _ in range(4):
        net.dense(width)
        net.then("logistic")
    return net.finish()
