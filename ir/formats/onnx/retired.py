"""The experimental ops that runtimes know only up to opset 9, spelled with lasting ones."""

from collections.abc import Callable

import numpy as np

from quantsat.ir.attributes import as_float, as_floats, as_int, as_ints, ints_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import TensorType

_TO_THE_END = np.iinfo(np.int64).max


def replace_retired_ops(module: Module) -> None:
    """Replace them in a model that is being raised to opset 10, with ops in its forms."""
    opset = model.opset(module)
    for op in list(module.walk()):
        op_type = op.name.removeprefix(model.PREFIX)
        # From opset 9, that name is a standard op's.
        is_standard = op_type == "MeanVarianceNormalization" and opset >= 9
        if op_type in _SPELLINGS and not is_standard:
            if not op.operands or len(op.results) != 1:
                raise op.error("needs an input and one output")
            result = _SPELLINGS[op_type](op, NodeBuilder(module).before(op))
            assert result.producer is not None
            result.producer.location = op.location
            result.type, result.id = op.result.type, op.result.id
            op.result.replace_uses(result)
            op.erase()


def _like_input(op: Operation, numbers: object) -> Array:
    type = op.operands[0].type
    return np.array(numbers, numpy_dtype(type.element) if isinstance(type, TensorType) else "f4")


def _number(op: Operation, name: str, default: float | None = None) -> Array:
    return _like_input(op, op.read(name, as_float, default))


def _affine(op: Operation, nodes: NodeBuilder) -> Value:
    scaled = nodes.add("Mul", op.operands[0], _number(op, "alpha", 1))
    return nodes.add("Add", scaled, _number(op, "beta", 0))


def _scale(op: Operation, nodes: NodeBuilder) -> Value:
    return nodes.add("Mul", op.operands[0], _number(op, "scale", 1))


def _image_scaler(op: Operation, nodes: NodeBuilder) -> Value:
    bias = _like_input(op, op.read("bias", as_floats, [0.0]))
    return nodes.add("Add", _scale(op, nodes), bias.reshape(-1, 1, 1))


def _between_factors(op_type: str) -> Callable[[Operation, NodeBuilder], Value]:
    def spell(op: Operation, nodes: NodeBuilder) -> Value:
        inner = nodes.add("Mul", op.operands[0], _number(op, "beta"))
        return nodes.add("Mul", nodes.add(op_type, inner), _number(op, "alpha"))

    return spell


def _crop(op: Operation, nodes: NodeBuilder) -> Value:
    border, size = op.read("border", as_ints), as_ints(op.attribute("scale") or "[]")
    if len(border) != 4 or len(size) not in (0, 2):
        raise op.error("needs four numbers in 'border', and two or none in 'scale'")
    left, top, right, bottom = border
    ends = [-bottom or _TO_THE_END, -right or _TO_THE_END]
    bounds = [top, left], [top + size[0], left + size[1]] if size else ends, [2, 3]
    return nodes.add("Slice", op.operands[0], *map(np.array, bounds))


def _normalization(op: Operation, nodes: NodeBuilder) -> Value:
    axes = ints_attribute([0, 1, 2, 3] if op.read("across_channels", as_int, 0) else [0, 2, 3])
    centred = nodes.add("Sub", op.operands[0], nodes.add("ReduceMean", op.operands[0], axes=axes))
    if not op.read("normalize_variance", as_int, 1):
        return centred
    variance = nodes.add("ReduceMean", nodes.add("Mul", centred, centred), axes=axes)
    return nodes.add("Div", centred, nodes.add("Sqrt", variance))


_SPELLINGS: dict[str, Callable[[Operation, NodeBuilder], Value]] = {
    "Affine": _affine,
    "Crop": _crop,
    "DynamicSlice": lambda op, nodes: nodes.add("Slice", *op.operands),
    "ImageScaler": _image_scaler,
    "MeanVarianceNormalization": _normalization,
    "ParametricSoftplus": _between_factors("Softplus"),
    "Scale": _scale,
    "ScaledTanh": _between_factors("Tanh"),
}
