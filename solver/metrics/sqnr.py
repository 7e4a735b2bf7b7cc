"""SQNR: how far a model's outputs are from the float model's, beside how much those vary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.detections import Detections, Selected
from quantsat.solver.metrics.outputs import ByOutput, is_float, real_positions, sample_count
from quantsat.solver.metrics.spread import Spread
from quantsat.solver.metrics.views import View, views_of
from quantsat.solver.samples.feeds import Feed

BROKEN = 1e6
"""The noise of a model that gives NaN where the float model does not."""

# A fidelity budget must hold on unseen samples, so the measured noise gets a margin. Part of it is
# for chance, in standard errors of the mean. The rest is for a different mix of samples: if a few
# carry most of the noise, as those near a classifier's decision boundary do, a mix with more of
# them can have ten times as much.
_STANDARD_ERRORS = 2.0
_MARGIN_PER_SQUARED_VARIANCE = 0.15
_LEAST_MARGIN, _MOST_MARGIN = 0.15, 9.0

# An output mostly passes an input through if the weights account for less of its power than this.
_PASSED_THROUGH = 1 / 4

Errors = list[Array]
"""For each measure, each sample's summed squared error and number of elements: [2, samples]."""


@dataclass(frozen=True)
class Noise:
    """An error over its signal."""

    measured: float
    chance: float = 0
    """The share by which it may be larger on other samples of the same mix."""
    variance: float = 0
    """How unevenly the samples share it: the variance of their errors over the mean's square."""

    @property
    def upper_bound(self) -> float:
        """What it may be on other samples of the same kind."""
        margin = _LEAST_MARGIN + self.chance + _MARGIN_PER_SQUARED_VARIANCE * self.variance**2
        return self.measured * (1 + min(margin, _MOST_MARGIN))

    @classmethod
    def of(cls, errors: Array, signal_power: float) -> "Noise":
        summed, counts = errors
        if not summed.any():
            return cls(0)
        measured = float(summed.sum() / counts.sum() / signal_power)
        if not measured < BROKEN:
            return cls(BROKEN)
        deviations = summed / summed.mean() - counts / counts.mean()
        variance = float(deviations.var(ddof=1)) if len(summed) > 1 else 0.25
        return cls(measured, _STANDARD_ERRORS * (variance / len(summed)) ** 0.5, variance)

    def of_decisions(self) -> "Noise":
        """From the share of decisions that differ, which grows with the error's amplitude.

        Its square adds up over tensors as other noise does. 20 dB is 5%.
        """
        return Noise((2 * self.measured) ** 2, (1 + self.chance) ** 2 - 1)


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
    noise: Noise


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
            errors += (_by_sample(each.view, ours, squares, feed, samples) for each in measures)
        return errors + missed

    def findings(self, errors: Sequence[Errors]) -> list[Finding]:
        """From the `errors` of some batches."""
        joined = [np.concatenate(batches, axis=1) for batches in zip(*errors, strict=True)]
        found = []
        for measure, each in zip(self.measures, joined, strict=False):
            noise = Noise.of(each, measure.power)
            # Where no float vouches for the noise, the share itself must be small: 20 dB is 1%.
            if self.has_floats and not measure.view.is_float:
                noise = noise.of_decisions()
            found.append(Finding(measure.view.output, measure.label, noise))
        if self.detections:
            noise = Noise.of(joined[-1], 1).of_decisions()
            found.append(Finding(next(iter(self.detections.axes)), "the rows found", noise))
        return found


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


def _by_sample(view: View, expected: Array, squares: Array, feed: Feed, samples: int) -> Array:
    counted = np.ones(expected.shape, bool)
    if (real := real_positions(expected, feed)) is not None:
        counted &= real[:, :, None]
    summed = counted & view.shows(expected) if view.ceiling else counted
    parts = map(view.of, (squares, summed, counted))
    errors, shown, elements = (each.reshape(samples, each.size // samples) for each in parts)
    return np.stack([errors.sum(1, where=shown), elements.sum(1)])
