"""The trade-off curve: how faithful a model can be at each size, and at each speed."""

from dataclasses import replace

import numpy as np

from quantsat.solver.metrics.kl import KL_PER_NOISE
from quantsat.solver.metrics.sqnr import decibels
from quantsat.solver.price.costs import Costs
from quantsat.solver.report import TradeoffPoint, TradeoffReport
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.planner import Planner
from quantsat.solver.solve.resources import Cost

_POINTS = 12
# Past 8 bits a weight, a model is all but exact, so most points go to the sizes below.
_CROWDING = 2.0
_LEEWAY = 1.0001


def tradeoff(planner: Planner, goal: Goal, *, decodes: bool) -> TradeoffReport:
    """Predicted figures under the pins, the ties and the goal's limit on loaded memory."""
    faithful = replace(goal, objective="fidelity", limits={"loaded": goal.limits["loaded"]})
    best = planner.solve(faithful).costs

    def along(budget: Cost) -> list[TradeoffPoint]:
        least = getattr(planner.solve(faithful.toward(budget)).costs, budget) * _LEEWAY
        most = max(getattr(best, budget), least)
        limits = (
            least * (most / least) ** (np.linspace(0, 1, _POINTS)[:-1] ** _CROWDING)
            if least
            else []
        )
        goals = (faithful.within({**faithful.limits, budget: float(each)}) for each in limits)
        plans = map(planner.solve, goals)
        distinct = dict.fromkeys([*(plan.costs for plan in plans), best])
        return [_point(costs, goal.original_bytes, decodes) for costs in distinct]

    target = planner.pricer.graph.target.name
    return TradeoffReport(target=target, by_size=along("bytes"), by_speed=along("latency"))


def _point(costs: Costs, original_bytes: int, decodes: bool) -> TradeoffPoint:
    return TradeoffPoint(
        size_ratio=costs.bytes / original_bytes,
        speedup=1 / costs.latency if costs.latency else 1,
        sqnr_db=decibels(costs.noise),
        kl=costs.noise * KL_PER_NOISE if decodes else None,
    )
