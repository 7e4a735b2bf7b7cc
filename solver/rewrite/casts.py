"""The Direct, DirectStorage and ExpressedOnly rules."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from quantsat.ir.core import CONSTANTS, Block, Operation, Value
from quantsat.ir.types import QuantizedType, Type, element_type, with_element
from quantsat.solver.graph.model import Anchor
from quantsat.solver.targets import Rewrite

QCAST, DCAST, SCAST = "quant.qcast", "quant.dcast", "quant.scast"


class Retyping(NamedTuple):
    """The type chosen for one operand or result."""

    op: Operation
    is_result: bool
    position: int
    rule: Rewrite
    type: QuantizedType


def retypings(
    types: Mapping[Anchor, QuantizedType], copies: Mapping[Operation, Operation] | None = None
) -> list[Retyping]:
    """What to rewrite, in the graph's own module or in one whose ops are `copies` of its ops."""
    return [
        Retyping(
            copies[site.op] if copies else site.op,
            anchor.kind == "result",
            anchor.index,
            site.rewrite,
            type,
        )
        for anchor, type in types.items()
        if (site := anchor.site)
    ]


def apply_types(changes: Iterable[Retyping]) -> bool:
    """Rewrite results first, then operands, and say whether that changed anything."""
    rewriter = _Rewriter()
    for change in sorted(changes, key=lambda change: not change.is_result):
        if change.is_result:
            rewriter.retype_result(change)
        else:
            rewriter.retype_operand(change)
    return rewriter.finish()


class _Rewriter:
    def __init__(self) -> None:
        self._casts: dict[tuple[str, Value, Type], Value] = {}
        self._bypassed: list[Operation] = []
        self._unrounded: dict[Value, Value] = {}

    def retype_result(self, change: Retyping) -> None:
        result = change.op.results[change.position]
        expressed, uses = result.type, result.uses()
        if change.rule == "expressed-only":
            quantized = self._cast(QCAST, result, change.type)
        elif change.rule == "direct":
            result.type, quantized = with_element(expressed, change.type), result
        else:
            result.type = with_element(expressed, change.type.storage)
            quantized = self._cast(SCAST, result, change.type)
        restored = self._cast(DCAST, quantized, change.type.expressed)
        for user, index in uses:
            user.set_operand(index, restored)
        if change.op.name in CONSTANTS:
            self._unrounded[restored] = result

    def retype_operand(self, change: Retyping) -> None:
        value = change.op.operands[change.position]
        dcast = value.producer if value.producer and value.producer.name == DCAST else None
        if dcast and element_type(dcast.operands[0].type) == change.type:
            if change.rule == "expressed-only":
                return
            self._bypassed.append(dcast)
            operand = dcast.operands[0]
        else:
            # A user that needs a constant in a type of its own rounds the original, not a rounding.
            operand = self._cast(QCAST, self._unrounded.get(value, value), change.type)
        if change.rule == "direct-storage":
            operand = self._cast(SCAST, operand, change.type.storage)
        elif change.rule == "expressed-only":
            operand = self._cast(DCAST, operand, change.type.expressed)
        change.op.set_operand(change.position, operand)

    def finish(self) -> bool:
        made = [value.producer for value in reversed(self._casts.values())]
        for op in [*self._bypassed, *made]:
            if op and op.block and not op.result.users:
                op.erase()
        return bool(made or self._bypassed)

    def _cast(self, name: str, value: Value, element: Type) -> Value:
        """A cast right after the value's definition, where it dominates every user."""
        if (name, value, element) not in self._casts:
            result = Value(with_element(value.type, element))
            owner = value.owner
            if isinstance(owner, Block):
                owner.prepend(Operation(name, [value], [result]))
            else:
                owner.insert_after(Operation(name, [value], [result]))
            self._casts[name, value, element] = result
        return self._casts[name, value, element]
