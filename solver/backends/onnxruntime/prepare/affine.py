"""Bringing each layer to one form: a weight, and a bias with one entry an output channel."""

from typing import NamedTuple

import numpy as np

from quantsat.ir.attributes import as_float, as_int
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import constant, known_value, main_block, operand
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.interfaces import output_axis
from quantsat.ir.tensors import Array
from quantsat.ir.types import TensorType
from quantsat.solver.read.aliases import add_aliases

_CONVOLUTIONS = ("onnx.Conv", "onnx.ConvTranspose")
_AFFINE_OPS = ("onnx.Add", "onnx.BatchNormalization", "onnx.Div", "onnx.Mul", "onnx.Sub")
_WEIGHT, _BIAS = 1, 2


class _Affine(NamedTuple):
    """y * scale + shift, with one entry of each for every channel."""

    scale: Array
    shift: Array


def simplify_layers(module: Module) -> None:
    for op in list(main_block(module).walk()):
        if op.name == "onnx.Gemm":
            _make_plain(op, module)
        if op.name in (*_CONVOLUTIONS, "onnx.Gemm") or _is_matrix_product(op):
            while _absorb_user(op, module):
                pass


def _is_matrix_product(op: Operation) -> bool:
    return op.name == "onnx.MatMul" and all(
        isinstance(value.type, TensorType) and len(value.type.shape or ()) == 2
        for value in op.operands
    )


def _make_plain(gemm: Operation, module: Module) -> None:
    """Fold alpha into the weight and beta into the bias, and make that bias a vector."""
    alpha, beta = (gemm.read(name, as_float, 1.0) for name in ("alpha", "beta"))
    for index in _WEIGHT, 0:
        weight = _floats(gemm.operands[index], module)
        if alpha == 1 or weight is None or gemm.operands[index].is_shared:
            continue
        if (scaled := _times(weight, np.array(alpha))) is not None:
            _store(gemm, index, scaled, module)
            alpha = 1
    if (bias := _floats(operand(gemm, _BIAS), module)) is not None:
        weight = _floats(gemm.operands[_WEIGHT], module)
        vector = None
        if weight is not None and weight.ndim == 2:
            vector = _per_channel(bias, 2, _channels(gemm, weight))
        if vector is not None or not gemm.operands[_BIAS].is_shared:
            plain = _times(bias if vector is None else vector, np.array(beta))
            if plain is not None and (beta != 1 or plain.shape != bias.shape):
                _store(gemm, _BIAS, plain, module)
                beta = 1
    if alpha == 1:
        gemm.attributes.pop("alpha", None)
    if beta == 1 or operand(gemm, _BIAS) is None:
        gemm.attributes.pop("beta", None)


def _absorb_user(layer: Operation, module: Module) -> bool:
    """Fold the layer's only user into it, if that just scales and shifts each channel."""
    weight = _floats(layer.operands[_WEIGHT], module)
    if (
        weight is None
        or len(layer.result.uses()) != 1
        or layer.attributes.keys() & {"alpha", "beta"}
    ):
        return False
    if weight.ndim < 2 or not weight.size:
        return False
    (user,), channels = layer.result.users, _channels(layer, weight)
    has_bias = operand(layer, _BIAS) is not None
    bias = _floats(layer.operands[_BIAS], module) if has_bias else np.zeros(channels)
    affine = _as_affine(user, layer.result, weight.ndim, channels, module)
    if affine is None or bias is None or bias.shape != (channels,) or user.block is not layer.block:
        return False
    with np.errstate(all="ignore"):
        bias = (bias * affine.scale + affine.shift).astype(weight.dtype)
    if not np.isfinite(bias).all():
        return False
    if (affine.scale != 1).any():
        if layer.operands[_WEIGHT].is_shared:
            return False
        if (scaled := _scale_channels(layer, weight, affine.scale)) is None:
            return False
        _store(layer, _WEIGHT, scaled, module)
    add_aliases(layer, layer.name, layer.result.id, user.location)
    if has_bias or bias.any():
        _store(layer, _BIAS, bias, module)
        layer.name = layer.name.replace("MatMul", "Gemm")
    layer.result.id = user.result.id
    if user.result.type != UNKNOWN:
        layer.result.type = user.result.type
    user.result.replace_uses(layer.result)
    user.erase()
    return True


def _as_affine(
    op: Operation, input: Value, rank: int, channels: int, module: Module
) -> _Affine | None:
    if op.name not in _AFFINE_OPS:
        return None
    others = [_floats(value, module) for value in op.operands if value is not input]
    arrays = [array.astype(np.float64) for array in others if array is not None]
    if len(op.results) != 1 or len(arrays) != len(others) or not arrays:
        return None
    is_first = op.operands[0] is input
    with np.errstate(all="ignore"):
        if op.name == "onnx.BatchNormalization":
            if op.read("training_mode", as_int, 0) or any(a.shape != (channels,) for a in arrays):
                return None
            gain, offset, mean, variance = arrays
            scale = gain / np.sqrt(variance + op.read("epsilon", as_float, 1e-5))
            return _Affine(scale, offset - mean * scale)
        if (vector := _per_channel(arrays[0], rank, channels)) is None:
            return None
        ones, zeros = np.ones(channels), np.zeros(channels)
        match op.name:
            case "onnx.Add":
                return _Affine(ones, vector)
            case "onnx.Sub" if is_first:
                return _Affine(ones, -vector)
            case "onnx.Mul":
                return _Affine(vector, zeros)
            case "onnx.Div" if is_first:
                return _Affine(1 / vector, zeros)
    return None


def _per_channel(array: Array, rank: int, channels: int) -> Array | None:
    """The array as a vector, if it varies only along axis 1 of a tensor of this rank."""
    if array.ndim > rank:
        return None
    shape = (1,) * (rank - array.ndim) + array.shape
    if shape[1] != array.size or array.size not in (1, channels):
        return None
    return np.broadcast_to(array.reshape(-1), channels)


def _output_axis(layer: Operation) -> int:
    return output_axis(layer, rank=2) or 0


def _groups(layer: Operation) -> int:
    """ConvTranspose's weight holds one group's output channels, with the groups along axis 0."""
    return layer.read("group", as_int, 1) if layer.name == "onnx.ConvTranspose" else 1


def _channels(layer: Operation, weight: Array) -> int:
    return int(weight.shape[_output_axis(layer)]) * _groups(layer)


def _scale_channels(layer: Operation, weight: Array, scale: Array) -> Array | None:
    if _output_axis(layer) == 0:
        scaled = _times(weight.reshape(len(scale), -1), scale[:, np.newaxis])
    else:
        groups = _groups(layer)
        grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
        scaled = _times(grouped, scale.reshape(groups, 1, -1, 1))
    return None if scaled is None else scaled.reshape(weight.shape)


def _times(array: Array, factor: Array) -> Array | None:
    """None if the product overflows the array's type."""
    with np.errstate(all="ignore"):
        product = array * factor.astype(np.promote_types(array.dtype, np.float32))
        product = np.asarray(product, array.dtype)
    return product if np.isfinite(product).all() else None


def _floats(value: Value | None, module: Module) -> Array | None:
    array = known_value(value, module)
    return array if array is not None and array.dtype.kind == "f" else None


def _store(op: Operation, index: int, array: Array, module: Module) -> None:
    """Make the array an operand, under the name of the one that it replaces if that is free."""
    old = operand(op, index)
    name = old.id if old and not old.is_shared else ""
    new = op.insert_before(constant(module, array, name)).result
    op.set_operands([*op.operands[:index], new, *op.operands[index + 1 :]])
