"""Rules for the `quant` and `fxpmath` dialects, before and after types are inferred."""

from quantsat.ir.attributes import as_string
from quantsat.ir.core import Operation
from quantsat.ir.dialects.elementwise import FXPMATH
from quantsat.ir.dialects.shapes import check_broadcast, shape_of
from quantsat.ir.dialects.stablehlo import product
from quantsat.ir.types import FloatType, IntegerType, QuantizedType, element_type
from quantsat.ir.verify.rules import (
    ANY,
    FLOATS,
    QUANTIZED,
    Rule,
    elements,
    has_unread_elements,
    op_rule,
    same_shape,
)

_NUMBERS = elements(
    "of float, quantized or integer elements", FloatType, QuantizedType, IntegerType
)


def _cast(op: Operation) -> None:
    source, target = op.operands[0].type, op.result.type
    for quantized, other in (source, target), (target, source):
        element, plain = element_type(quantized), element_type(other)
        if has_unread_elements(quantized):
            return
        if not isinstance(element, QuantizedType):
            continue
        if op.name != "quant.scast" and plain == element.expressed:
            return
        if isinstance(plain, IntegerType) and plain.width == element.storage.width:
            return
    raise op.error(f"cannot turn {source} into {target}")


def _elementwise(op: Operation) -> None:
    for operand in op.operands:
        check_broadcast(op, operand)


def _matmul(op: Operation) -> None:
    if all(len(shape_of(operand.type) or ()) == 2 for operand in op.operands[:2]):
        product(op)


def _hint(attribute: Rule) -> Rule:
    return op_rule([ANY], [ANY], same_shape, attribute)


RULES: dict[str, Rule] = {
    "quant.qcast": op_rule([FLOATS], [QUANTIZED], same_shape, _cast),
    "quant.dcast": op_rule([QUANTIZED], [FLOATS], same_shape, _cast),
    "quant.scast": op_rule([ANY], [ANY], same_shape, _cast),
    "quant.stats": _hint(lambda op: op.read("layerStats", str)),
    "quant.stats_ref": _hint(lambda op: op.read("statsKey", as_string)),
    "quant.coupled_ref": _hint(lambda op: op.read("coupledKey", as_string)),
    **dict.fromkeys(FXPMATH, op_rule([_NUMBERS] * 2, [_NUMBERS], _elementwise)),
    "fxpmath.real_matmul": op_rule([_NUMBERS] * 2, [_NUMBERS], _matmul),
    "fxpmath.real_matmul_bias": op_rule([_NUMBERS] * 3, [_NUMBERS], _matmul),
}
