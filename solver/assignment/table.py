"""Turns a problem's names into arrays, and refuses names that make no sense."""

from array import array
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain

import numpy as np

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.assignment.demands import Ban, Budget, Demand, Merge
from quantsat.solver.assignment.layout import Indices, Layout
from quantsat.solver.assignment.names import numbered, unknown
from quantsat.solver.assignment.problem import Link, Problem
from quantsat.solver.assignment.rows import Cost

MAX_COST_NAMES = 256
# Up to here, a tie's pairs are few for its options, and it is cheapest as links.
_MOST_TIED_PAIRS = 16 * 16


class Table:
    """A problem with numbers in place of names: its layout, costs, rules and demands."""

    def __init__(self, problem: Problem) -> None:
        self._choices = numbered("choice", (c.name for c in problem.choices), "choices")
        self._options = list(_numbered_options(problem))
        links = [self._ends(link, f"links.{index}") for index, link in enumerate(problem.links)]
        ties = [(f"ties.{index}", [group]) for index, group in enumerate(problem.ties)]
        ties += [(match.name, match.groups) for match in problem.matches]
        tied = [self._tie(name, groups) for name, groups in ties]
        self.layout = Layout(
            [len(options) for options in self._options],
            links + [ends for tie in tied for ends in self._linked_ends(tie)],
        )
        self._starts: list[int] = self.layout.starts.tolist()

        pairs = [pair for link in problem.links for pair in link.pairs]
        pair_entries = self._pair_entries(problem, links)
        self.allowed = np.ones(self.layout.entries, dtype=np.bool_)
        """The entries that no rule forbids."""
        self.allowed[pair_entries[np.array([pair.forbidden for pair in pairs], np.bool_)]] = False
        listed = [option.costs for choice in problem.choices for option in choice.options]
        listed += [pair.costs for pair in pairs]
        self.costs = self._costs(np.append(np.arange(self.layout.options), pair_entries), listed)
        self.budgets = list(self._budgets(problem))
        self.demands: list[Demand] = [
            *self.budgets,
            *(self._only(f"pins.{c}", {c: [option]}) for c, option in problem.pins.items()),
            *(self._only(each.name, each.allowed) for each in problem.restrictions),
            *self._ties(tied, first_factor=len(self._options) + len(links)),
        ]
        names = [demand.name for demand in self.demands]
        if any(peak.name == problem.minimize for peak in problem.peaks):
            raise InputError(
                f"{problem.minimize!r} is a peak, which can only be limited", "minimize"
            )
        numbered("demand", names, "demands")

    @cached_property
    def labels(self) -> Indices:
        """A number for each option, which is the same for options of one name."""
        numbers: dict[str, int] = {}
        names = chain.from_iterable(self._options)
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)

    def cost(self, name: str, location: str) -> Cost:
        if name not in self.costs:
            raise unknown("cost", name, self.costs, location)
        return self.costs[name]

    def _choice(self, name: str, location: str) -> int:
        if name not in self._choices:
            raise unknown("choice", name, self._choices, location)
        return self._choices[name]

    def _option(self, choice: str, name: str, location: str) -> int:
        options = self._options[self._choice(choice, location)]
        if name not in options:
            raise unknown(f"option of {choice!r}", name, options, location)
        return options[name]

    def _ends(self, link: Link, location: str) -> tuple[int, int]:
        if link.first == link.second:
            raise InputError(f"the choice {link.first!r} is linked to itself", location)
        return self._choice(link.first, location), self._choice(link.second, location)

    def _tie(self, name: str, groups: list[list[str]]) -> Merge:
        members = [[self._choice(each, name) for each in dict.fromkeys(group)] for group in groups]
        return Merge(name, [group for group in members if len(group) > 1])

    def _linked_ends(self, tie: Merge) -> list[tuple[int, int]]:
        """A link from each group's first choice to each of the others, unless any is too large."""
        ends = [(group[0], other) for group in tie.groups for other in group[1:]]
        sizes = (len(self._options[first]) * len(self._options[second]) for first, second in ends)
        return ends if max(sizes, default=0) <= _MOST_TIED_PAIRS else []

    def _pair_entries(self, problem: Problem, links: list[tuple[int, int]]) -> Indices:
        """The entry of each pair that the problem lists."""
        entries = array("q")
        for index, (link, (first, second)) in enumerate(zip(problem.links, links, strict=True)):
            rows, columns = self._options[first], self._options[second]
            start, width = self._starts[len(self._options) + index], len(columns)
            try:
                own = [start + rows[p.first] * width + columns[p.second] for p in link.pairs]
            except KeyError:
                own = []
            if len(set(own)) < len(link.pairs):
                self._refuse_pairs(link, f"links.{index}")
            entries.extend(own)
        return np.array(entries, dtype=np.intp)

    def _costs(self, entries: Indices, listed: list[dict[str, float]]) -> dict[str, Cost]:
        """Turn the costs of each entry into the entries of each cost."""
        names = dict.fromkeys(chain.from_iterable(listed))
        if len(names) > MAX_COST_NAMES:
            raise LimitError(f"there are {len(names):,} cost names; the limit is {MAX_COST_NAMES}")
        numbers = {name: number for number, name in enumerate(names)}
        cost_of = np.fromiter(map(numbers.get, chain.from_iterable(listed)), np.int16)
        values = np.fromiter(chain.from_iterable(map(dict.values, listed)), np.float64)
        entries = np.repeat(entries, np.fromiter(map(len, listed), np.intp))
        masks = ((name, cost_of == number) for name, number in numbers.items())
        return {name: Cost(self.layout, entries[own], values[own]) for name, own in masks}

    def _refuse_pairs(self, link: Link, location: str) -> None:
        for index, pair in enumerate(link.pairs):
            self._option(link.first, pair.first, f"{location}.pairs.{index}")
            self._option(link.second, pair.second, f"{location}.pairs.{index}")
        numbered("pair", (f"{pair.first}, {pair.second}" for pair in link.pairs), location)

    def _budgets(self, problem: Problem) -> Iterator[Budget]:
        for name, limit in problem.budgets.items():
            cost = self.cost(name, f"budgets.{name}")
            yield Budget(name, limit, cost, [cost.row()]).limited_to(cost.limit(limit))
        for index, peak in enumerate(problem.peaks):
            location = f"peaks.{index}"
            cost = self.cost(peak.cost, location)
            groups = [
                [self._choice(name, location) for name in numbered("choice", group, location)]
                for group in peak.groups or [[]]
            ]
            rows = [cost.row(np.array(sorted(group), dtype=np.intp)) for group in groups]
            yield Budget(peak.name, peak.limit, cost, rows).limited_to(cost.limit(peak.limit))

    def _only(self, name: str, allowed: Mapping[str, list[str]]) -> Ban:
        banned: list[int] = []
        for choice_name, options in allowed.items():
            choice = self._choice(choice_name, name)
            kept = {self._option(choice_name, option, name) for option in options}
            others = (at for at in range(len(self._options[choice])) if at not in kept)
            banned += (self._starts[choice] + at for at in others)
        return Ban(name, banned)

    def _ties(self, tied: list[Merge], first_factor: int) -> Iterator[Ban | Merge]:
        starts = iter(self._starts[first_factor:])
        for tie in tied:
            banned: list[int] = []
            for first, second in (ends := self._linked_ends(tie)):
                differ = (a != b for a in self._options[first] for b in self._options[second])
                banned += (entry for entry, bad in enumerate(differ, next(starts)) if bad)
            yield Ban(tie.name, banned) if ends or not tie.groups else tie


def _numbered_options(problem: Problem) -> Iterator[dict[str, int]]:
    """The position of each option by its name. Choices with the same names share one dict."""
    known: dict[tuple[str, ...], dict[str, int]] = {}
    for index, choice in enumerate(problem.choices):
        if (names := tuple([option.name for option in choice.options])) not in known:
            known[names] = numbered("option", names, f"choices.{index}")
        yield known[names]
