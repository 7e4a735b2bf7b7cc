"""How large a mean loss may be on new samples of the same kind. Every metric is bounded this way.

Losses are never negative, and a few samples often carry most of them, so the mean is taken to have
a gamma distribution. Its upper end allows for one more sample that is worse than any that was seen.
For a count of rare events, that is the exact Poisson limit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from quantsat.ir.tensors import Array

BROKEN = 1e6
"""The loss of a model that gives NaN where the float model does not."""

_STANDARD_ERRORS = 1.96  # An interval of 95%, so each end holds 97.5% of the time.
_TAIL_SHARE = 1 / 8
_LEAST_STEP, _LONGEST_STEP = 2, 4

Tally = Array
"""[rows, samples]: each sample's summed losses, and in the last row how many terms they have."""


@dataclass(frozen=True)
class Loss:
    measured: float
    low: float
    high: float

    def mapped(self, rising: Callable[[float], float]) -> "Loss":
        return Loss(rising(self.measured), rising(self.low), rising(self.high))

    def less(self, gain: "Loss") -> "Loss":
        measured = self.measured - gain.measured
        return Loss(
            measured,
            measured - math.hypot(self.measured - self.low, gain.high - gain.measured),
            measured + math.hypot(self.high - self.measured, gain.measured - gain.low),
        )


@dataclass(frozen=True)
class Overfit:
    """How much noisier a model is on held-out samples than on those that it was fitted to."""

    ratio: float = 1
    variance: float = 0
    """Of the ratio's logarithm."""

    @classmethod
    def of(cls, held_out: Array, fitted: Array) -> Self:
        """From each sample's noise. Logarithms keep a few noisy samples from deciding it."""
        logs = [np.log(each[(each > 0) & (each < BROKEN)]) for each in (held_out, fitted)]
        if min(map(len, logs)) < 2:
            return cls()
        variance = sum(each.var(ddof=1) / len(each) for each in logs)
        return cls(max(math.exp(logs[0].mean() - logs[1].mean()), 1), float(variance))

    def pool(self, held_out: Sequence[Tally], fitted: Sequence[Tally], growth: float) -> "Pool":
        """For losses that grow with this power of the noise."""
        tally, start = (
            np.concatenate([*held_out, *fitted], 1, dtype=float),
            sum(t.shape[1] for t in held_out),
        )
        tally[:-1, start:] *= self.ratio**growth
        return Pool(tally, self.variance * (growth * (1 - start / max(tally.shape[1], 1))) ** 2)


NO_OVERFIT = Overfit()


@dataclass(frozen=True)
class Pool:
    """The tallies of all samples that a model ran on."""

    tally: Tally
    doubt: float = 0
    """The relative variance of their mean that the samples themselves do not show."""

    @property
    def terms(self) -> float:
        return float(self.tally[-1].sum())

    def mean(self, row: int = 0, *, event: float | None = None, has_tail: bool = True) -> Loss:
        """For a row that counts events, `event` is the most that one term can add.

        Losses that are measured in ranks have no tail.
        """
        summed, counts = self.tally[row], self.tally[-1]
        if not self.terms:
            return Loss(0, 0, 0)
        total = float(summed.sum())
        if not total / self.terms < BROKEN:
            return Loss(BROKEN, BROKEN, BROKEN)
        unseen = float(summed.max()) * (_step_beyond(summed) if has_tail else _LEAST_STEP)
        if event is not None:
            unseen = min(max(unseen, event), event * float(counts.max()))
        variance = float(np.square(summed - counts * total / self.terms).sum())
        variance += self.doubt * total**2
        excess = max(unseen - total / len(summed), 0)
        low = _gamma_quantile(total, variance, -_STANDARD_ERRORS)
        high = _gamma_quantile(total + excess, variance + excess**2, _STANDARD_ERRORS)
        return Loss(total / self.terms, low / self.terms, high / self.terms)


def _step_beyond(losses: Array) -> float:
    """The worst of four times as many samples over the worst here, if those fall off as a power."""
    *tail, edge = np.sort(losses)[::-1][: math.ceil(len(losses) * _TAIL_SHARE) + 1]
    exponent = np.log(np.divide(tail, edge)).mean() if tail and edge > 0 else 0
    return float(np.clip(4**exponent, _LEAST_STEP, _LONGEST_STEP))


def _gamma_quantile(mean: float, variance: float, standard_errors: float) -> float:
    """By Wilson and Hilferty's cube root, which is all but normal."""
    spread = math.sqrt(variance) / mean / 3 if mean else 0
    return mean * max(1 - spread**2 + standard_errors * spread, 0) ** 3
