"""What a metric is: a loss for each sample, and the figure that users know it by."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.bounds import Loss, Pool, Tally
from quantsat.solver.metrics.outputs import ByOutput, real_positions, sample_count
from quantsat.solver.samples.feeds import Feed


@dataclass(frozen=True)
class Scale:
    """How a metric is asked for and reported."""

    name: str
    option: str
    growth: float
    """The power of the noise that the loss grows with."""
    as_figure: Callable[[float], float] = float
    as_loss: Callable[[float], float] = float
    decimals: int = 4

    def nearest(self, loss: float) -> float:
        """The figure, rounded to the side on which it allows the loss."""
        figure, step = self.as_figure(loss), 10.0**-self.decimals
        rounding = math.ceil if self.as_loss(figure + step) > loss else math.floor
        slack = 1e-6 if rounding is math.ceil else -1e-6
        return round(rounding(figure / step + slack) * step, self.decimals)


def complement(share: float) -> float:
    return 1 - share


class Run(NamedTuple):
    """One batch, and what the float model gives on it."""

    feed: Feed
    origins: Sequence[int]
    """For each of its samples, the position among the user's."""
    expected: ByOutput


class Metric:
    """Compares one output, or all, with the float model's."""

    scale: Scale
    baseline: float | None = None
    """The float model's own figure, if the loss is a change from that."""

    @property
    def output(self) -> str | None:
        raise NotImplementedError

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        raise NotImplementedError

    def estimate(self, pool: Pool) -> Loss:
        """For new samples."""
        return self.count(pool)

    def count(self, pool: Pool) -> Loss:
        """On just the samples that were run."""
        return pool.mean()

    def figure(self, loss: float) -> float:
        return self.scale.as_figure(loss) if self.baseline is None else self.baseline - loss

    def samples_needed(self, limit: float) -> int:
        """The fewest that can show the loss to be within a limit."""
        return 0


@dataclass(frozen=True)
class Rows:
    """An output as vectors along one of its axes, with no padding among them."""

    expected: Array
    actual: Array
    """NaN if the output has lost its shape."""
    owners: Array
    """The sample that each row belongs to."""
    positions: Array
    """Each row's place among all, padding included."""
    samples: int

    @classmethod
    def of(cls, output: str, axis: int | None, run: Run, actual: ByOutput) -> "Rows":
        """With no axis, each sample is one vector."""
        ours, theirs = np.atleast_1d(run.expected[output]), actual.get(output)
        if theirs is None or (theirs := np.atleast_1d(theirs)).shape != ours.shape:
            theirs = np.full(ours.shape, np.nan, np.float32)
        samples, real = sample_count(ours, run.feed), real_positions(ours, run.feed)
        if axis is None:
            pair = [each.reshape(samples, ours.size // samples) for each in (ours, theirs)]
        else:
            shape = ours.size // max(ours.shape[axis], 1), ours.shape[axis]
            pair = [np.moveaxis(each, axis, -1).reshape(shape) for each in (ours, theirs)]
        positions = np.arange(len(pair[0]))
        owners = positions * samples // max(len(positions), 1)
        if real is not None and axis == -1 and not real.all():
            positions = np.flatnonzero(real)
            pair, owners = [each[positions] for each in pair], owners[positions]
        return cls(pair[0], pair[1], owners, positions, samples)

    def tally(self, *losses: Array, counted: Array | None = None) -> Tally:
        """From one number a row."""
        terms = np.ones(len(self.owners)) if counted is None else counted
        return np.array(
            [np.bincount(self.owners, each * terms, self.samples) for each in (*losses, terms)]
        )
