"""The two steps that finish a rewrite: dropping hint ops, and storing constants as integers."""

from collections.abc import Mapping

import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interpreter.numbers import stored
from quantsat.ir.tensors import (
    Array,
    dense_attribute,
    resource_attribute,
    without_repeats,
)
from quantsat.ir.types import QuantizedType, element_type, with_element
from quantsat.solver.calibrate.declared import readable_value
from quantsat.solver.read.hints import HINTS, Origins
from quantsat.solver.rewrite.casts import QCAST, SCAST

Integers = Mapping[tuple[Value, QuantizedType], Array]


def remove_hints(module: Module) -> int:
    hints = [
        op for op in module.walk() if op.name in HINTS and op.result.type == op.operands[0].type
    ]
    for op in hints:
        op.result.replace_uses(op.operands[0])
        op.erase()
    return len(hints)


def fold_constants(module: Module, chosen: Integers | None = None) -> int:
    """Turn each `qcast` of a constant into integers: the nearest, unless others are `chosen`."""
    folded, origins = 0, Origins()
    for op in [op for op in module.walk() if op.name == QCAST]:
        source, type = origins(op.operands[0]), element_type(op.result.type)
        constant = source.producer
        if constant is None or (array := readable_value(constant, module)) is None:
            continue
        assert isinstance(type, QuantizedType)
        integers = (chosen or {}).get((source, type))
        if integers is None:
            integers = _nearest(array, type)
        result = op.insert_before(_integer_constant(module, constant, integers, type)).result
        op.name = SCAST
        op.set_operand(0, result)
        if not source.users:
            result.id = source.id
            constant.erase()
        folded += 1
    return folded


def _nearest(array: Array, type: QuantizedType) -> Array:
    is_splat = array.ndim and not any(array.strides)
    if is_splat and type.axis is None and not type.blocks:
        # It stays one element, however large its shape.
        return np.broadcast_to(stored(without_repeats(array), type), array.shape)
    return stored(array, type)


def _integer_constant(
    module: Module, original: Operation, integers: Array, type: QuantizedType
) -> Operation:
    storage = with_element(original.result.type, type.storage)
    was_resource = original.read("value", str).lstrip().startswith("dense_resource")
    # The storage type is signless, so unsigned values keep their bits, not their value.
    bits = integers.view(f"i{integers.itemsize}")
    if was_resource:
        text = resource_attribute(module, bits, f"{original.result.id}_quantized", storage)
    else:
        text = dense_attribute(bits, storage)
    copy = Operation(
        original.name,
        results=[Value(storage)],
        attributes=dict(original.attributes),
        properties=dict(original.properties),
        location=original.location,
    )
    copy.set_attribute("value", text)
    return copy
