"""LiteRT's quantization specification, checked on a QDQ model with nothing from quantsat."""

from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

SAME_PARAMETERS = {"AveragePool", "Concat", "Flatten", "Gather", "Max", "MaxPool", "Min", "Pad"}
SAME_PARAMETERS |= {"Reshape", "Resize", "Slice", "SpaceToDepth", "Split", "Squeeze", "Transpose"}
SAME_PARAMETERS |= {"Unsqueeze"}
FREE_PARAMETERS = {"Add", "GlobalAveragePool", "Mul", "ReduceMean", "ReduceSum", "Sub"}
FREE_PARAMETERS |= {"Clip", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu"}
PLAIN_RESULT = {"ArgMax", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Shape"}
LAYERS = {"Conv", "Gemm", "MatMul"}
ALL_OPERANDS_ARE_DATA = {"Add", "Concat", "Max", "Min", "Mul", "Sub"} | PLAIN_RESULT
FIXED_RESULTS = {
    np.int8: {
        "Sigmoid": (1 / 256, -128),
        "Softmax": (1 / 256, -128),
        "Tanh": (1 / 128, 0),
        "LpNormalization": (1 / 128, 0),
        "LogSoftmax": (16 / 256, 127),
    },
    np.int16: dict.fromkeys(["Sigmoid", "Softmax", "Tanh"], (1 / 32768, 0)),
}
ONLY_8_BITS = {"ArgMax", "HardSwish", "LogSoftmax", "LpNormalization", "SpaceToDepth"}
KNOWN = SAME_PARAMETERS | FREE_PARAMETERS | PLAIN_RESULT | LAYERS | FIXED_RESULTS[np.int8].keys()


class Tensor(NamedTuple):
    scale: np.ndarray
    zero_point: np.ndarray
    axis: int
    integers: np.ndarray | None


def broken_rules(model, activation):
    """One line for each rule that a node breaks, with `activation` np.int8 or np.int16."""
    graph = model.graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    readers = {value.name: [None] for value in graph.output}
    for node in graph.node:
        for name in node.input:
            readers.setdefault(name, []).append(node)

    def tensor(node):
        data, scale, zero_point = [*node.input, ""][:3]
        default = np.zeros((), stored[data].dtype if data in stored else np.uint8)
        axis = attributes(node).get("axis", 1)
        return Tensor(stored[scale], stored.get(zero_point, default), axis, stored.get(data))

    dequantized = {n.output[0]: tensor(n) for n in graph.node if n.op_type == "DequantizeLinear"}
    quantized = {n.output[0]: tensor(n) for n in graph.node if n.op_type == "QuantizeLinear"}
    broken = []
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            source = quantized.get(node.input[0])
            if node.input[0] not in stored and not (source and same(source, tensor(node))):
                broken.append(f"{node.output[0]}: read with other parameters than it was made")
        elif node.op_type not in ("QuantizeLinear", "Identity"):
            results = [
                tensor(reader) if reader and reader.op_type == "QuantizeLinear" else None
                for name in node.output
                for reader in readers.get(name, [])
            ]
            operands = [dequantized.get(name) for name in node.input if name]
            faults = node_faults(node, operands, results, activation)
            broken += [f"{node.op_type} {node.name}: {fault}" for fault in faults]
    return broken


def attributes(node):
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def same(first, second):
    return all(
        a.dtype == b.dtype and a.item() == b.item()
        for a, b in zip(first[:2], second[:2], strict=True)
    )


def node_faults(node, operands, results, activation):
    if node.op_type not in KNOWN:
        yield "LiteRT has no integer kernel"
        return
    if activation == np.int16 and node.op_type in ONLY_8_BITS:
        return  # It runs in float.
    data = operands if node.op_type in ALL_OPERANDS_ARE_DATA else operands[:1]
    results = [] if node.op_type in PLAIN_RESULT else results
    if None in [*data, *results, *(operands if node.op_type in LAYERS else [])]:
        yield "has a float operand or result"
        return
    for scale, zero_point, _, _ in [*data, *results]:
        if zero_point.dtype != activation or scale.size != 1 or not 0 < scale < np.inf:
            yield f"an activation is not {activation.__name__} with one scale"
        elif activation == np.int16 and zero_point != 0:
            yield "a 16-bit activation is not symmetric"
    if node.op_type in SAME_PARAMETERS and not all(same(data[0], t) for t in [*data, *results]):
        yield "parameters differ"
    fixed = FIXED_RESULTS[activation].get(node.op_type)
    if fixed and any((result.scale, result.zero_point) != fixed for result in results):
        yield f"the result's parameters are not {fixed}"
    if node.op_type in LAYERS:
        yield from layer_faults(node, *operands)


def layer_faults(node, input, weight, bias=None):
    options = attributes(node)
    if (options.get("alpha", 1), options.get("beta", 1), options.get("transA", 0)) != (1, 1, 0):
        yield "is no plain fully connected layer"
    if weight.integers is None or weight.integers.dtype != np.int8:
        yield "the weights are not stored int8"
    elif weight.integers.min() < -127 or weight.zero_point.any():
        yield "the weights are not symmetric"
    if weight.scale.size > 1 and (node.op_type != "Conv" or weight.axis != 0):
        yield "the weights have scales along a wrong axis"
    if bias is None:
        return
    if bias.integers is None or bias.integers.dtype != np.int32 or bias.zero_point.any():
        yield "the bias is not stored int32 with zero point 0"
    elif np.abs(bias.integers.astype(np.int64)).max() >= np.iinfo(np.int32).max:
        yield "the bias was clipped"
    if not np.allclose(bias.scale, input.scale * weight.scale, rtol=1e-6, atol=0):
        yield "the bias's scale is not the input's times the weights'"
