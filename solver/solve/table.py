"""A priced constraint graph as a table of choices and the links between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from quantsat.ir.core import Value
from quantsat.solver.assignment import Held
from quantsat.solver.graph.model import Anchor, Picks, Site
from quantsat.solver.price.costs import FREE, SHUNNED, Costs, Pricer
from quantsat.solver.price.memory import Lifetimes
from quantsat.solver.solve.groups import Alike, alike_anchors
from quantsat.solver.targets import FLOAT

FIXED = "fixed"
"""The choice, with the one option FLOAT, that stands for all the ops that have no rule."""

_ABSENT, _NATIVE, _COPIED = "absent", "native", "copied"

Pairs = dict[tuple[str, str], Costs | None]
"""What picking two options together adds. None forbids the pair."""


class _End(NamedTuple):
    """One end of a value: who decides its format, and the format under each option."""

    choice: str
    formats: dict[str, str]
    anchor: Anchor


class ChoiceTable:
    """Each group of sites is one choice, of the kernel that they all take.

    A conversion is a link between a producer and a user, unless several users could share it: then
    whether it exists is a choice too, so that it is paid for once. With `lifetimes`, activation
    memory is accounted for as well, and every conversion is a choice.
    """

    def __init__(
        self, pricer: Pricer, groups: Iterable[Sequence[Site]], lifetimes: Lifetimes | None = None
    ) -> None:
        self._pricer, self._graph, self._lifetimes = pricer, pricer.graph, lifetimes
        self.choices: dict[str, dict[str, Costs]] = {FIXED: {FLOAT: pricer.fixed}}
        self.choice_of: dict[Site, str] = {}
        self.links: dict[tuple[str, str], Pairs] = {}
        self._copies: dict[tuple[Value, str], str] = {}
        for sites in groups:
            self.choice_of |= dict.fromkeys(sites, self._new_choice(self._options(sites)))
        for source in self._graph.sources.values():
            if source.site and source.site.is_constant:
                self._link_constant(source.site)
            else:
                self._link_activation(source)
        for alike in alike_anchors(self._graph):
            self._link_alike(alike)
        self.held = list(self._held(lifetimes)) if lifetimes else []
        """The memory of each activation, and of each copy of one."""

    def picks(self, options: dict[str, str]) -> Picks:
        """The kernel of each site, given the option of each choice."""
        return {
            site: kernel
            for site in self._graph.sites
            for kernel in site.kernels
            if kernel.name == options[self.choice_of[site]]
        }

    def _options(self, sites: Sequence[Site]) -> dict[str, Costs]:
        parts: dict[str, list[Costs]] = defaultdict(list)
        for site in sites:
            for kernel in site.kernels:
                parts[kernel.name].append(self._pricer.kernel(site, kernel))
        return {name: Costs.total(each) for name, each in parts.items()}

    def _link_constant(self, site: Site) -> None:
        first = self.choice_of[site]
        for use in self._graph.uses(site.op.result):
            assert use.site is not None
            second = self.choice_of[use.site]
            pairs = {
                (stored.name, kernel.name): self._pricer.feeding(stored.name, use, kernel)
                for stored in site.kernels
                for kernel in use.site.kernels
                if first != second or stored.name == kernel.name
            }
            self._link(first, second, pairs)

    def _link_activation(self, source: Anchor) -> None:
        producer = self._end(source)
        users = [self._end(use) for use in self._graph.uses(source.value)]
        if self._graph.has_float_user(source.value):
            users.append(_End(FIXED, {FLOAT: FLOAT}, source))
        takers: dict[str, list[_End]] = {}
        for user in users:
            if user.choice != producer.choice or user.formats != producer.formats:
                for format in dict.fromkeys(user.formats.values()):
                    takers.setdefault(format, []).append(user)
        for format, ends in takers.items():
            if set(producer.formats.values()) == {format}:
                continue
            if len(ends) > 1 or self._lifetimes:
                self._share_conversion(producer, format, ends)
            else:
                self._link_conversion(producer, format, ends[0])

    def _link_conversion(self, producer: _End, format: str, user: _End) -> None:
        pairs: Pairs = {}
        for first, computed in producer.formats.items():
            costs = self._pricer.conversion(user.anchor, computed, format)
            for second, taken in user.formats.items():
                if taken == format:
                    pairs[first, second] = costs
        self._link(producer.choice, user.choice, pairs)

    def _share_conversion(self, producer: _End, format: str, users: list[_End]) -> None:
        anchor = users[0].anchor
        choice = self._new_choice(dict.fromkeys([_ABSENT, _NATIVE, _COPIED], FREE))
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
                (name, option): None if alike.is_strict else SHUNNED
                for name in common
                for option, format in end.formats.items()
                if format != name and format in scaled
            }
            self._link(shared, end.choice, unlike)

    def _held(self, lifetimes: Lifetimes) -> Iterator[Held]:
        live_bytes = self._pricer.live_bytes
        for value, span in lifetimes.activations.items():
            producer = self._end(self._graph.sources.get(value) or Anchor("result", value))
            sizes = {option: live_bytes(value, made) for option, made in producer.formats.items()}
            yield Held(producer.choice, *span, sizes)
            for format, copy in lifetimes.copies(value).items():
                if choice := self._copies.get((value, format)):
                    yield Held(choice, *copy, {_COPIED: live_bytes(value, format)})

    def _end(self, anchor: Anchor) -> _End:
        choice = self.choice_of[anchor.site] if anchor.site else FIXED
        return _End(choice, anchor.formats_by_kernel, anchor)

    def _new_choice(self, options: dict[str, Costs]) -> str:
        name = str(len(self.choices))
        self.choices[name] = options
        return name

    def _link(self, first: str, second: str, pairs: Pairs) -> None:
        """Add to what the two choices already cost together."""
        if first == second:
            # A choice agrees with itself, so what is left is a cost or a ban of single options.
            second = FIXED
            pairs = {(a, FLOAT): costs for (a, b), costs in pairs.items() if a == b}
        for pair, costs in pairs.items():
            if costs != FREE:
                link = self.links.setdefault((first, second), {})
                link[pair] = _both(link[pair], costs) if pair in link else costs


def _both(first: Costs | None, second: Costs | None) -> Costs | None:
    return None if first is None or second is None else first.plus(second)
