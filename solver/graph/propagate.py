"""Spreading ranges through the graph until nothing changes."""

from collections.abc import Mapping
from functools import reduce

import networkx as nx

from quantsat.ir.core import Value
from quantsat.ir.errors import InputError
from quantsat.solver.graph.kernels import rule_out
from quantsat.solver.graph.model import Anchor, Cluster, Constraint, ConstraintGraph, Site
from quantsat.solver.ranges import UNBOUNDED, Range
from quantsat.solver.read.values import is_constant
from quantsat.solver.targets import Kernel

MAX_ROUNDS = 1000

SUMS = {"fxpmath.real_add_ew": 1, "fxpmath.real_sub_ew": -1}
"""The sign of each op's second operand."""

# A sum that still grows after this many rounds feeds itself through a loop.
_ROUNDS_BEFORE_WIDENING = 8


def propagate(
    graph: ConstraintGraph,
    known: Mapping[Value, Range],
    max_rounds: int = MAX_ROUNDS,
    fallbacks: Mapping[Value, Range] | None = None,
) -> None:
    """Give every cluster its range, and rule out the kernels that would need a missing one.

    `fallbacks` are the ranges that may also stand for coupled values of which nothing is known. By
    default those are all but the constants', which say nothing of what they are added to.
    """
    graph.ranges = dict(known)
    if fallbacks is None:
        fallbacks = {value: range for value, range in known.items() if not is_constant(value)}
    unknown = _in_order_of_need(graph)
    for round in range(max_rounds):
        widen = round >= _ROUNDS_BEFORE_WIDENING
        inferred = [_infer_range(graph, value, inputs, widen) for value, inputs in unknown]
        merged = [_merge_ranges(graph, cluster, fallbacks) for cluster in graph.clusters]
        if not any(inferred) and not any(merged):
            rule_out(graph, lambda site, kernel: _missing_range(graph, site, kernel))
            return
    raise InputError(f"ranges did not settle within {max_rounds} rounds; raise max_rounds")


def add_wide_ranges(graph: ConstraintGraph, wide: Mapping[Value, Range]) -> None:
    for cluster in graph.clusters:
        if cluster.range:
            members = (wide[value] for value in cluster.values if value in wide)
            cluster.wide_range = reduce(Range.union, members, cluster.range)


def _in_order_of_need(graph: ConstraintGraph) -> list[tuple[Value, list[Value]]]:
    """The values whose range follows from others', each after those, however blocks are ordered."""
    inputs: dict[Value, list[Value]] = {}
    for coupling, tails, heads in graph.couplings():
        for head in heads if coupling.through != "reference" else ():
            inputs.setdefault(head.value, []).extend(tail.value for tail in tails)
    # A sum's range follows from its operands', even where the target does not couple them.
    for site in graph.sites:
        for result in site.results if site.op.name in SUMS else ():
            inputs[result.value] = [each.value for each in site.operands]
    inputs = {value: each for value, each in inputs.items() if value not in graph.ranges}
    needs: nx.DiGraph[Value] = nx.DiGraph()
    needs.add_edges_from((value, each) for value, needed in inputs.items() for each in needed)
    # Nothing can be said of what depends on a value with no range.
    pending = [value for value in needs if not inputs.get(value) and value not in graph.ranges]
    while pending:
        if (value := pending.pop()) in needs:
            pending += needs.predecessors(value)
            needs.remove_node(value)
    return [(value, inputs[value]) for value in nx.dfs_postorder_nodes(needs) if value in inputs]


def _is_received(graph: ConstraintGraph, value: Value) -> bool:
    before = graph.network.predecessors(graph.sources[value])
    return any(isinstance(each, Constraint) and each.through == "flow" for each in before)


def _infer_range(graph: ConstraintGraph, value: Value, inputs: list[Value], widen: bool) -> bool:
    ranges = [graph.ranges[each] for each in inputs if each in graph.ranges]
    # A loop's argument cannot wait for the value that comes round.
    if not ranges or (len(ranges) < len(inputs) and not _is_received(graph, value)):
        return False
    before, op = graph.ranges.get(value), value.producer
    if op and op.name in SUMS:
        inferred = ranges[0].plus(ranges[-1].scaled(SUMS[op.name])).clamped_by(op)
        if before and widen and inferred.union(before) != before:
            inferred = UNBOUNDED.clamped_by(op)
    else:
        inferred = reduce(Range.union, ranges)
    graph.ranges[value] = inferred.union(before) if before else inferred
    return graph.ranges[value] != before


def _merge_ranges(
    graph: ConstraintGraph, cluster: Cluster, fallbacks: Mapping[Value, Range]
) -> bool:
    ranges = [graph.ranges[value] for value in cluster.values if value in graph.ranges]
    if len(ranges) < len(cluster.values):
        if not (lent := [fallbacks[value] for value in cluster.values if value in fallbacks]):
            return False
        ranges += lent
    before, cluster.range = cluster.range, reduce(Range.union, ranges)
    if not cluster.range.is_finite:
        members = (each for each in cluster.values if each in graph.ranges)
        cluster.unbounded = next((v for v in members if not graph.ranges[v].is_finite), None)
        cluster.range = None
    return before != cluster.range


def _missing_range(graph: ConstraintGraph, site: Site, kernel: Kernel) -> str | None:
    for anchor in site.anchors:
        if anchor.cluster.range is not None or not needs_range(graph, anchor, kernel):
            continue
        # Weights have their own values to take a range from.
        format = graph.format(anchor, kernel)
        if not (format and format.weights and is_constant(anchor.value)):
            return why_no_range(anchor)
    return None


def why_no_range(anchor: Anchor) -> str:
    if unbounded := anchor.cluster.unbounded:
        return f"%{unbounded.id} has no finite range"
    return f"%{anchor.value.id} has no range"


def needs_range(graph: ConstraintGraph, anchor: Anchor, kernel: Kernel) -> bool:
    format = graph.format(anchor, kernel)
    return format is not None and format.scale_from == "range" and format.scale is None
