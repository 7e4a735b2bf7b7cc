"""Rewrites that keep a float model's results, and bring its ops to forms that have kernels."""

import numpy as np

from quantsat.ir.attributes import as_bool, as_int, string_attribute
from quantsat.ir.core import Module, Operation
from quantsat.ir.dialects import tfl
from quantsat.ir.interfaces import Trait, as_linear, constant_shape, has_trait
from quantsat.ir.interfaces.tfl import BATCH_MATMUL, CONV, DENSE, DEPTHWISE
from quantsat.ir.tensors import known_value
from quantsat.ir.types import F32, FloatType, element_type
from quantsat.solver.backends.litert.constants import mark_as_widened
from quantsat.solver.backends.litert.integer_forms import integer_patterns
from quantsat.solver.backends.litert.naming import name_parts
from quantsat.solver.backends.litert.ops import (
    Ops,
    Pattern,
    remove_unused_constants,
    replace,
    shape_of,
)
from quantsat.solver.targets import Target

_FUSING = (CONV, DEPTHWISE, DENSE, "tfl.add", "tfl.mul", "tfl.sub")


def prepare(module: Module, target: Target) -> None:
    patterns: list[tuple[tuple[str, ...], Pattern]] = [
        (("tfl.dequantize",), _widen_float16),
        (("tfl.embedding_lookup",), _lookup_as_gather),
        ((BATCH_MATMUL,), _product_as_dense),
        ((DENSE,), _flatten_input),
        ((CONV, DEPTHWISE, DENSE), _own_bias),
        (("tfl.relu", "tfl.relu6"), _fuse_activation),
        (("tfl.padv2",), _pad_with_zero),
    ]
    if target.float_ops != "allowed":
        patterns += (((name,), each) for name, each in integer_patterns(target).items())
    for names, pattern in patterns:
        for op in [op for op in module.walk() if op.name in names and len(op.results) == 1]:
            if op.operands and element_type(op.result.type) == F32:
                pattern(op, Ops(module, op))
    remove_unused_constants(module)
    name_parts(module)


def _widen_float16(op: Operation, ops: Ops) -> None:
    array = known_value(op.operands[0], ops.module)
    if array is not None and element_type(op.operands[0].type) == FloatType("f16"):
        replace(op, mark_as_widened(ops.floats(array)))


def _lookup_as_gather(op: Operation, ops: Ops) -> None:
    indices, table = op.operands
    if element_type(table.type) == F32:
        replace(op, ops.add("gather", [table, indices], op.result.type))


def _product_as_dense(op: Operation, ops: Ops) -> None:
    input, weights = op.operands
    array = known_value(weights, ops.module)
    if array is None or array.dtype != np.float32 or op.read("adj_x", as_bool, False):
        return
    is_matrix = 1 < array.ndim <= len(shape_of(input)) and set(array.shape[:-2]) <= {1}
    if is_matrix and not weights.is_shared:
        matrix = array.reshape(array.shape[-2:])
        weights = ops.floats(matrix if op.read("adj_y", as_bool, False) else matrix.T)
        replace(
            op, ops.add("fully_connected", [input, weights], op.result.type, keep_num_dims=True)
        )


def _flatten_input(op: Operation, ops: Ops) -> None:
    """The op does so by itself, which would hide its input's channels."""
    input, weights = op.operands[0], constant_shape(op.operands[1])
    keeps_rank = op.read("keep_num_dims", as_bool, False)
    if weights and not keeps_rank and shape_of(input)[-1:] != weights[-1:]:
        op.set_operand(0, ops.reshaped(input, (*shape_of(op.result)[:1], weights[-1])))


def _own_bias(op: Operation, ops: Ops) -> None:
    """So that it can be corrected. An integer convolution needs one in any case."""
    if (layer := as_linear(op)) is None or element_type(op.operands[1].type) != F32:
        return
    bias = tfl.operand(op, 2)
    if bias is None and op.name != DENSE:
        op.set_operands([*op.operands[:2], ops.floats(np.zeros(layer.weight_shape[layer.axis]))])
    elif bias and bias.is_shared and (array := known_value(bias, ops.module)) is not None:
        op.set_operand(2, ops.floats(array))


def _fuse_activation(op: Operation, ops: Ops) -> None:
    input = op.operands[0]
    before = input.producer
    can_fuse = before and before.name in _FUSING and before.attribute(tfl.OPTIONS)
    if before and can_fuse and not input.is_shared and tfl.activation(before) == "NONE":
        fused = string_attribute(op.name.removeprefix("tfl.").upper())
        before.set_attribute("fused_activation_function", fused)
        op.result.replace_uses(input)
        op.erase()


def _pad_with_zero(op: Operation, ops: Ops) -> None:
    """No integer stands for minus infinity. Between a ReLU and a pool, zero does as well."""
    input, *_ = op.operands
    filling = known_value(tfl.operand(op, 2), ops.module)
    is_rectified = input.producer and tfl.activation(input.producer) in ("RELU", "RELU6")
    pads = known_value(op.operands[1], ops.module)
    if filling is None or pads is None or not (is_rectified and (filling <= 0).all()):
        return
    # A window that lies wholly in the padding would show the difference.
    if all(
        has_trait(user, Trait.POOL)
        and not pads[[0, -1]].any()
        and pads.max() < min(user.read(f"filter_{n}", as_int, 0) for n in ("height", "width"))
        for user in op.result.users
    ):
        replace(op, ops.add("pad", op.operands[:2], op.result.type))
