"""Which sites are decided together."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

from quantsat.ir.core import Value
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site


class Alike(NamedTuple):
    """Coupled anchors that no quantized value runs between, and that should share a format."""

    anchors: list[Anchor]
    is_strict: bool
    """Whether they must, or may differ at the price of a conversion."""


def alike_anchors(graph: ConstraintGraph) -> Iterator[Alike]:
    joined: nx.utils.UnionFind[Value] = nx.utils.UnionFind()
    for coupling, tails, heads in graph.couplings():
        if coupling.through == "reference":
            yield Alike(tails + heads, is_strict=True)
        elif coupling.through == "flow":
            joined.union(*(anchor.value for anchor in tails + heads))
    if graph.target.conversions == "last-resort":
        # A value that arrives as float is quantized for each user, with no conversion to shun.
        groups: dict[Value, list[Anchor]] = defaultdict(list)
        for value, source in graph.sources.items():
            if source.site is None or value in joined.parents:
                groups[joined[value]] += graph.uses(value)
        yield from (Alike(uses, is_strict=False) for uses in groups.values() if len(uses) > 1)


def single_sites(graph: ConstraintGraph) -> list[list[Site]]:
    return [[site] for site in graph.sites]


def unconverted_groups(graph: ConstraintGraph) -> list[list[Site]]:
    """Sites that must take kernels of one name if no quantized value is to be converted."""
    leaders = {site: site for site in graph.sites}

    def leader_of(site: Site) -> Site:
        while (leader := leaders[site]) is not site:
            leaders[site] = leaders[leader]  # Halving the path keeps later searches short.
            site = leaders[site]
        return site

    for producer, user in _bound_pairs(graph):
        leaders[leader_of(user)] = leader_of(producer)
    groups: dict[Site, list[Site]] = defaultdict(list)
    for site in graph.sites:
        groups[leader_of(site)].append(site)
    return list(groups.values())


def _bound_pairs(graph: ConstraintGraph) -> Iterator[tuple[Site, Site]]:
    """Each producer and user between which any two kernels of different names need converting."""
    activations = {
        name
        for name, format in graph.target.formats.items()
        if format.scale_from == "range" and not format.weights
    }
    for value, source in graph.sources.items():
        # Each user of a shared constant can have a copy of its own instead.
        if source.site is None or (source.site.is_constant and value.is_shared):
            continue
        formats = source.formats_by_kernel
        # Each kernel must give another activation format, or two could be swapped for free.
        if len(activations.intersection(formats.values())) == len(formats):
            for use in graph.uses(value):
                if use.site and use.formats_by_kernel == formats:
                    yield source.site, use.site
