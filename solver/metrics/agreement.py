"""Agreement: the share of decisions that are the float model's."""

import math
from dataclasses import dataclass

import numpy as np

from quantsat.solver.metrics.bounds import Loss, Pool, Tally
from quantsat.solver.metrics.detections import Detections
from quantsat.solver.metrics.margins import Decisions, Margins
from quantsat.solver.metrics.metric import Metric, Rows, Run, Scale, complement
from quantsat.solver.metrics.outputs import ByOutput

AGREEMENT = Scale("agreement", "min_agreement", 0.5, complement, complement)

# The samples must be so many that the share which may differ comes to this many decisions. Else an
# odd kind of input could fill that share, and be missing from them by chance.
_DIFFERING_WITH_MARGINS, _DIFFERING_WITHOUT = 2, 4
_FEWEST_SAMPLES = 8
_SURE = 0.5  # The width of an interval, over its middle.


@dataclass(frozen=True)
class _Agreement(Metric):
    scale = AGREEMENT
    decisions: float
    """In one sample."""

    def count(self, pool: Pool) -> Loss:
        return pool.mean(event=1).mapped(lambda share: min(share, 1))

    def samples_needed(self, limit: float) -> int:
        return samples_for(_DIFFERING_WITHOUT, limit, self.decisions)


@dataclass(frozen=True)
class SameClasses(_Agreement):
    margins: Margins

    @property
    def output(self) -> str:
        return self.margins.scores.output

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        decisions = Decisions.of(self.margins.scores, run, actual)
        flips = decisions.chosen != decisions.winners
        return decisions.rows.tally(flips, self.margins.crossings(decisions))

    def estimate(self, pool: Pool) -> Loss:
        return by_margins(self.count(pool), pool.mean(1, has_tail=False))

    def samples_needed(self, limit: float) -> int:
        return samples_for(_DIFFERING_WITH_MARGINS, limit, self.decisions)


@dataclass(frozen=True)
class SameLabels(_Agreement):
    name: str

    @property
    def output(self) -> str:
        return self.name

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        rows = Rows.of(self.name, None, run, actual)
        differing = (rows.expected != rows.actual).sum(1)
        return np.array([differing, np.full(rows.samples, rows.expected.shape[1])], np.float64)


@dataclass(frozen=True)
class SameDetections(_Agreement):
    detections: Detections

    @property
    def output(self) -> str:
        return next(iter(self.detections.axes))

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        return self.detections.matched(*map(self.detections.as_rows, (run.expected, actual)))[2]


def by_margins(counted: Loss, estimated: Loss) -> Loss:
    """The count stands where it is plentiful, or rules the estimate out, as it does if no margin is
    narrow. Else it only says how much is lost at the least."""
    if counted.high - counted.low < _SURE * counted.measured or counted.high < estimated.measured:
        return counted
    shortfall = max(counted.low - estimated.measured, 0)
    return estimated.mapped(lambda share: min(share + shortfall, 1))


def samples_for(events: float, share: float, decisions: float) -> int:
    """How many samples it takes for a share of their decisions to be so many events."""
    return max(math.ceil(events / share / max(decisions, 1) - 1e-6), _FEWEST_SAMPLES)
