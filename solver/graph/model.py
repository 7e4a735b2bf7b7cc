"""The constraint analysis graph and its parts.

A *site* is one decision, with the kernels that it may take. Its *anchors* are its float operands
and results, to each of which a kernel gives a format. Anchors and *constraints* are the nodes of a
networkx graph, which alone says how they are joined. The anchors that it couples form a *cluster*.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, cast

import networkx as nx

from quantsat.ir.core import Operation, Value
from quantsat.solver.ranges import ChannelRanges, Range
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL, Format, Kernel, Rewrite, Rule, Target


@dataclass(eq=False, slots=True)
class Cluster:
    """Coupled anchors. Whichever of them are quantized share one range."""

    values: list[Value] = field(default_factory=list)
    range: Range | None = None
    wide_range: Range | None = None
    """For formats with bits to spare, if `range` was clipped to suit a coarse one."""
    channels: ChannelRanges | None = None
    unbounded: Value | None = None
    """A member with no finite range, which leaves the cluster without one."""


NO_CLUSTER = Cluster()
"""For an anchor that is coupled to nothing and has no range, as a bias is."""


@dataclass(eq=False, slots=True)
class Anchor:
    """One operand, result or block argument of float type."""

    kind: Literal["operand", "result", "argument"]
    value: Value
    index: int = 0
    site: Site | None = None
    """What decides its format. With none, it is float."""
    cluster: Cluster = NO_CLUSTER

    def format_in(self, kernel: Kernel) -> str:
        return kernel.operand(self.index) if self.kind == "operand" else kernel.result(self.index)

    def picked_format(self, picks: Picks) -> str:
        return self.format_in(picks[self.site]) if self.site else FLOAT

    @property
    def is_expressed(self) -> bool:
        """Whether the op sees floats, even if they were rounded to a format on the way."""
        return self.site is None or self.site.rewrite == "expressed-only"

    @property
    def formats_by_kernel(self) -> dict[str, str]:
        """The format under each kernel that is still allowed, by the kernel's name."""
        kernels = self.site.kernels if self.site else [FLOAT_KERNEL]
        return {kernel.name: self.format_in(kernel) for kernel in kernels}

    @property
    def formats(self) -> list[str]:
        """The formats that are still allowed."""
        return list(dict.fromkeys(self.formats_by_kernel.values()))


@dataclass(eq=False, slots=True)
class Constraint:
    """Edges lead into it from the anchors that it reads, and out to those that it binds."""

    kind: Literal["coupling", "use", "scale"]
    through: Literal["op", "flow", "reference"] = "op"
    """What couples them: an op, a branch or call that passes a value on, or a `coupledKey`."""


@dataclass(eq=False, slots=True)
class Site:
    """One decision: the kernel of an op, or the format in which a constant is stored."""

    op: Operation
    rule: Rule | None
    """None for a constant."""
    kernels: list[Kernel]
    operands: list[Anchor] = field(default_factory=list)
    results: list[Anchor] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)
    """Why kernels were ruled out, by their names."""

    def refuse(self, kernels: Iterable[Kernel], reason: str) -> None:
        names = [kernel.name for kernel in kernels if kernel.name != FLOAT]
        self.kernels = [kernel for kernel in self.kernels if kernel.name not in names]
        self.refusals |= dict.fromkeys(names, reason)

    @property
    def refusal(self) -> str | None:
        return next(iter(self.refusals.values()), None)

    @property
    def anchors(self) -> list[Anchor]:
        return self.operands + self.results

    @property
    def is_constant(self) -> bool:
        return self.rule is None

    @property
    def rewrite(self) -> Rewrite:
        return self.rule.rewrite if self.rule else "expressed-only"

    @property
    def is_exact(self) -> bool:
        return self.rule is not None and self.rule.exact


class _BareGraph(nx.DiGraph):  # type: ignore[type-arg]
    """Nodes and edges carry no attributes, so they share one empty dict, and not one each."""

    _NO_ATTRIBUTES: ClassVar[dict[str, Any]] = {}

    def _shared_attributes(self) -> dict[str, Any]:
        return self._NO_ATTRIBUTES

    node_attr_dict_factory = edge_attr_dict_factory = _shared_attributes


@dataclass(eq=False)
class ConstraintGraph:
    target: Target
    network: nx.DiGraph[Anchor | Constraint] = field(default_factory=_BareGraph)
    sites: list[Site] = field(default_factory=list)
    """In program order."""
    sources: dict[Value, Anchor] = field(default_factory=dict)
    """The result or argument anchor of each value that has an anchor."""
    clusters: list[Cluster] = field(default_factory=list)
    ranges: dict[Value, Range] = field(default_factory=dict)
    """Each value's own range, where it is known. Its cluster's may be wider."""

    def uses(self, value: Value) -> list[Anchor]:
        """The operand anchors that take a value."""
        after = self.network.successors
        taking = (each for each in after(self.sources[value]) if each.kind == "use")
        return _anchors(use for each in taking for use in after(each))

    def couplings(self) -> Iterator[tuple[Constraint, list[Anchor], list[Anchor]]]:
        """Each coupling, with the anchors that it reads and those that it binds."""
        before, after = self.network.predecessors, self.network.successors
        for node in self.network:
            if node.kind == "coupling":
                yield node, _anchors(before(node)), _anchors(after(node))

    def conversions(self, value: Value, picks: Picks) -> list[str]:
        """The formats that a computed value is converted to, under these picks."""
        taken = {use.picked_format(picks) for use in self.uses(value)}
        if self.has_float_user(value):
            taken.add(FLOAT)
        return sorted(taken - {self.sources[value].picked_format(picks)})

    def format(self, anchor: Anchor, kernel: Kernel) -> Format | None:
        """The anchor's format under a kernel, or None for float."""
        return self.target.formats.get(anchor.format_in(kernel))

    def input_format(self, site: Site, kernel: Kernel) -> Format | None:
        return self.format(site.operands[0], kernel) if site.operands else None

    def formats(self, site: Site, kernel: Kernel) -> dict[Anchor, Format]:
        """The format of each anchor that a kernel quantizes."""
        formats = self.target.formats
        return {
            anchor: formats[name]
            for anchor in site.anchors
            if (name := anchor.format_in(kernel)) != FLOAT
        }

    def anchors_taking(self, formats: Set[str]) -> Iterator[Anchor]:
        """Each anchor that may still take one of these formats."""
        for site in self.sites:
            if any(not formats.isdisjoint(each.operands + each.results) for each in site.kernels):
                yield from (each for each in site.anchors if not formats.isdisjoint(each.formats))

    def has_float_user(self, value: Value) -> bool:
        """Whether an op takes the value as float whatever is picked, as one with no rule does."""
        uses = self.uses(value)
        return len(uses) < sum(value.users.values()) or any(use.is_expressed for use in uses)


def _anchors(nodes: Iterable[Anchor | Constraint]) -> list[Anchor]:
    """A constraint's neighbours are all anchors."""
    return cast(list[Anchor], list(nodes))


Picks = dict[Site, Kernel]
