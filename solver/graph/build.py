"""Building the graph from a module and a target's rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Literal, NamedTuple

import networkx as nx

from quantsat.ir.attributes import as_string
from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.solver.graph.flows import flows
from quantsat.solver.graph.model import Anchor, Cluster, Constraint, ConstraintGraph, Site
from quantsat.solver.read.values import is_float
from quantsat.solver.targets import FLOAT_KERNEL, Format, Rule, Target

_Edge = tuple[Anchor | Constraint, Anchor | Constraint]


def build_graph(module: Module, target: Target) -> ConstraintGraph:
    return _Builder(target).build(module)


class _Role(NamedTuple):
    """What the kernels of a rule make of one of its operands or results."""

    is_quantized: bool
    derived: Format | None
    """A format of it whose scale follows from other anchors', if it has one."""


class _Builder:
    def __init__(self, target: Target) -> None:
        self._graph = ConstraintGraph(target)
        self._roles: dict[tuple[str, str, int], _Role] = {}
        self._biases: list[tuple[list[Anchor], Anchor]] = []
        """Each anchor with a derived scale, after the anchors that the scale follows from."""

    def build(self, module: Module) -> ConstraintGraph:
        graph = self._graph
        for op in module.walk():
            if op.name in CONSTANTS:
                self._add_site(Site(op, None, [FLOAT_KERNEL]), [], op.results)
            elif rule := graph.target.rule_for.get(op.name):
                self._add_op(op, rule)
        graph.network.add_nodes_from(graph.sources.values())
        graph.network.add_edges_from(self._couplings(module))
        # A bias shares neither its origins' range nor its value's, so its edges join no clusters.
        self._form_clusters()
        for origins, bias in self._biases:
            graph.network.add_edges_from(
                _edges("use", [graph.sources[bias.value]], [bias]) if bias.kind == "operand" else []
            )
            graph.network.add_edges_from(_edges("scale", origins, [bias]))
        return graph

    def _add_op(self, op: Operation, rule: Rule) -> None:
        refusal, positions = rule.refusal(op), range(len(op.operands))

        def new_site() -> Site:
            site = Site(op, rule, [FLOAT_KERNEL, *rule.kernels])
            if refusal:
                site.refuse(rule.kernels, refusal)
            return site

        if rule.rewrite == "expressed-only":
            # The op computes in float, so nothing binds one operand's format to another's.
            for position in positions:
                self._add_site(new_site(), [position], [])
        else:
            self._add_site(new_site(), positions, op.results)

    def _add_site(self, site: Site, operands: Iterable[int], results: Iterable[Value]) -> None:
        for index in operands:
            if is_float(value := site.op.operands[index]):
                site.operands.append(anchor := Anchor("operand", value, index, site))
                self._source(value)
        for index, value in enumerate(results):
            if is_float(value):
                # Blocks may come in any order, so a user may have made this anchor already.
                anchor = self._source(value)
                anchor.index, anchor.site = index, site
                site.results.append(anchor)
        if site.operands or site.results:
            self._graph.sites.append(site)

    def _source(self, value: Value) -> Anchor:
        graph = self._graph
        if (source := graph.sources.get(value)) is None:
            source = graph.sources[value] = Anchor(
                "result" if value.producer else "argument", value
            )
        return source

    def _couplings(self, module: Module) -> Iterator[_Edge]:
        for site in self._graph.sites:
            if site.rule:
                yield from self._couple_op(site, site.rule)
        yield from self._couple_references()
        yield from self._couple_flows(module)

    def _couple_op(self, site: Site, rule: Rule) -> list[_Edge]:
        edges: list[_Edge] = []
        operands: list[Anchor] = []
        results: list[Anchor] = []
        for anchor in site.anchors:
            is_quantized, derived = self._role(site.op, rule, anchor)
            if derived:
                origins = site.results if derived.scale_from == "result" else site.operands[:2]
                self._biases.append((origins, anchor))
                continue
            if anchor.kind == "operand":
                edges += _edges("use", [self._graph.sources[anchor.value]], [anchor])
            if is_quantized:
                (operands if anchor.kind == "operand" else results).append(anchor)
        return edges + _edges("coupling", operands, results) if rule.coupled else edges

    def _role(self, op: Operation, rule: Rule, anchor: Anchor) -> _Role:
        if (key := (op.name, anchor.kind, anchor.index)) not in self._roles:
            formats = [each for k in rule.kernels if (each := self._graph.format(anchor, k))]
            derived = next((format for format in formats if format.is_derived), None)
            self._roles[key] = _Role(bool(formats), derived)
        return self._roles[key]

    def _couple_references(self) -> Iterator[_Edge]:
        by_key: dict[str, list[Anchor]] = defaultdict(list)
        for site in self._graph.sites:
            if site.op.name == "quant.coupled_ref":
                by_key[site.op.read("coupledKey", as_string)] += site.results
        for anchors in by_key.values():
            yield from _edges("coupling", anchors[:1], anchors[1:], "reference")

    def _couple_flows(self, module: Module) -> Iterator[_Edge]:
        for passed, received in flows(module):
            if is_float(passed) and passed is not received:
                ends = [self._source(passed)], [self._source(received)]
                yield from _edges("coupling", *ends, "flow")

    def _form_clusters(self) -> None:
        graph = self._graph
        for component in nx.weakly_connected_components(graph.network):
            graph.clusters.append(cluster := Cluster())
            for node in component:
                if isinstance(node, Anchor):
                    node.cluster = cluster
        for value, source in graph.sources.items():
            source.cluster.values.append(value)


def _edges(
    kind: Literal["coupling", "use", "scale"],
    tails: list[Anchor],
    heads: list[Anchor],
    through: Literal["op", "flow", "reference"] = "op",
) -> list[_Edge]:
    """The edges into and out of a new constraint, unless it would join nothing."""
    if len(tails) + len(heads) < 2:
        return []
    constraint = Constraint(kind, through)
    return [*zip(tails, repeat(constraint)), *zip(repeat(constraint), heads)]
