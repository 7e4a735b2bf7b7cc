"""SQNR: how far a model's outputs are from the float model's, beside how much those vary."""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.bounds import NO_OVERFIT, Loss, Overfit, Tally
from quantsat.solver.metrics.detections import Detections, Selected
from quantsat.solver.metrics.metric import Scale
from quantsat.solver.metrics.outputs import ByOutput, is_float, real_positions, sample_count
from quantsat.solver.metrics.spread import Spread
from quantsat.solver.metrics.views import View, views_of
from quantsat.solver.samples.feeds import Feed

MAX_SQNR_DB = 200.0

# An output mostly passes an input through if the weights account for less of its power than this.
_PASSED_THROUGH = 1 / 4

Errors = list[Tally]
"""For each measure, each sample's summed squared error over the power, and number of elements."""


def noise_of(sqnr_db: float) -> float:
    return float(10 ** (-sqnr_db / 10))


def decibels(noise: float) -> float:
    return min(-10 * math.log10(noise), MAX_SQNR_DB) if noise > 0 else MAX_SQNR_DB


SQNR = Scale("sqnr_db", "min_sqnr", 1, decibels, noise_of, decimals=2)


@dataclass(frozen=True)
class Measure:
    """One view of an output, and the power that its errors are held against."""

    view: View
    power: float = 1
    is_correction: bool = False
    """Whether that is the power of what the model adds to an input that it passes through."""

    @property
    def label(self) -> str | None:
        correction = "the part that the weights add" if self.is_correction else None
        return ", ".join(filter(None, [self.view.label, correction])) or None


@dataclass(frozen=True)
class Finding:
    """The noise of one part of an output. With no label, that is the whole."""

    output: str
    label: str | None
    noise: Loss
    """The power of the error over that of the signal."""


@dataclass(frozen=True)
class Scoring:
    """How one model's outputs are compared with the float model's."""

    measures: list[Measure]
    detections: Detections | None = None

    @classmethod
    def of(
        cls,
        first: Sequence[tuple[Feed, ByOutput]],
        batches: Iterable[tuple[Feed, ByOutput]],
        selected: Selected | None = None,
        weightless: Sequence[ByOutput] = (),
        ignored: Container[str] = (),
    ) -> Self:
        """The `first` few batches show what the outputs are, and all `batches` their power.

        `weightless` has the outputs on the first batches with every weight at zero.
        """
        detections = Detections.among(selected, first) if selected and selected.ordered else None
        plain = detections.as_rows if detections else dict
        seen = [(feed, plain(outputs)) for feed, outputs in first]
        views = [
            view
            for name in dict.fromkeys(name for _, outputs in seen for name in outputs)
            if name.partition("[")[0] not in ignored and name not in ignored
            for view in views_of(
                name,
                [(feed, outputs[name]) for feed, outputs in seen if name in outputs],
                has_rows=detections is not None and name in detections.axes,
            )
        ]
        powers = _powers(views, ((feed, plain(outputs), {}) for feed, outputs in batches))
        measures = [Measure(view, power or 1) for view, power in zip(views, powers, strict=True)]
        if weightless:
            measures = _beyond_inputs(measures, seen, weightless)
        return cls(measures, detections)

    @property
    def has_floats(self) -> bool:
        return any(measure.view.is_float for measure in self.measures)

    def errors(self, expected: ByOutput, actual: ByOutput, feed: Feed) -> Errors:
        missed: Errors = []
        if detections := self.detections:
            tables = detections.as_rows(expected), detections.as_rows(actual)
            expected, actual, *missed = detections.matched(*tables)
        errors: Errors = []
        for name, measures in groupby(self.measures, lambda measure: measure.view.output):
            ours = np.atleast_1d(expected.get(name, np.zeros(0)))
            squares = _squared_errors(ours, actual.get(name))
            is_listed = detections is not None and name in detections.axes
            samples = 1 if is_listed else sample_count(ours, feed)
            errors += (_by_sample(each, ours, squares, feed, samples) for each in measures)
        return errors + missed

    def findings(
        self,
        held_out: Sequence[Errors],
        fitted: Sequence[Errors] = (),
        overfit: Overfit = NO_OVERFIT,
    ) -> list[Finding]:
        """From the `errors` of some batches."""

        def mean(index: int, *, is_float: bool) -> Loss:
            first, second = ([each[index] for each in runs] for runs in (held_out, fitted))
            pool = overfit.pool(first, second, 1 if is_float else 0.5)
            # With no decision wrong, few samples must not make even the float model look noisy.
            return pool.mean(event=None if is_float or not pool.tally[0].any() else 1)

        found = []
        for index, measure in enumerate(self.measures):
            noise = mean(index, is_float=measure.view.is_float)
            # Where no float vouches for the noise, the share itself must be small: 20 dB is 1%.
            if self.has_floats and not measure.view.is_float:
                noise = noise.mapped(_of_decisions)
            found.append(Finding(measure.view.output, measure.label, noise))
        if self.detections:
            noise = mean(-1, is_float=False).mapped(_of_decisions)
            found.append(Finding(next(iter(self.detections.axes)), "the rows found", noise))
        return found

    def overfit(self, held_out: Sequence[Errors], fitted: Sequence[Errors]) -> Overfit:
        """As the first float output shows it."""
        index = next((i for i, each in enumerate(self.measures) if each.view.is_float), None)
        if index is None or not fitted:
            return NO_OVERFIT
        tallies = (np.concatenate([e[index] for e in each], 1) for each in (held_out, fitted))
        return Overfit.of(*(summed / np.maximum(counts, 1) for summed, counts in tallies))


