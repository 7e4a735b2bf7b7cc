"""A user's budgets as limits on costs, and conflicts between them back in the user's terms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from quantsat.solver.errors import ConflictError
from quantsat.solver.options import Demands, Objective, parse_bytes, size_in_bytes
from quantsat.solver.price.costs import Costs

Budget = Literal["bytes", "latency", "noise", "memory", "loaded"]
Aim = Objective | Literal["memory", "loaded"]

DEFAULT_SQNR_DB = 20.0
FLOOR_SQNR_DB = 10.0
"""Under a size or speed budget alone. Below it, a classifier has lost most of its accuracy."""
MAX_SQNR_DB = 200.0
OPTION_NAMES: dict[Budget, str] = {
    "bytes": "max_size",
    "latency": "min_speedup",
    "noise": "min_sqnr",
    "memory": "max_activation_memory",
    "loaded": "max_memory",
}
BEST_FOR: dict[Budget, Aim] = {
    "bytes": "size",
    "latency": "latency",
    "noise": "fidelity",
    "memory": "memory",
    "loaded": "loaded",
}
# So that a size or latency objective does not waste the other one for nothing.
_TIE_BREAK = 1e-3


def noise_of(sqnr_db: float) -> float:
    return float(10 ** (-sqnr_db / 10))


def decibels(noise: float) -> float:
    return min(-10 * math.log10(noise), MAX_SQNR_DB) if noise > 0 else MAX_SQNR_DB


@dataclass(frozen=True)
class Goal:
    objective: Aim
    limits: Mapping[Budget, float]
    original_bytes: int
    original_loaded: float = 1
    """The memory that the float model is predicted to take as it loads."""

    def score(self, costs: Costs) -> float:
        size = costs.bytes / max(self.original_bytes, 1)
        memory = costs.loaded / self.original_loaded
        # A small model's memory is mostly the runtime's own, which would make unpacking look free.
        bulk = size + memory + costs.unpacked / max(self.original_bytes, 1)
        match self.objective:
            case "fidelity":
                return costs.noise
            case "size":
                return size + _TIE_BREAK * (costs.latency + memory)
            case "latency":
                return costs.latency + _TIE_BREAK * bulk
            case "loaded":
                return memory + _TIE_BREAK * costs.latency
            case "balanced" | "memory":
                return bulk + costs.latency

    def missed_by(self, costs: Costs) -> list[Budget]:
        return [name for name, limit in self.limits.items() if getattr(costs, name) > limit]

    def within(self, limits: Mapping[Budget, float]) -> "Goal":
        return replace(self, limits=limits)

    def toward(self, budget: Budget) -> "Goal":
        """The goal of doing as well as possible on one budget while keeping the others."""
        others = {name: limit for name, limit in self.limits.items() if name != budget}
        return replace(self, objective=BEST_FOR[budget], limits=others)


def stated_goal(demands: Demands, original_bytes: int) -> Goal:
    """The budgets that the user gave, and the objective that follows from them."""
    limits: dict[Budget, float] = {}
    if demands.max_size is not None:
        limits["bytes"] = size_in_bytes(demands.max_size, original_bytes)
    if demands.min_speedup is not None:
        limits["latency"] = 1 / demands.min_speedup
    if demands.min_sqnr is not None:
        limits["noise"] = noise_of(demands.min_sqnr)
    is_for_fidelity = bool(limits) and "noise" not in limits
    if demands.max_activation_memory is not None:
        limits["memory"] = parse_bytes(demands.max_activation_memory)
    objective = demands.objective or ("fidelity" if is_for_fidelity else "balanced")
    return Goal(objective, limits, original_bytes)


def conflict_error(
    demands: Demands,
    goal: Goal,
    conflict: Sequence[str],
    nearest: Mapping[str, float],
    sqnr_remark: str = "",
) -> ConflictError:
    """Restate a conflict, whose budgets are named `budgets.<cost>`, by the user's options."""
    options = {f"budgets.{budget}": option for budget, option in OPTION_NAMES.items()}
    phrases = {
        f"budgets.{budget}": _phrase(demands, budget, limit)
        for budget, limit in goal.limits.items()
    }
    names = [options.get(member, member) for member in conflict]
    listed = [phrases.get(member, member.replace(".", " ", 1)) for member in conflict]
    listed = listed or ["the target's rules"]
    message = (
        f"{listed[0]} cannot be met"
        if len(listed) == 1
        else f"{', '.join(listed[:-1])} and {listed[-1]} cannot be met together"
    )
    values = {
        option: _nearest_value(demands, goal, budget, nearest[budget])
        for budget, option in OPTION_NAMES.items()
        if budget in nearest
    }
    remedies = [
        f"{option} {value:.12g}{'B' if _is_in_bytes(demands, option) else ''}"
        for option, value in values.items()
    ]
    if remedies:
        message += (
            f". With the other demands kept, the nearest that works is {' or '.join(remedies)}"
        )
    if "min_sqnr" in names and sqnr_remark:
        message += f". {sqnr_remark}"
    return ConflictError(message, names, values)


def _phrase(demands: Demands, budget: Budget, limit: float) -> str:
    option = OPTION_NAMES[budget]
    if (given := getattr(demands, option)) is not None:
        return f"{option} {given:g}" if isinstance(given, float) else f"{option} {given}"
    if budget == "loaded":
        return f"{option} (by default 1.1 times the float model's and 16 MiB)"
    return f"{option} {decibels(limit) if budget == 'noise' else 1 / limit:.3g} (the default)"


def _is_in_bytes(demands: Demands, option: str) -> bool:
    if option in ("max_size", "max_memory") and (given := getattr(demands, option)) is not None:
        return size_in_bytes(given, 0) > 0
    return option == "max_activation_memory"


def _nearest_value(demands: Demands, goal: Goal, budget: Budget, total: float) -> float:
    """The total in the unit that the user wrote, rounded to the side on which it still works."""
    if _is_in_bytes(demands, OPTION_NAMES[budget]):
        return math.ceil(total)
    if budget in ("bytes", "loaded"):
        original = max(goal.original_bytes, 1) if budget == "bytes" else goal.original_loaded
        return math.ceil(total / original * 1e4) / 1e4
    return math.floor((decibels(total) if budget == "noise" else 1 / total) * 100 - 1e-6) / 100
