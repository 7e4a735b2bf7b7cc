"""The vocabulary in which each dialect states the operands and results of its ops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import expect_shape, shape_of
from quantsat.ir.types import (
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    OpaqueType,
    QuantizedType,
    TensorType,
    Type,
    element_type,
    parse_type,
)

Rule = Callable[[Operation], object]
"""Raises the op's error if the op is wrong."""


@dataclass(frozen=True, slots=True)
class Kind:
    """A set of types."""

    description: str
    holds: Callable[[Type], bool]
    usual: Type | None = None
    """A member that is recognised at once, since equal types are mostly one object."""


def one_of(*spellings: str) -> Kind:
    return Kind(
        " or ".join(spellings), lambda type: type.text in spellings, parse_type(spellings[0])
    )


def elements(description: str, *classes: type[Type], usual: Type | None = None) -> Kind:
    def holds(type: Type) -> bool:
        return isinstance(element_type(type), classes) or has_unread_elements(type)

    return Kind(description, holds, usual)


def has_unread_elements(type: Type) -> bool:
    """Whether this is a scalable vector, or of a quantized type that the IR keeps as text."""
    element = element_type(type)
    return isinstance(element, OpaqueType) and element.text.startswith(("vector<", "!quant."))


ANY = Kind("any type", lambda _: True)
INDEX = one_of("index")
BOOLEAN = one_of("i1")
INTEGER = Kind("an integer", lambda type: isinstance(type, (IntegerType, IndexType)))
TENSOR = Kind("a tensor", lambda type: isinstance(type, TensorType))
MEMREF = Kind("a memref", lambda type: isinstance(type, MemRefType))
INTEGERS = elements("of integer elements", IntegerType, IndexType, usual=INDEX.usual)
FLOATS = elements("of float elements", FloatType)
QUANTIZED = elements("of quantized elements", QuantizedType)


def op_rule(
    operands: Sequence[Kind],
    results: Sequence[Kind],
    *checks: Rule,
    more_operands: Kind | None = None,
    more_results: Kind | None = None,
) -> Rule:
    """The rule for an op with these operands and results, which then passes each of `checks`."""

    expect_operands = values_rule("operand", operands, more_operands)
    expect_results = values_rule("result", results, more_results)

    def rule(op: Operation) -> None:
        expect_operands(op, op.operands)
        if results or op.results:
            expect_results(op, op.results)
        for check in checks:
            check(op)

    return rule


def values_rule(
    noun: str, kinds: Sequence[Kind], more: Kind | None = None
) -> Callable[[Operation, Sequence[Value]], None]:
    """The rule for a list of an op's values: one of each of `kinds`, then any number of `more`."""
    count = len(kinds)
    demands = [(index, kind) for index, kind in enumerate(kinds) if kind is not ANY]

    def rule(op: Operation, values: Sequence[Value]) -> None:
        wanted = demands
        if len(values) != count:
            if more is None or len(values) < count:
                least, plural = "at least " if more else "", "" if count == 1 else "s"
                raise op.error(f"needs {least}{count} {noun}{plural}, not {len(values)}")
            if more is not ANY:
                wanted = demands + [(index, more) for index in range(count, len(values))]
        for index, kind in wanted:
            type = values[index].type
            if type is not kind.usual and not kind.holds(type):
                raise op.error(f"{noun} {index} must be {kind.description}, not {type}")

    return rule


def expect_types(op: Operation, what: str, values: Iterable[Value], types: Iterable[Type]) -> None:
    found, expected = [value.type for value in values], list(types)
    if found != expected:
        raise op.error(f"expected {what} of types {expected}, found {found}")


def same_types(op: Operation) -> None:
    expected = op.results[0].type
    for operand in op.operands:
        if operand.type is not expected and operand.type != expected:
            raise op.error(f"needs one type throughout, not {operand.type} and {expected}")


def same_shape(op: Operation) -> None:
    expect_shape(op, op.results[0], shape_of(op.operands[0].type))


def has_dynamic_sizes(op: Operation) -> None:
    if len(op.operands) < (shape_of(op.result.type) or ()).count(None):
        raise op.error(f"needs an operand for each dynamic size of {op.result.type}")


def check_yields(op: Operation, terminator: str, types: Sequence[Type] | None = None) -> None:
    """Check that each region of `op` leaves by `terminator`, with values of these types."""
    for region in op.regions:
        if not region.blocks:
            raise op.error("has an empty region")
        for block in region.blocks:
            last = block.last
            if last is None or not (last.successors or last.name == terminator):
                raise op.error(f"has a block that does not end in '{terminator}'")
            if types is not None and last.name == terminator:
                expect_types(last, "operands", last.operands, types)


def one_region(op: Operation) -> None:
    if len(op.regions) != 1:
        raise op.error(f"needs 1 region, not {len(op.regions)}")
