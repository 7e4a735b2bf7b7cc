"""Which options and pairs of a space need a variable of their own, and which one each has."""

from collections.abc import Iterator

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from quantsat.solver.assignment.integers import CONSTANT, IntegerRow, integer_row
from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import Space


def new_variable(proto: sat.CpModelProto, most: int) -> int:
    proto.variables.add().domain.extend([0, most])
    return len(proto.variables) - 1


class Variables:
    """One for each option of an open choice, and each pair of a link between open choices."""

    def __init__(self, proto: sat.CpModelProto, space: Space, objective: Row) -> None:
        self._space = space
        layout, alive = self._space.layout, self._space.alive
        self._open = layout.counts(alive)[: layout.choices] > 1
        links = self._open[layout.first] & self._open[layout.second]
        self._links = links & self._space.binding_links(objective)
        own = np.concatenate([self._open, self._links])
        self._entries = np.flatnonzero(alive & own[layout.factor_of])
        self._factors = layout.factor_of[self._entries]
        self._variable = np.full(layout.entries, CONSTANT)
        self._variable[self._entries] = [new_variable(proto, 1) for _ in self._entries]

        # Where one end of a link is settled, a pair is picked exactly when its other option is.
        borrowed = ~links[layout.factor_of[layout.options :] - layout.choices]
        self._variable[layout.options :][borrowed] = np.maximum(
            self._variable[layout.first_option[borrowed]],
            self._variable[layout.second_option[borrowed]],
        )
        forbidden = (layout.spanned_by(alive[: layout.options]) & ~alive)[layout.options :]
        self.excluded: list[int] = self._variable[layout.options :][borrowed & forbidden].tolist()
        """The options that a forbidden pair with a settled choice rules out."""

    def __len__(self) -> int:
        return len(self._entries)

    def options_by_choice(self) -> Iterator[list[int]]:
        return (list(self._of(choice)) for choice in np.flatnonzero(self._open).tolist())

    def pairs_by_option(self) -> Iterator[tuple[int, list[int]]]:
        """For each link, each option at either end of it, with the link's pairs that have it."""
        layout = self._space.layout
        for link in np.flatnonzero(self._links).tolist():
            pairs = self._of(layout.choices + link)
            at = self._entries[pairs.start : pairs.stop] - layout.options
            ends = (layout.first, layout.first_option), (layout.second, layout.second_option)
            for choices, options in ends:
                grouped: dict[int, list[int]] = {option: [] for option in self._of(choices[link])}
                for pair, option in zip(pairs, self._variable[options[at]].tolist(), strict=True):
                    grouped[option].append(pair)
                yield from grouped.items()

    def sum_of(self, row: Row) -> IntegerRow:
        live = np.flatnonzero(self._space.alive[row.entries] & (row.values != 0))
        return integer_row(row, live, self._variable[row.entries[live]], self._factors)

    def picked(self, solution: list[int]) -> Indices:
        layout = self._space.layout
        true = np.array([*solution, 1], dtype=np.bool_)[self._variable[: layout.options]]
        options = np.flatnonzero(true & self._space.alive[: layout.options])
        return layout.entries_of(options - layout.starts[: layout.choices])

    def _of(self, factor: int) -> range:
        return range(*np.searchsorted(self._factors, [factor, factor + 1]))
