"""A priced constraint graph as a table of choices and the links between them."""

from collections.abc import Iterator
from typing import NamedTuple

from quantsat.ir.core import Value
from quantsat.solver.graph.model import Alike, Anchor, Site
from quantsat.solver.price.costs import FREE, Costs, Pricer
from quantsat.solver.price.memory import Span, live_together
from quantsat.solver.targets import FLOAT

FIXED = "fixed"
"""The choice, with one option, that stands for all the ops that have no rule."""

_ABSENT, _NATIVE, _COPIED = "absent", "native", "copied"
# As much as any other conversion that the target shuns.
_UNLIKE = Costs(forced=4)

Pairs = dict[tuple[str, str], Costs | None]
"""What picking two options together adds. None forbids the pair."""


class _End(NamedTuple):
    """One end of a value: who decides its format, and the format under each option."""

    choice: str
    formats: dict[str, str]
    anchor: Anchor


class Table:
    """Each site is a choice. A conversion is a link between a producer and a user, unless several
    users could share it: then whether it exists is a choice too, so that it is paid for once.

    With `spans`, activation memory is accounted for as well, which takes more choices.
    """

    def __init__(self, pricer: Pricer, spans: list[Span] | None = None) -> None:
        self._pricer, self._graph = pricer, pricer.graph
        self.names = {site: str(position) for position, site in enumerate(self._graph.sites)}
        self.choices: dict[str, dict[str, Costs]] = {FIXED: {FLOAT: pricer.fixed}}
        self.links: list[tuple[str, str, Pairs]] = []
        self._copies: dict[tuple[Value, str], str] = {}
        self._counts_memory = spans is not None
        for site, name in self.names.items():
            self.choices[name] = {each.name: pricer.kernel(site, each) for each in site.kernels}
        for source in self._graph.sources.values():
            if source.site and source.site.is_constant:
                self._link_constant(source.site)
            else:
                self._link_activation(source)
        for alike in self._graph.alike:
            if len(alike.anchors) > 1:
                self._link_alike(alike)
        held = [(span, choice) for span in spans or [] if (choice := self._holder(span))]
        self.live_groups = list(live_together(held))

    def _link_constant(self, site: Site) -> None:
        for use in self._graph.uses[site.op.result]:
            assert use.site is not None
            pairs = {
                (stored.name, kernel.name): self._pricer.feeding(stored.name, use, kernel)
                for stored in site.kernels
                for kernel in use.site.kernels
            }
            self._link(self.names[site], self.names[use.site], pairs)

    def _link_activation(self, source: Anchor) -> None:
        producer = self._end(source)
        users = [self._end(use) for use in self._graph.uses[source.value]]
        if self._graph.has_float_user(source.value):
            users.append(_End(FIXED, {FLOAT: FLOAT}, source))
        takers: dict[str, list[_End]] = {}
        for user in users:
            for format in dict.fromkeys(user.formats.values()):
                takers.setdefault(format, []).append(user)
        direct: dict[str, Pairs] = {}
        for format, ends in takers.items():
            if set(producer.formats.values()) == {format}:
                continue
            if len(ends) > 1 or self._counts_memory:
                self._share_conversion(producer, format, ends)
            else:
                direct.setdefault(ends[0].choice, {}).update(self._pairs(producer, format, ends[0]))
        for choice, pairs in direct.items():
            self._link(producer.choice, choice, pairs)

    def _link_alike(self, alike: Alike) -> None:
        """One more choice stands for the format that the anchors share."""
        ends = [self._end(anchor) for anchor in alike.anchors]
        formats = self._graph.target.formats
        scaled = {name for name, format in formats.items() if not format.is_derived}
        offers = [offer for end in ends if (offer := scaled.intersection(end.formats.values()))]
        common = [name for name in formats if all(name in offer for offer in offers)]
        if len(offers) < 2 or not common or all(len(offer) == 1 for offer in offers):
            return
        shared = self._new_choice(dict.fromkeys(common, FREE))
        for end in ends:
            unlike: Pairs = {
                (name, option): None if alike.is_strict else _UNLIKE
                for name in common
                for option, format in end.formats.items()
                if format != name and format in scaled
            }
            self._link(shared, end.choice, unlike)

    def _pairs(
        self, producer: _End, format: str, user: _End
    ) -> Iterator[tuple[tuple[str, str], Costs]]:
        for first, computed in producer.formats.items():
            costs = self._pricer.conversion(user.anchor, computed, format)
            for second, taken in user.formats.items():
                if taken == format:
                    yield (first, second), costs

    def _share_conversion(self, producer: _End, format: str, users: list[_End]) -> None:
        anchor = users[0].anchor
        copied = Costs(memory=self._pricer.live_bytes(anchor.value, format))
        choice = self._new_choice({_ABSENT: FREE, _NATIVE: FREE, _COPIED: copied})
        self._copies[anchor.value, format] = choice
        pairs: Pairs = {}
        for option, computed in producer.formats.items():
            if computed == format:
                pairs[option, _ABSENT] = pairs[option, _COPIED] = None
            else:
                pairs[option, _NATIVE] = None
                pairs[option, _COPIED] = self._pricer.conversion(anchor, computed, format)
        self._link(producer.choice, choice, pairs)
        for user in users:
            needs = (option for option, taken in user.formats.items() if taken == format)
            self._link(choice, user.choice, {(_ABSENT, option): None for option in needs})

    def _holder(self, span: Span) -> str | None:
        """The choice whose memory cost is that of the span."""
        if span.copy is not None:
            return self._copies.get((span.value, span.copy))
        producer = self._end(self._graph.sources.get(span.value) or Anchor("result", span.value))
        formats = dict.fromkeys(producer.formats.values())
        choice = self._new_choice(
            {name: Costs(memory=self._pricer.live_bytes(span.value, name)) for name in formats}
        )
        unlike: Pairs = {
            (option, name): None
            for option, computed in producer.formats.items()
            for name in formats
            if name != computed
        }
        self._link(producer.choice, choice, unlike)
        return choice

    def _end(self, anchor: Anchor) -> _End:
        if anchor.site is None:
            return _End(FIXED, {FLOAT: FLOAT}, anchor)
        formats = {kernel.name: anchor.format_in(kernel) for kernel in anchor.site.kernels}
        return _End(self.names[anchor.site], formats, anchor)

    def _new_choice(self, options: dict[str, Costs]) -> str:
        name = f"copy{len(self.choices)}"
        self.choices[name] = options
        return name

    def _link(self, first: str, second: str, pairs: Pairs) -> None:
        if costly := {pair: costs for pair, costs in pairs.items() if costs != FREE}:
            self.links.append((first, second, costly))
