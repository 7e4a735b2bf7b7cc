"""SQNR: how far a model's outputs are from the float model's, beside how much those vary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from quantsat.ir.tensors import Array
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

ByOutput = dict[str, Array]


def real_positions(array: Array, feed: Feed) -> Array | None:
    """Which rows of a [batch, position, feature] array are no padding, if `attention_mask` says."""
    mask = feed.get("attention_mask")
    if mask is None or array.ndim != 3 or array.shape[:2] != mask.shape:
        return None
    # A mask that is added to the scores has the opposite sense: 0 is real, and padding far below.
    real: Array = mask == 0 if (mask < 0).any() else mask != 0
    return real if real.any() else None


def comparable(names: Sequence[str], outputs: Sequence[Any]) -> ByOutput:
    """The float outputs. A model that has none is judged by how often its integers agree."""
    arrays = {
        name: array
        for name, array in zip(names, outputs, strict=True)
        if isinstance(array, np.ndarray) and array.dtype.kind in "fiub"
    }
    floats = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
    return floats or arrays


def signal_powers(batches: Iterable[tuple[Feed, ByOutput]]) -> dict[str, float]:
    """For each output, the mean square of an element's distance from its mean across samples."""
    spreads: dict[str, _Spread] = {}
    for feed, outputs in batches:
        for name, array in outputs.items():
            real = real_positions(array, feed)
            rows = _by_sample(array, feed) if real is None else array[real]
            spreads.setdefault(name, _Spread()).add(rows)
    return {name: float(spread.power()) for name, spread in spreads.items()}


def output_errors(expected: ByOutput, actual: Mapping[str, Any], feed: Feed) -> ByOutput:
    return {name: _sample_errors(array, actual[name], feed) for name, array in expected.items()}


def _sample_errors(expected: Array, actual: Any, feed: Feed) -> Array:
    """For each sample, its summed squared error and its number of elements: shape [2, samples]."""
    expected, actual = np.atleast_1d(expected, actual)
    rows = _by_sample(expected, feed)
    counted = np.ones(expected.shape, bool)
    if (real := real_positions(expected, feed)) is not None:
        counted &= real[:, :, None]
    with np.errstate(invalid="ignore", over="ignore"):
        if np.shape(actual) != expected.shape:
            # As when another number of boxes passes a threshold: nothing is right.
            errors = np.square(np.nan_to_num(expected), dtype=np.float64) + 1
        elif expected.dtype.kind != "f":
            errors = (actual != expected).astype(np.float64)
        else:
            errors = np.square(np.subtract(actual, expected, dtype=np.float64))
            errors[(actual == expected) | np.isnan(expected)] = 0
    summed = errors.reshape(rows.shape).sum(1, where=counted.reshape(rows.shape))
    return np.stack([summed, counted.reshape(rows.shape).sum(1)])


@dataclass(frozen=True)
class Noise:
    """One output's error over its signal."""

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


def noises(errors: Sequence[ByOutput], signals: Mapping[str, float]) -> dict[str, Noise]:
    """Each output's noise, from the `output_errors` of some batches and the `signal_powers`."""
    return {
        name: Noise.of(np.concatenate([batch[name] for batch in errors], axis=1), signal)
        for name, signal in signals.items()
    }


def _by_sample(array: Array, feed: Feed) -> Array:
    sizes = {len(input) for input in feed.values() if input.ndim}
    samples = len(array) if array.ndim and sizes == {len(array)} else 1
    return array.reshape(samples, array.size // max(samples, 1))


class _Spread:
    """The variance of rows around their mean row, or around one number if their lengths differ."""

    def __init__(self) -> None:
        # For each length: the number of rows, their mean, and their squared distances from it.
        self._by_length: dict[int, tuple[int, Array, float]] = {}
        self._is_float = True

    def add(self, rows: Array) -> None:
        self._is_float = rows.dtype.kind == "f"
        if not rows.size:
            return
        # A masked logit is no signal, whether it is infinite or merely the lowest float.
        limit = np.finfo(rows.dtype).max / 2 if self._is_float else np.inf
        rows = np.where(np.abs(rows) < limit, rows, 0).astype(np.float64)
        own = rows.mean(0)
        count, mean, squares = self._by_length.get(rows.shape[1], (0, own, 0.0))
        total = count + len(rows)
        squares += (
            np.square(rows - own).sum() + np.square(own - mean).sum() * count * len(rows) / total
        )
        self._by_length[rows.shape[1]] = (total, mean + (own - mean) * len(rows) / total, squares)

    def power(self) -> float:
        groups = self._by_length.values()
        elements = sum(count * mean.size for count, mean, _ in groups)
        if not elements or not self._is_float:
            return 1.0
        within = sum(squares for _, _, squares in groups)

        def around(centre: float) -> float:
            between = sum(count * np.square(mean - centre).sum() for count, mean, _ in groups)
            return float(within + between) / elements

        if len(groups) > 1:
            return around(sum(count * mean.sum() for count, mean, _ in groups) / elements) or 1.0
        varies = within / elements > 1e-12 * around(0)
        return within / elements if varies else around(0) or 1.0
