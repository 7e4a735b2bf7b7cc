"""Building the graph from a module and a target's rules."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import networkx as nx

from quantsat.ir.attributes import as_string
from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.types import FloatType, MemRefType, element_type
from quantsat.solver.graph.flows import flows
from quantsat.solver.graph.model import Alike, Anchor, Cluster, Constraint, ConstraintGraph, Site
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
    _couple_flows(graph, module)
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
    by_key: dict[str, list[Anchor]] = defaultdict(list)
    for site in graph.sites:
        if site.op.name == "quant.coupled_ref":
            by_key[site.op.read("coupledKey", as_string)] += site.results
    for anchors in by_key.values():
        _join(graph, "coupling", anchors[:1], anchors[1:])
        graph.alike.append(Alike(anchors, is_strict=True))


def _couple_flows(graph: ConstraintGraph, module: Module) -> None:
    joined: nx.utils.UnionFind[Value] = nx.utils.UnionFind()
    for passed, received in flows(module):
        if is_float(passed) and passed is not received:
            _join(graph, "coupling", [_source(graph, passed)], [_source(graph, received)])
            graph.passed.setdefault(received, []).append(passed)
            joined.union(passed, received)
    if graph.target.conversions == "last-resort":
        groups: dict[Value, list[Anchor]] = defaultdict(list)
        for value, source in graph.sources.items():
            if source.site is None or value in joined.parents:
                groups[joined[value]] += graph.uses[value]
        graph.alike += [Alike(uses, is_strict=False) for uses in groups.values()]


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
    """Flood each cluster from its first source, along every constraint but scale propagation."""
    before, after = graph.network.predecessors, graph.network.successors
    seen: set[Anchor | Constraint] = set()
    for source in graph.sources.values():
        if source not in seen:
            graph.clusters.append(cluster := Cluster())
            pending: list[Anchor | Constraint] = [source]
            while pending:
                if (node := pending.pop()) not in seen and node.kind != "scale":
                    seen.add(node)
                    pending += (*before(node), *after(node))
                    if isinstance(node, Anchor):
                        node.cluster = cluster
        source.cluster.values.append(source.value)
