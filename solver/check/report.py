"""What a check tells its user."""

from quantsat.solver.records import Record


class Violation(Record):
    """An op that breaks the target's rules."""

    location: str
    op: str
    message: str


class CheckReport(Record):
    target: str
    ops_checked: int
    """The ops that compute on real numbers, quantized or not. Conversions are not counted."""
    violations: list[Violation]
