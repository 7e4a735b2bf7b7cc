"""The work limit. It counts operations and never reads a clock, so answers repeat exactly."""

from dataclasses import dataclass

# About how many array elements a vectorized step gets through in a second.
_ELEMENTS_PER_UNIT = 2e8


@dataclass
class Work:
    """What is left to spend, in CP-SAT's deterministic units of roughly a second."""

    left: float
    whole: "Work | None" = None

    @property
    def exhausted(self) -> bool:
        return self.left <= 0

    def spend(self, units: float) -> None:
        self.left -= units
        if self.whole is not None:
            self.whole.spend(units)

    def spend_on_elements(self, count: int) -> None:
        self.spend(count / _ELEMENTS_PER_UNIT)

    def share(self, fraction: float) -> "Work":
        """A tighter limit for one step. What the step spends is taken from here too."""
        return Work(self.left * fraction, self)
