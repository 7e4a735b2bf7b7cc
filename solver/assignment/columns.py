"""A problem as it was written, with its options and pairs as columns of numbers.

As objects, a pair and its costs take some 400 bytes. Here they take about 25.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike, NDArray

from quantsat.solver.assignment.problem import Choice, Link, Problem, TimedProblem

T = TypeVar("T")

# So few objects are alive at once that they stay in the processor's cache.
_BATCH = 128


class Columns:
    """Names are numbered here, but not looked up: any of them may be unknown or repeated."""

    def __init__(self, problem: Problem, choices: Iterable[Choice], links: Iterable[Link]) -> None:
        """The `choices` and `links` stand in for the problem's own, and are read once."""
        self.demands = replace(problem, choices=[], links=[])
        self.peaks_over_time = problem.peaks_over_time if isinstance(problem, TimedProblem) else []
        self.choices: list[str] = []
        self.ends: list[tuple[str, str]] = []
        """The two choices of each link."""
        labels: dict[str, int] = defaultdict(count().__next__)
        option_counts, options, pair_counts, firsts, seconds = (_Column() for _ in range(5))
        forbidden, costs = _Column(np.bool_), _Costs()

        for some_choices in _batches(choices):
            self.choices += [choice.name for choice in some_choices]
            option_counts.extend([len(choice.options) for choice in some_choices])
            listed = [option for choice in some_choices for option in choice.options]
            options.extend([labels[option.name] for option in listed])
            costs.extend([option.costs for option in listed])
        # One string for each name, so that nothing of the links' own objects is kept.
        own = {name: name for name in self.choices}.setdefault
        for some_links in _batches(links):
            self.ends += [(own(k.first, k.first), own(k.second, k.second)) for k in some_links]
            pair_counts.extend([len(link.pairs) for link in some_links])
            pairs = [pair for link in some_links for pair in link.pairs]
            firsts.extend([labels[pair.first] for pair in pairs])
            seconds.extend([labels[pair.second] for pair in pairs])
            forbidden.extend([pair.forbidden for pair in pairs])
            costs.extend([pair.costs for pair in pairs])

        self.labels = list(labels)
        """The names of options. `options`, `firsts` and `seconds` hold positions in this list."""
        self.option_counts, self.options = option_counts.whole(), options.whole()
        self.pair_counts, self.forbidden = pair_counts.whole(), forbidden.whole()
        self.firsts, self.seconds = firsts.whole(), seconds.whole()
        self.cost_names = list(costs.numbers)
        self.cost_counts = costs.counts.whole()
        """How many costs each option lists, and then each pair."""
        self.costs, self.amounts = costs.names.whole(), costs.amounts.whole()
        """For each listed cost, its position in `cost_names`, and its amount."""

    @staticmethod
    def of(problem: "Problem | Columns") -> "Columns":
        if isinstance(problem, Columns):
            return problem
        return Columns(problem, problem.choices, problem.links)


class _Column:
    def __init__(self, dtype: DTypeLike = np.int32) -> None:
        self._dtype, self._data = np.dtype(dtype), bytearray()

    def extend(self, items: Iterable[float]) -> None:
        self._data += np.fromiter(items, self._dtype).data

    def whole(self) -> NDArray[Any]:
        return np.frombuffer(self._data, self._dtype)


class _Costs:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = defaultdict(count().__next__)
        self.counts, self.names, self.amounts = _Column(), _Column(), _Column(np.float64)

    def extend(self, listed: list[dict[str, float]]) -> None:
        self.counts.extend(map(len, listed))
        self.names.extend(map(self.numbers.__getitem__, chain.from_iterable(listed)))
        self.amounts.extend(chain.from_iterable(map(dict.values, listed)))


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _BATCH)):
        yield batch
