"""Giving ops their quantized types, with `quant` casts wherever neighbours differ.

Under the rule `direct` an op takes and yields quantized types, under `direct-storage` their storage
integers, and under `expressed-only` floats that have been rounded on the way.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from quantsat.ir.core import CONSTANTS, Block, Operation, Value
from quantsat.ir.types import QuantizedType, Type, element_type, with_element
from quantsat.solver.graph.model import Anchor
from quantsat.solver.targets import Rewrite

QCAST, DCAST, SCAST = "quant.qcast", "quant.dcast", "quant.scast"
CASTS = frozenset({QCAST, DCAST, SCAST})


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


def apply_types(changes: Sequence[Retyping]) -> bool:
    """Rewrite results first, then operands, and say whether that changed anything."""
    results = [change for change in changes if change.is_result]
    operands = [change for change in changes if not change.is_result]
    rewriter = _Rewriter(operands)
    for change in results:
        rewriter.retype_result(change)
    for change in operands:
        rewriter.retype_operand(change)
    return rewriter.finish() or bool(results)


class _Rewriter:
    def __init__(self, operands: Iterable[Retyping]) -> None:
        self._taken_types = {
            (each.op, each.position): each.type
            for each in operands
            if each.rule != "expressed-only"
        }
        self._casts: dict[tuple[str, Value, Type], Value] = {}
        self._bypassed: list[Operation] = []
        self._unrounded: dict[Value, Value] = {}

    def retype_result(self, change: Retyping) -> None:
        """Users that take this very type get the quantized value, and the others floats."""
        result = change.op.results[change.position]
        uses = result.uses()
        quantized, restored = self._quantized(result, change), None
        for user, position in uses:
            if self._taken_types.get((user, position)) == change.type:
                operand = quantized
            else:
                operand = restored = restored or self._cast(DCAST, quantized, change.type.expressed)
            if operand is not result:
                user.set_operand(position, operand)
        if restored and change.op.name in CONSTANTS:
            self._unrounded[restored] = result

    def retype_operand(self, change: Retyping) -> None:
        operand = value = change.op.operands[change.position]
        if element_type(value.type) != change.type:
            dcast = value.producer if value.producer and value.producer.name == DCAST else None
            if dcast and element_type(dcast.operands[0].type) == change.type:
                if change.rule == "expressed-only":
                    return
                self._bypassed.append(dcast)
                operand = dcast.operands[0]
            else:
                # A user that needs a constant in a type of its own rounds the original.
                operand = self._cast(QCAST, self._unrounded.get(value, value), change.type)
        if change.rule == "direct-storage":
            operand = self._cast(SCAST, operand, change.type.storage)
        elif change.rule == "expressed-only":
            operand = self._cast(DCAST, operand, change.type.expressed)
        if operand is not value:
            change.op.set_operand(change.position, operand)

    def finish(self) -> bool:
        """Erase the casts that nothing uses, and say whether any was made or bypassed."""
        made = [value.producer for value in reversed(self._casts.values())]
        for op in [*self._bypassed, *made]:
            if op and op.block and not op.result.users:
                op.erase()
        return bool(made or self._bypassed)

    def _quantized(self, result: Value, change: Retyping) -> Value:
        if change.rule == "expressed-only":
            return self._cast(QCAST, result, change.type)
        if change.rule == "direct":
            result.type = with_element(result.type, change.type)
            return result
        result.type = with_element(result.type, change.type.storage)
        return self._cast(SCAST, result, change.type)

    def _cast(self, name: str, value: Value, element: Type) -> Value:
        """A cast right after the value's definition, where it dominates every user."""
        if (result := self._casts.get(key := (name, value, element))) is None:
            result = self._casts[key] = Value(with_element(value.type, element))
            owner = value.owner
            if isinstance(owner, Block):
                owner.prepend(Operation(name, [value], [result]))
            else:
                owner.insert_after(Operation(name, [value], [result]))
        return result
