"""Rewrites for the integer targets, which need a kernel for each op and a range for each tensor."""

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.interfaces import Trait, clamp_bounds, has_trait
from quantsat.ir.tensors import known_value
from quantsat.solver.backends.litert.ops import Ops, Pattern, replace
from quantsat.solver.read.values import declared_shape
from quantsat.solver.targets import Target

# What hides a score from a softmax is as low as floats go. This does the same to scores that are
# within 32 of each other, to seven digits, and leaves an integer's steps fine enough for them.
_HIDING, _MILDLY_HIDING = -1e4, -48.0


def integer_patterns(target: Target) -> dict[str, Pattern]:
    """By the name of the op that each is for. An op with no kernel is spelled out in others."""
    spelled_out = {
        "tfl.div": _spell_out_division,
        "tfl.hard_swish": _spell_out_hard_swish,
        "tfl.neg": _spell_out_negation,
        "tfl.relu_0_to_1": _spell_out_clamp,
        "tfl.relu_n1_to_1": _spell_out_clamp,
        "tfl.square": _spell_out_square,
        "tfl.squared_difference": _spell_out_squared_difference,
    }
    needed = {name: each for name, each in spelled_out.items() if name not in target.rule_for}
    return needed | {"tfl.softmax": _soften_mask}


def _soften_mask(op: Operation, ops: Ops) -> None:
    total = _before_views(op.operands[0]).producer
    for value in total.operands if total and total.name == "tfl.add" else ():
        mask = _before_views(value).producer
        is_made = mask and mask.name in ("tfl.mul", "tfl.select", "tfl.select_v2")
        holder = mask if is_made else total
        assert holder is not None
        for position, operand in enumerate(holder.operands):
            array = known_value(operand, ops.module)
            if array is not None and array.dtype == np.float32 and (array <= _HIDING).any():
                softened = np.where(array <= _HIDING, _MILDLY_HIDING, array)
                holder.set_operand(position, Ops(ops.module, holder).floats(softened))


def _before_views(value: Value) -> Value:
    while (op := value.producer) and (has_trait(op, Trait.VIEW) or op.name == "tfl.broadcast_to"):
        value = op.operands[0]
    return value


def _spell_out_hard_swish(op: Operation, ops: Ops) -> None:
    """Each channel has a factor of its own on the way to the gate, so it can be equalized."""
    input, type = op.operands[0], op.result.type
    thirds = ops.floats(np.full(declared_shape(input)[-1:], 1 / 3))
    gate = ops.add("mul", [input, thirds], type, fused_activation_function="RELU_N1_TO_1")
    gate = ops.add("mul", [ops.add("add", [gate, ops.floats(1)], type), ops.floats(0.5)], type)
    replace(op, ops.add("mul", [input, gate], type))


def _spell_out_clamp(op: Operation, ops: Ops) -> None:
    bounds, type = clamp_bounds(op, ops.module), op.result.type
    assert bounds is not None
    above = ops.add("maximum", [op.operands[0], ops.floats(bounds[0])], type)
    replace(op, ops.add("minimum", [above, ops.floats(bounds[1])], type))


def _spell_out_squared_difference(op: Operation, ops: Ops) -> None:
    difference = ops.add("sub", op.operands, op.result.type)
    replace(op, ops.add("mul", [difference, difference], op.result.type))


def _spell_out_square(op: Operation, ops: Ops) -> None:
    replace(op, ops.add("mul", op.operands * 2, op.result.type))


def _spell_out_negation(op: Operation, ops: Ops) -> None:
    replace(op, ops.add("mul", [op.operands[0], ops.floats(-1)], op.result.type))


def _spell_out_division(op: Operation, ops: Ops) -> None:
    """By a constant, as in a hard sigmoid, or by a root, as in a layer's normalization."""
    dividend, divisor = op.operands
    root = divisor.producer if divisor.producer and divisor.producer.name == "tfl.sqrt" else None
    if root:
        factor = ops.add("rsqrt", root.operands, divisor.type)
    elif (array := known_value(divisor, ops.module)) is not None and array.all():
        factor = ops.floats(1 / array)
    else:
        return
    fused = tfl.activation(op)
    replace(op, ops.add("mul", [dividend, factor], op.result.type, fused_activation_function=fused))
    if root and not divisor.users:
        root.erase()
