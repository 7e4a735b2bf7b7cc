"""Hint ops pass a value on unchanged, so a chain of them stands for the value that it starts at."""

from quantsat.ir.core import CONSTANTS, Operation, Value

HINTS = frozenset({"quant.stats", "quant.stats_ref", "quant.coupled_ref"})


class Origins:
    """Finds where chains of hints start. It follows each link once."""

    def __init__(self) -> None:
        self._known: dict[Value, Value] = {}

    def __call__(self, value: Value) -> Value:
        chain: dict[Value, None] = {}
        while value not in self._known and value not in chain and (op := value.producer):
            if op.name not in HINTS:
                break
            chain[value] = None
            value = op.operands[0]
        origin = self._known.get(value, value)
        self._known.update(dict.fromkeys(chain, origin))
        return origin

    def constant(self, value: Value) -> Operation | None:
        """The constant op that the value stands for, if any."""
        op = self(value).producer
        return op if op and op.name in CONSTANTS else None
