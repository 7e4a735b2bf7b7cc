"""A conflict between limits on costs, back in the user's terms."""

import math
from collections.abc import Mapping, Sequence

from quantsat.solver.errors import ConflictError
from quantsat.solver.metrics.task import Demand
from quantsat.solver.options import Demands, size_in_bytes
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.resources import RESOURCES, Cost

_NOISE = "budgets.noise"


def conflict_error(
    demands: Demands,
    goal: Goal,
    conflict: Sequence[str],
    nearest: Mapping[str, float],
    fidelity_remark: str = "",
    missed: Mapping[Demand, float] | None = None,
) -> ConflictError:
    """Restate a conflict, whose budgets are named `budgets.<cost>`, by the user's options.

    `missed` has the demands on fidelity that the most faithful model misses, and its losses.
    """
    terms = {
        f"budgets.{budget}": {RESOURCES[budget].option: _phrase(demands, budget, limit)}
        for budget, limit in goal.limits.items()
    }
    if goal.fidelity:
        terms[_NOISE] = {each.scale.option: each.phrase for each in missed or goal.fidelity}
    phrases: dict[str, str] = {}
    for member in conflict:
        phrases |= terms.get(member, {member: member.replace(".", " ", 1)})
    listed = [*phrases.values()] or ["the target's rules"]
    message = (
        f"{listed[0]} cannot be met"
        if len(listed) == 1
        else f"{', '.join(listed[:-1])} and {listed[-1]} cannot be met together"
    )
    remedies = [
        {resource.option: _nearest_value(demands, goal, budget, nearest[budget])}
        for budget, resource in RESOURCES.items()
        if budget in nearest
    ]
    if missed:
        remedies.append({d.scale.option: d.scale.nearest(loss) for d, loss in missed.items()})
    if remedies:
        listing = " or ".join(_remedy(demands, each) for each in remedies)
        message += f". With the other demands kept, the nearest that works is {listing}"
    if _NOISE in conflict and fidelity_remark:
        message += f". {fidelity_remark}"
    values = {option: value for each in remedies for option, value in each.items()}
    return ConflictError(message, list(phrases), values)


def _remedy(demands: Demands, values: Mapping[str, float]) -> str:
    return " with ".join(
        f"{option} {value:.12g}{'B' if _is_in_bytes(demands, option) else ''}"
        for option, value in values.items()
    )


def _phrase(demands: Demands, budget: Cost, limit: float) -> str:
    resource = RESOURCES[budget]
    if (given := getattr(demands, option := resource.option)) is not None:
        return f"{option} {given:g}" if isinstance(given, float) else f"{option} {given}"
    if resource.as_option is None:
        return f"{option} (by default 1.1 times the float model's, plus 16 MiB)"
    return f"{option} {resource.as_option(limit):.3g} (the default)"


def _is_in_bytes(demands: Demands, option: str) -> bool:
    """Whether the user wrote a size, and no ratio."""
    if option == RESOURCES["memory"].option:
        return True
    return isinstance(given := getattr(demands, option, None), str) and size_in_bytes(given, 0) > 0


def _nearest_value(demands: Demands, goal: Goal, budget: Cost, total: float) -> float:
    """The total in the unit that the user wrote, rounded to the side on which it still works."""
    resource = RESOURCES[budget]
    if resource.as_option:
        return math.floor(resource.as_option(total) * 100 - 1e-6) / 100
    if _is_in_bytes(demands, resource.option):
        return math.ceil(total)
    original = max(goal.original_bytes, 1) if budget == "bytes" else goal.original_loaded
    return math.ceil(total / original * 1e4) / 1e4
