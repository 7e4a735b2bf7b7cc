"""Rules for constants and the `arith` dialect."""

import math

from quantsat.ir.attributes import as_int, split_typed
from quantsat.ir.core import Operation
from quantsat.ir.dialects.elementwise import ARITH_CASTS, FLOAT_ARITHMETIC, INTEGER_ARITHMETIC
from quantsat.ir.dialects.shapes import expect_shape, shape_of
from quantsat.ir.types import (
    I1,
    ComplexType,
    QuantizedType,
    ShapedType,
    bit_width,
    element_type,
    with_element,
)
from quantsat.ir.verify.rules import (
    ANY,
    FLOATS,
    INTEGERS,
    Rule,
    expect_types,
    has_unread_elements,
    op_rule,
    same_shape,
    same_types,
)


def _constant(op: Operation) -> None:
    type, text = op.results[0].type, op.read("value", str)
    if text.startswith("dense<") and isinstance(type, ShapedType):
        _check_element_count(op, text, type)
    if text.endswith(f" : {type.text}"):
        return
    _, written = op.read("value", split_typed)
    if written is not None and isinstance(element_type(type), QuantizedType):
        expect_shape(op, op.result, shape_of(written))  # The value holds the storage integers.
    elif written != type and (written is not None or shape_of(type) != ()):
        raise op.error(f"yields {type}, but its value has {written or 'no type'}")


def _check_element_count(op: Operation, text: str, type: ShapedType) -> None:
    """Counts without decoding. One element stands for all, unless it is in a list."""
    shape, bits = type.static_shape, bit_width(type.element)
    if not shape or 0 in shape or not bits:
        return
    if text.startswith("dense<["):
        numbers = text.count(",", 0, text.find(">")) + 1
        count = numbers / 2 if isinstance(type.element, ComplexType) else numbers
    elif text.startswith('dense<"0x') and bits in (8, 16, 32, 64, 128):
        count = (text.find('"', 9) - 9) * 4 / bits
        if count == 1:
            return
    else:
        return
    if count != math.prod(shape):
        raise op.error(f"yields {type}, but its value has {count:.15g} elements")


def _comparison(op: Operation) -> None:
    if not 0 <= op.read("predicate", as_int) < (10 if op.name == "arith.cmpi" else 16):
        raise op.error("has an unknown predicate")
    type = op.operands[0].type
    expect_types(op, "operands", op.operands, [type, type])
    if not has_unread_elements(type):
        expect_types(op, "results", op.results, [with_element(type, I1)])


def _select(op: Operation) -> None:
    condition, *choices = op.operands
    if element_type(condition.type) != I1 and not has_unread_elements(condition.type):
        raise op.error(f"needs a condition of i1, not {condition.type}")
    expect_types(op, "choices", choices, [op.result.type] * 2)
    if condition.type != I1:
        same_shape(op)


RULES: dict[str, Rule] = {
    "arith.constant": op_rule([], [ANY], _constant),
    "stablehlo.constant": op_rule([], [ANY], _constant),
    **dict.fromkeys(INTEGER_ARITHMETIC, op_rule([ANY, ANY], [INTEGERS], same_types)),
    **{name: op_rule([ANY] * n, [FLOATS], same_types) for name, n in FLOAT_ARITHMETIC.items()},
    **dict.fromkeys(ARITH_CASTS, op_rule([ANY], [ANY], same_shape)),
    "arith.cmpi": op_rule([INTEGERS, INTEGERS], [ANY], _comparison),
    "arith.cmpf": op_rule([FLOATS, FLOATS], [ANY], _comparison),
    "arith.select": op_rule([ANY, ANY, ANY], [ANY], _select),
}
