"""Building the graph from a module and a target's rules."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import networkx as nx

from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.types import FloatType, MemRefType, element_type
from quantsat.solver.graph.flows import flows
from quantsat.solver.graph.model import Anchor, Cluster, Constraint, ConstraintGraph, Site
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL, Rule, Target


def is_float(value: Value) -> bool:
    return isinstance(element_type(value.type), FloatType) and not isinstance(
        value.type, MemRefType
    )


def build_graph(module: Module, target: Target) -> ConstraintGraph:
    graph = ConstraintGraph(target)
    for op in module.walk():
        if op.name in CONSTANTS:
            _add_site(graph, Site(op, None, [FLOAT_KERNEL]), [], op.results)
        elif rule := target.rule_for.get(op.name):
            _add_op(graph, op, rule)
    for site in graph.sites:
        _constrain(graph, site)
    _couple_references(graph)
    for passed, received in flows(module):
        if passed in graph.uses:
            _join(graph, "coupling", [graph.sources[passed]], [_source(graph, received)])
    _form_clusters(graph)
    return graph


def _add_op(graph: ConstraintGraph, op: Operation, rule: Rule) -> None:
    refusal = rule.refusal(op)

    def site() -> Site:
        return Site(op, rule, [FLOAT_KERNEL, *([] if refusal else rule.kernels)], refusal=refusal)

    positions = range(len(op.operands))
    if rule.rewrite == "expressed-only":
        # The op computes in float, so nothing binds one operand's format to another's.
        for position in positions:
            _add_site(graph, site(), [position], [])
    else:
        _add_site(graph, site(), positions, op.results)


def _add_site(
    graph: ConstraintGraph, site: Site, operands: Iterable[int], results: Iterable[Value]
) -> None:
    for index in operands:
        if is_float(value := site.op.operands[index]):
            site.operands.append(anchor := Anchor("operand", value, index, site))
            _source(graph, value)
            graph.uses[value].append(anchor)
    for index, value in enumerate(results):
        if is_float(value):
            # Blocks may come in any order, so a user may have made this anchor already.
            anchor = _source(graph, value)
            anchor.index, anchor.site = index, site
            site.results.append(anchor)
    if site.anchors:
        graph.sites.append(site)
        graph.network.add_nodes_from(site.operands)


def _source(graph: ConstraintGraph, value: Value) -> Anchor:
    if value not in graph.sources:
        graph.sources[value] = Anchor("result" if value.producer else "argument", value)
        graph.uses[value] = []
        graph.network.add_node(graph.sources[value])
    return graph.sources[value]


def _constrain(graph: ConstraintGraph, site: Site) -> None:
    if site.rule is None:
        return
    kernels = site.rule.kernels
    scaled = []
    for anchor in site.anchors:
        formats = [graph.format(anchor, kernel) for kernel in kernels]
        if derived := next((each for each in formats if each and each.is_derived), None):
            origins = site.results if derived.scale_from == "result" else site.operands[:2]
            _join(graph, "scale", origins, [anchor])
            continue
        if anchor.kind == "operand":
            _join(graph, "use", [graph.sources[anchor.value]], [anchor])
        if any(anchor.format_in(kernel) != FLOAT for kernel in kernels):
            scaled.append(anchor)
    if site.rule.coupled:
        operands = [anchor for anchor in scaled if anchor.kind == "operand"]
        _join(graph, "coupling", operands, scaled[len(operands) :])


def _couple_references(graph: ConstraintGraph) -> None:
    by_key: dict[str | None, list[Anchor]] = defaultdict(list)
    for site in graph.sites:
        if site.op.name == "quant.coupled_ref":
            by_key[site.op.attribute("coupledKey")] += site.results
    for anchors in by_key.values():
        _join(graph, "coupling", anchors[:1], anchors[1:])


def _join(
    graph: ConstraintGraph,
    kind: Literal["coupling", "use", "scale"],
    tails: list[Anchor],
    heads: list[Anchor],
) -> None:
    if len(tails) + len(heads) > 1:
        constraint = Constraint(kind)
        for tail in tails:
            graph.network.add_edge(tail, constraint)
        for head in heads:
            graph.network.add_edge(constraint, head)


def _form_clusters(graph: ConstraintGraph) -> None:
    coupled: nx.utils.UnionFind[Anchor | Constraint] = nx.utils.UnionFind()
    for node in graph.network:
        if isinstance(node, Constraint) and node.kind != "scale":
            coupled.union(*nx.all_neighbors(graph.network, node))
    clusters: dict[object, Cluster] = defaultdict(Cluster)
    for node in graph.network:
        if isinstance(node, Anchor):
            node.cluster = clusters[coupled[node]]
            if node.kind != "operand":
                node.cluster.values.append(node.value)
    graph.clusters = [cluster for cluster in clusters.values() if cluster.values]
