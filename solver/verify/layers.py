"""A model's layers, which a search for the cause of noise puts back into float one by one."""

from collections.abc import Iterable

import networkx as nx

from quantsat.solver.graph.kernels import can_feed
from quantsat.solver.graph.model import ConstraintGraph, Picks, Site
from quantsat.solver.solve.planner import Planner
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL

Layer = list[Site]
"""An op with its constants. Ops that share one go together."""


def undoable_layers(planner: Planner, picks: Picks) -> list[Layer]:
    """Those that are not float and could be, in running order."""
    pinned = {site for pin in planner.pins.values() for site in pin}
    return [
        layer
        for layer in _layers(planner.pricer.graph)
        if any(picks[site].name != FLOAT for site in layer)
        and all(FLOAT_KERNEL in site.kernels for site in layer)
        and pinned.isdisjoint(layer)
    ]


def undone(picks: Picks, layers: Iterable[Layer]) -> Picks:
    return picks | {site: FLOAT_KERNEL for layer in layers for site in layer}


def integer_parts(graph: ConstraintGraph, layer: Layer, picks: Picks) -> Layer:
    """Its ops, and the constants that could not serve them in float as they are stored."""
    return [
        site
        for site in layer
        if not site.is_constant
        or not all(
            can_feed(graph, picks[site].name, use, FLOAT_KERNEL)
            for use in graph.uses(site.op.result)
        )
    ]


def _layers(graph: ConstraintGraph) -> list[Layer]:
    joined = nx.utils.UnionFind(graph.sites)
    for site in graph.sites:
        if site.is_constant and len(site.kernels) > 1:
            joined.union(site, *(use.site for use in graph.uses(site.op.result) if use.site))
    steps = {site: step for step, site in enumerate(graph.sites)}
    layers = [sorted(each, key=steps.__getitem__) for each in joined.to_sets()]
    return sorted(layers, key=lambda layer: steps[layer[-1]])
