"""Turns a problem's names into arrays, and refuses names that make no sense."""

from collections.abc import Iterator, Mapping

import numpy as np

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.demands import Ban, Budget, Demand, Merge
from quantsat.solver.assignment.layout import Indices, Layout
from quantsat.solver.assignment.menus import Menus
from quantsat.solver.assignment.names import numbered, unknown
from quantsat.solver.assignment.problem import PeakOverTime, Problem
from quantsat.solver.assignment.rows import Cost
from quantsat.solver.assignment.timeline import Timeline
from quantsat.solver.assignment.units import Units

MAX_COST_NAMES = 256
# Up to here, a tie's pairs are few for its options, and it is cheapest as links.
_MOST_TIED_PAIRS = 16 * 16


class Table:
    """A problem with numbers in place of names: its layout, costs, rules and demands."""

    def __init__(self, written: Columns) -> None:
        problem = written.demands
        self._choices = numbered("choice", written.choices, "choices")
        menus = Menus(written)
        self._options = menus.by_choice
        self.labels: Indices = written.options.astype(np.intp)
        """A number for each option, which is the same for options of one name."""
        links = [self._ends(ends, index) for index, ends in enumerate(written.ends)]
        ties = [(f"ties.{index}", [group]) for index, group in enumerate(problem.ties)]
        ties += [(match.name, match.groups) for match in problem.matches]
        tied = [self._tie(name, groups) for name, groups in ties]
        self.layout = Layout(
            [len(options) for options in self._options],
            links + [ends for tie in tied for ends in self._linked_ends(tie)],
        )
        self._starts: list[int] = self.layout.starts.tolist()

        pair_entries = self._pair_entries(written, menus)
        self.allowed = np.ones(self.layout.entries, dtype=np.bool_)
        """The entries that no rule forbids."""
        self.allowed[pair_entries[written.forbidden]] = False
        self.costs = self._costs(written, np.append(np.arange(self.layout.options), pair_entries))
        self.budgets = [*self._budgets(problem), *map(self._over_time, written.peaks_over_time)]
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
        minimize = problem.minimize
        self.objective = None if minimize is None else self._cost(minimize, "minimize")

    def _cost(self, name: str, location: str) -> Cost:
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

    def _ends(self, ends: tuple[str, str], index: int) -> tuple[int, int]:
        (first, second), location = ends, f"links.{index}"
        if first == second:
            raise InputError(f"the choice {first!r} is linked to itself", location)
        return self._choice(first, location), self._choice(second, location)

    def _tie(self, name: str, groups: list[list[str]]) -> Merge:
        members = [[self._choice(each, name) for each in dict.fromkeys(group)] for group in groups]
        return Merge(name, [group for group in members if len(group) > 1])

    def _linked_ends(self, tie: Merge) -> list[tuple[int, int]]:
        """A link from each group's first choice to each of the others, unless any is too large."""
        ends = [(group[0], other) for group in tie.groups for other in group[1:]]
        sizes = (len(self._options[first]) * len(self._options[second]) for first, second in ends)
        return ends if max(sizes, default=0) <= _MOST_TIED_PAIRS else []

    def _pair_entries(self, written: Columns, menus: Menus) -> Indices:
        """The entry of each pair that the problem lists."""
        layout = self.layout
        links = np.repeat(np.arange(len(written.ends)), written.pair_counts)
        rows = menus.positions(layout.first[links], written.firsts)
        columns = menus.positions(layout.second[links], written.seconds)
        starts, widths = layout.starts[layout.choices :], layout.lengths[layout.second]
        entries: Indices = starts[links] + rows * widths[links] + columns
        is_known = (rows >= 0) & (columns >= 0)
        repeated = np.flatnonzero(np.bincount(entries[is_known]) > 1)
        faulty = np.append(links[~is_known], layout.factor_of[repeated] - layout.choices)
        if len(faulty):
            self._refuse_pairs(written, faulty.min(), np.flatnonzero(links == faulty.min()))
        return entries

    def _costs(self, written: Columns, entries: Indices) -> dict[str, Cost]:
        """Turn the costs of each entry into the entries of each cost."""
        names = written.cost_names
        if len(names) > MAX_COST_NAMES:
            raise LimitError(f"there are {len(names):,} cost names; the limit is {MAX_COST_NAMES}")
        entries = np.repeat(entries, written.cost_counts)
        masks = ((name, written.costs == number) for number, name in enumerate(names))
        return {name: Cost(self.layout, entries[own], written.amounts[own]) for name, own in masks}

    def _refuse_pairs(self, written: Columns, link: int, pairs: Indices) -> None:
        (first, second), location = written.ends[link], f"links.{link}"
        labels = written.labels
        names = [(labels[written.firsts[at]], labels[written.seconds[at]]) for at in pairs]
        for index, (row, column) in enumerate(names):
            self._option(first, row, f"{location}.pairs.{index}")
            self._option(second, column, f"{location}.pairs.{index}")
        numbered("pair", map(", ".join, names), location)

    def _budgets(self, problem: Problem) -> Iterator[Budget]:
        for name, limit in problem.budgets.items():
            cost = self._cost(name, f"budgets.{name}")
            yield Budget(name, limit, cost, cost.limit(limit), [cost.row()])
        for index, peak in enumerate(problem.peaks):
            location = f"peaks.{index}"
            cost = self._cost(peak.cost, location)
            groups = [
                [self._choice(name, location) for name in numbered("choice", group, location)]
                for group in peak.groups or [[]]
            ]
            rows = [cost.row(np.array(sorted(group), dtype=np.intp)) for group in groups]
            yield Budget(peak.name, peak.limit, cost, cost.limit(peak.limit), rows)

    def _over_time(self, peak: PeakOverTime) -> Budget:
        spans = [(self._choice(h.choice, peak.name), h.first, h.last) for h in peak.held]
        sizes = [
            held.sizes.get(option, 0)
            for held, (choice, _, _) in zip(peak.held, spans, strict=True)
            for option in self._options[choice]
        ]
        units = Units(amounts := np.array(sizes, np.float64))
        timeline = Timeline(self.layout, spans, units.of(amounts))
        return Budget(peak.name, peak.limit, units, units.limit(peak.limit), timeline)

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
