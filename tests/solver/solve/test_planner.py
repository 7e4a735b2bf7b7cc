"""The planner against trying every kernel for every site, with no table and no solver."""

import itertools
import math
import random

import pytest

from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.errors import ConflictError
from quantsat.solver.infer.graph import typed_graph
from quantsat.solver.options import Demands
from quantsat.solver.price.costs import Costs, Pricer
from quantsat.solver.price.estimated import EstimatedEvidence
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.groups import alike_anchors
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Planner
from quantsat.solver.targets import FLOAT, load_target
from tests.solver.infer.programs import build, target_file
from tests.solver.infer.random_programs import RandomProgram

MOST_PICKS = 2200


def costs_of(pricer, picks):
    """None if the picks do not fit together."""
    graph = pricer.graph
    parts = [pricer.fixed, *(pricer.kernel(site, kernel) for site, kernel in picks.items())]

    def format_of(anchor):
        return anchor.format_in(picks[anchor.site]) if anchor.site else FLOAT

    for value, source in graph.sources.items():
        own, uses = format_of(source), graph.uses(value)
        if source.site and source.site.is_constant:
            parts += [pricer.feeding(own, use, picks[use.site]) for use in uses]
            continue
        takers = {format_of(use): use for use in uses}
        takers |= {FLOAT: source} if graph.has_float_user(value) else {}
        parts += [pricer.conversion(use, own, format) for format, use in takers.items()]
    for anchors, is_strict in alike_anchors(graph):
        formats = [name for name in map(format_of, anchors) if name in ("i8", "i16")]
        odd = min(formats.count("i8"), formats.count("i16"))
        parts.append(None if odd and is_strict else Costs(penalty=4 * odd))
    return None if None in parts else Costs(*map(sum, zip(*parts, strict=True)))


def small_graph(seed, target):
    for attempt in range(1000):
        module = build(RandomProgram(1000 * seed + attempt, steps=1 + seed % 3).text)
        graph = typed_graph(module, target, DeclaredRanges(module, {}), (), 100)
        if 16 <= math.prod(len(site.kernels) for site in graph.sites) <= MOST_PICKS:
            return module, graph
    raise AssertionError("no program of the right size")


def test_an_op_that_takes_one_value_in_two_formats_pays_for_both_conversions():
    module = build("""
        func @f(%x: T, %z: T) -> T
          %a = stats %x [-1.0, 1.0]
          %b = stats %z [-1.0, 1.0]
          %y = dense %a %b %b {clamp_min = 0.0, clamp_max = 6.0}
          return %y
    """)
    pins = Patterns(module, Demands(pin=["b=float"]))
    target = load_target("fxpmath")
    graph = typed_graph(module, target, DeclaredRanges(module, {}), pins.pinned_float, 100)
    pricer = Pricer(module, graph, EstimatedEvidence(graph, math.inf), {})
    plan = Planner(module, pricer, pins, 10).solve(Goal("balanced", {}, 0))
    assert plan.costs[:3] == pytest.approx(costs_of(pricer, plan.picks)[:3])


@pytest.mark.parametrize("seed", range(16))
def test_the_cost_equals_brute_force(seed, tmp_path):
    free = {"conversions": "allowed", "float_ops": "allowed"} if seed % 3 == 0 else {}
    module, graph = small_graph(seed, load_target(target_file(tmp_path, extends="fxpmath", **free)))
    evidence = EstimatedEvidence(graph, most_noise=1e-4 if seed % 2 else math.inf)
    pricer = Pricer(module, graph, evidence, {})
    every = itertools.product(*(site.kernels for site in graph.sites))
    priced = (costs_of(pricer, dict(zip(graph.sites, each, strict=True))) for each in every)
    possible = [costs for costs in priced if costs]
    planner, rng = Planner(module, pricer, Patterns(module, Demands()), 10), random.Random(seed)
    for objective in "balanced", "fidelity", "size", "latency":
        budgets = rng.sample(["bytes", "latency", "noise"], rng.randint(0, 2))
        limits = {name: getattr(rng.choice(possible), name) * 1.0001 for name in budgets}
        goal = Goal(objective, limits, evidence.original_bytes)
        ranks = [(each.penalty, goal.score(each)) for each in possible if not goal.missed_by(each)]
        if not ranks:
            with pytest.raises(ConflictError):
                planner.solve(goal)
            continue
        plan = planner.solve(goal)
        found = costs_of(pricer, plan.picks)
        assert (found.penalty, goal.score(found)) == pytest.approx(min(ranks), rel=1e-6)
        assert plan.costs[:3] == pytest.approx(found[:3])
