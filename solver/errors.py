"""The two ways in which a solve ends without an answer."""

from collections.abc import Mapping, Sequence

from quantsat.ir.errors import QuantsatError


class ConflictError(QuantsatError):
    """The demands cannot all be met."""

    def __init__(
        self, message: str, conflict: Sequence[str], nearest: Mapping[str, float] | None = None
    ) -> None:
        super().__init__(message)
        self.args = (message, conflict, nearest)
        self.conflict = list(conflict)
        self.nearest = dict(nearest or {})


class WorkLimitError(QuantsatError):
    """The solver ran out of work before it found an answer or proved that there is none."""
