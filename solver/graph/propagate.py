"""Spreading ranges and ruling out kernels until nothing changes."""

from collections.abc import Callable, Mapping
from functools import reduce

from quantsat.ir.core import CONSTANTS, Value
from quantsat.ir.errors import InputError
from quantsat.solver.encode.grid import Range
from quantsat.solver.graph.model import Anchor, Cluster, ConstraintGraph, Site
from quantsat.solver.targets import FLOAT, Kernel

MAX_ROUNDS = 1000

Objection = Callable[[Site, Kernel], str | None]
"""Says why a site cannot take a kernel, if it cannot."""

_SUMS = {"fxpmath.real_add_ew": 1, "fxpmath.real_sub_ew": -1}


def rule_out(graph: ConstraintGraph, objection: Objection) -> None:
    """Drop the kernels that are objected to. Float always remains."""
    for site in graph.sites:
        kept = []
        for kernel in site.kernels:
            if kernel.name != FLOAT and (reason := objection(site, kernel)):
                site.refusal = site.refusal or reason
            else:
                kept.append(kernel)
        site.kernels = kept


def propagate(
    graph: ConstraintGraph, known: Mapping[Value, Range], max_rounds: int = MAX_ROUNDS
) -> None:
    """Give every cluster its range, and rule out the kernels that would need a missing one."""
    graph.ranges = dict(known)
    for _ in range(max_rounds):
        inferred = [_infer_ranges(graph, site) for site in graph.sites]
        merged = [_merge_ranges(graph, cluster, known) for cluster in graph.clusters]
        if not any(inferred) and not any(merged):
            rule_out(graph, lambda site, kernel: _missing_range(graph, site, kernel))
            return
    raise InputError(f"ranges did not settle within {max_rounds} rounds; raise max_rounds")


def _infer_ranges(graph: ConstraintGraph, site: Site) -> bool:
    """Fill in the range of a coupled result that has none, so that its cluster holds it."""
    unknown = [anchor.value for anchor in site.results if anchor.value not in graph.ranges]
    if not unknown or not site.rule or not site.rule.coupled:
        return False
    cluster = site.results[0].cluster
    operands = [anchor.value for anchor in site.operands if anchor.cluster is cluster]
    if not operands or not all(value in graph.ranges for value in operands):
        return False
    ranges = [graph.ranges[value] for value in operands]
    if site.op.name in _SUMS:
        first, second = ranges[0], ranges[-1].scaled(_SUMS[site.op.name])
        inferred = Range(first.low + second.low, first.high + second.high).clamped_by(site.op)
    else:
        inferred = reduce(Range.union, ranges)
    graph.ranges.update(dict.fromkeys(unknown, inferred))
    return True


def _merge_ranges(graph: ConstraintGraph, cluster: Cluster, known: Mapping[Value, Range]) -> bool:
    ranges = [graph.ranges[value] for value in cluster.values if value in graph.ranges]
    # A constant's range says nothing of the unknown value that it is added to.
    if len(ranges) < len(cluster.values) and not any(
        value in known and not _is_constant(value) for value in cluster.values
    ):
        return False
    before, cluster.range = cluster.range, reduce(Range.union, ranges)
    return before != cluster.range


def _is_constant(value: Value) -> bool:
    return value.producer is not None and value.producer.name in CONSTANTS


def _missing_range(graph: ConstraintGraph, site: Site, kernel: Kernel) -> str | None:
    for anchor in site.anchors:
        format = graph.format(anchor, kernel)
        # Weights have their own values to take a range from.
        if format and format.weights and _is_constant(anchor.value):
            continue
        if needs_range(graph, anchor, kernel) and anchor.cluster.range is None:
            return f"%{anchor.value.id} has no range"
    return None


def needs_range(graph: ConstraintGraph, anchor: Anchor, kernel: Kernel) -> bool:
    format = graph.format(anchor, kernel)
    return format is not None and format.scale_from == "range" and format.scale is None
