"""What a user can put a budget on. Each is a field of `Costs`, and one entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from quantsat.solver.metrics.sqnr import decibels
from quantsat.solver.options import Objective

Cost = Literal["bytes", "latency", "noise", "memory", "loaded"]
Aim = Objective | Literal["memory", "loaded"]


@dataclass(frozen=True)
class Resource:
    option: str
    aim: Aim
    """The objective that makes it least."""
    room: float = 1
    """A model that is further within the budget than this share is worth another solve."""
    caution: float = 0
    """A limit that is corrected by a measurement aims this share below the budget."""
    first_guess: float = 1
    """The share of the budget that the prediction may take, before anything is measured."""
    as_option: Callable[[float], float] | None = None
    """From a total to the option's figure, of which more is better. None for a size."""


RESOURCES: dict[Cost, Resource] = {
    "bytes": Resource("max_size", "size", room=0.004, caution=0.0002),
    "latency": Resource("min_speedup", "latency", 0.04, 0.01, as_option=lambda share: 1 / share),
    # Errors add a little worse than linearly, and the bound on the noise has its margin on top.
    "noise": Resource("min_sqnr", "fidelity", 0.3, 0.06, first_guess=0.65, as_option=decibels),
    "memory": Resource("max_activation_memory", "memory"),
    "loaded": Resource("max_memory", "loaded", caution=1e-9),
}
