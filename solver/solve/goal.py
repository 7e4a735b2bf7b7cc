"""A user's budgets as limits on costs, with the ones that hold by default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from quantsat.solver.metrics.kl import KL_PER_NOISE
from quantsat.solver.metrics.sqnr import SQNR, noise_of
from quantsat.solver.metrics.task import Demand, Task
from quantsat.solver.options import Demands, QuantizeOptions, parse_bytes, size_in_bytes, split_pin
from quantsat.solver.price.costs import Costs
from quantsat.solver.price.measured import Storage
from quantsat.solver.solve.resources import RESOURCES, Aim, Cost
from quantsat.solver.targets import FLOAT, Target

DEFAULT_SQNR_DB = 20.0
FLOOR_SQNR_DB = 10.0
"""Under a size or speed budget alone. Below it, a classifier has lost much of its accuracy."""
_MEMORY_GROWTH, _MEMORY_ALLOWANCE_BYTES = 1.1, 16 << 20
# So that a size or latency objective does not waste the other one for nothing.
_TIE_BREAK = 1e-3
_PROMPT_WEIGHT = 0.25  # Against the decoding step, which takes most of a decoder's time.


@dataclass(frozen=True)
class Goal:
    objective: Aim
    limits: Mapping[Cost, float]
    original_bytes: int
    original_loaded: float = 1
    """The memory that the float model is predicted to take as it loads."""
    fidelity: Sequence[Demand] = ()
    """What a model that is run must keep. The limit on noise only stands in for these."""

    def score(self, costs: Costs) -> float:
        size = costs.bytes / max(self.original_bytes, 1)
        memory = costs.loaded / self.original_loaded
        # A small model's memory is mostly the runtime's own, which would make unpacking look free.
        bulk = size + memory + costs.unpacked / max(self.original_bytes, 1)
        match self.objective:
            case "fidelity":
                return costs.noise
            case "size":
                return size + _TIE_BREAK * (costs.latency + costs.prompt + memory)
            case "latency":
                return costs.latency + _TIE_BREAK * (bulk + costs.prompt)
            case "loaded":
                return memory + _TIE_BREAK * costs.latency
            case "balanced" | "memory":
                return bulk + costs.latency + _PROMPT_WEIGHT * costs.prompt

    def missed_by(self, costs: Costs) -> list[Cost]:
        return [name for name, limit in self.limits.items() if getattr(costs, name) > limit]

    def within(self, limits: Mapping[Cost, float]) -> "Goal":
        return replace(self, limits=limits)

    def toward(self, budget: Cost) -> "Goal":
        """The goal of doing as well as possible on one budget while keeping the others."""
        others = {name: limit for name, limit in self.limits.items() if name != budget}
        return replace(self, objective=RESOURCES[budget].aim, limits=others)


def stated_goal(demands: Demands, original_bytes: int, fidelity: Sequence[Demand] = ()) -> Goal:
    """The budgets that the user gave, and the objective that follows from them."""
    limits: dict[Cost, float] = {}
    if demands.max_size is not None:
        limits["bytes"] = size_in_bytes(demands.max_size, original_bytes)
    if demands.min_speedup is not None:
        limits["latency"] = 1 / demands.min_speedup
    if demands.min_sqnr is not None:
        limits["noise"] = noise_of(demands.min_sqnr)
    elif fidelity:
        limits["noise"] = noise_of(DEFAULT_SQNR_DB)  # A first guess, which verification corrects.
    is_for_fidelity = bool(limits) and "noise" not in limits
    if demands.max_activation_memory is not None:
        limits["memory"] = parse_bytes(demands.max_activation_memory)
    objective = demands.objective or ("fidelity" if is_for_fidelity else "balanced")
    return Goal(objective, limits, original_bytes, fidelity=fidelity)


def goal_with_defaults(
    options: QuantizeOptions,
    target: Target,
    storage: Storage,
    fidelity: Sequence[Demand],
    task: Task | None,
) -> Goal:
    """The user's budgets, and the ones that hold unless the user trades them away.

    There is no `task` if fidelity cannot be measured.
    """
    goal = stated_goal(options, storage.original_bytes, fidelity)
    limits = dict(goal.limits)
    is_traded = goal.objective == "fidelity" or task is None
    if not is_traded or "bytes" in limits or "latency" in limits or fidelity:
        sqnr_db = FLOOR_SQNR_DB if is_traded else DEFAULT_SQNR_DB
        limits.setdefault("noise", noise_of(sqnr_db))
        unguarded = task.unguarded_by(fidelity) if task else frozenset()
        if unguarded or not fidelity:
            outputs = unguarded if fidelity else None
            default = (
                task.by_default(sqnr_db, outputs) if task else Demand(SQNR, sqnr_db, None, False)
            )
            fidelity = [*fidelity, default]
    if task and task.decoding and options.max_kl:
        limits["noise"] = options.max_kl / KL_PER_NOISE
    # Any other demand may be worth some speed to the user who made it.
    has_others = options.max_memory or any(split_pin(pin)[1] != FLOAT for pin in options.pin)
    can_be_float = target.float_ops == "allowed" and not has_others
    if goal.objective == "balanced" and can_be_float and limits.keys() <= {"noise"}:
        limits["latency"] = 1.0
    if options.max_memory:
        limits["loaded"] = size_in_bytes(options.max_memory, storage.float_loaded)
    else:
        resident = storage.float_loaded - storage.transient_loaded
        limits["loaded"] = (
            _MEMORY_GROWTH * resident + _MEMORY_ALLOWANCE_BYTES + storage.transient_loaded
        )
    return replace(goal, limits=limits, original_loaded=storage.float_loaded, fidelity=fidelity)