def _of_decisions(share: float) -> float:
    """The share that differ grows with the error's amplitude, so its square adds up over tensors
    as other noise does. 20 dB is 5%."""
    return (2 * share) ** 2


def worst_by_output(findings: Iterable[Finding]) -> list[Finding]:
    worst: dict[str, Finding] = {}
    for each in findings:
        other = worst.setdefault(each.output, each)
        worst[each.output] = max(other, each, key=lambda finding: finding.noise.measured)
    return list(worst.values())


def _powers(
    views: Sequence[View], batches: Iterable[tuple[Feed, ByOutput, ByOutput]]
) -> list[float]:
    """Each view's power. A batch has its outputs, and what to take off those first."""
    spreads = [Spread() for _ in views]
    for feed, outputs, offsets in batches:
        for view, spread in zip(views, spreads, strict=True):
            if not view.is_float or (array := outputs.get(view.output)) is None:
                continue
            offset = offsets.get(view.output)
            signal = array - offset if offset is not None and offset.shape == array.shape else array
            signal = view.of(np.where(view.shows(array), signal, 0))
            if (real := real_positions(array, feed)) is not None:
                spread.add(signal[real])
            else:
                count = sample_count(array, feed)
                spread.add(signal.reshape(count, signal.size // count))
    return [float(spread.power()) for spread in spreads]


def _beyond_inputs(
    measures: Sequence[Measure],
    seen: Sequence[tuple[Feed, ByOutput]],
    weightless: Sequence[ByOutput],
) -> list[Measure]:
    """What a model gives with no weights at all is no credit to them."""
    views = [measure.view for measure in measures]
    whole = _powers(views, ((feed, outputs, {}) for feed, outputs in seen))
    added = _powers(views, ((*pair, each) for pair, each in zip(seen, weightless, strict=True)))
    return [
        replace(measure, power=measure.power * part / power, is_correction=True)
        if 0 < part < _PASSED_THROUGH * power
        else measure
        for measure, power, part in zip(measures, whole, added, strict=True)
    ]


def _squared_errors(expected: Array, actual: Array | None) -> Array:
    """For elements that are not floats, 1 where they differ."""
    with np.errstate(invalid="ignore", over="ignore"):
        if actual is None or (actual := np.atleast_1d(actual)).shape != expected.shape:
            # As when a voice's sounds get other durations: nothing is right.
            if not is_float(expected):
                return np.ones(expected.shape)
            return np.asarray(np.square(np.nan_to_num(expected), dtype=np.float64) + 1)
        if not is_float(expected):
            return np.asarray(actual != expected, np.float64)
        errors: Array = np.square(np.subtract(actual, expected, dtype=np.float64))
    errors[(actual == expected) | np.isnan(expected)] = 0
    return errors


def _by_sample(
    measure: Measure, expected: Array, squares: Array, feed: Feed, samples: int
) -> Tally:
    view, counted = measure.view, np.ones(expected.shape, bool)
    if (real := real_positions(expected, feed)) is not None:
        counted &= real[:, :, None]
    summed = counted & view.shows(expected) if view.ceiling else counted
    parts = map(view.of, (squares, summed, counted))
    errors, shown, elements = (each.reshape(samples, each.size // samples) for each in parts)
    return np.stack([errors.sum(1, where=shown) / measure.power, elements.sum(1)])
