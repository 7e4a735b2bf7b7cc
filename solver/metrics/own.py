"""A user's own score, and how much of it is lost."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from threading import Lock

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.solver.metrics.agreement import samples_for
from quantsat.solver.metrics.bounds import BROKEN, Loss, Pool, Tally
from quantsat.solver.metrics.metric import Metric, Run, Scale
from quantsat.solver.metrics.outputs import ByOutput

SCORE_DROP = Scale("score", "max_score_drop", 0.5, decimals=6)

_LOST = 5


@dataclass(frozen=True)
class OwnScore:
    function: Callable[[ByOutput, ByOutput, int], float]
    """Of one sample's outputs, the float model's, and the sample's position. More is better."""
    max_drop: float | None = None


class ScoreDrop(Metric):
    scale = SCORE_DROP

    def __init__(self, score: OwnScore, runs: Iterable[Run]) -> None:
        self._function, self._one_at_a_time = score.function, Lock()
        self._float_scores = {
            origin: each
            for run in runs
            for origin, each in zip(run.origins, self._scores(run, run.expected), strict=True)
        }
        scores = np.array([*self._float_scores.values()])
        if not np.isfinite(scores).all():
            raise InputError("gives NaN or infinity for the float model's own outputs", "score")
        self.baseline = float(scores.mean())
        # A sample that has not been seen may lose as much as scores commonly differ.
        self._spread = float(scores.std())

    @property
    def output(self) -> None:
        return None

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        before = np.array([self._float_scores[origin] for origin in run.origins])
        drops = np.nan_to_num(before - [*self._scores(run, actual)], nan=BROKEN).clip(max=BROKEN)
        return np.array([np.maximum(drops, 0), np.maximum(-drops, 0), np.ones(len(drops))])

    def count(self, pool: Pool) -> Loss:
        event = max(self._spread, float(pool.tally[:2].max()))
        return pool.mean(0, event=event).less(pool.mean(1, event=event))

    def samples_needed(self, limit: float) -> int:
        return samples_for(_LOST * self._spread, limit, 1)

    def _scores(self, run: Run, actual: ByOutput) -> Iterator[float]:
        count = len(run.origins)
        for row, origin in enumerate(run.origins):
            theirs, ours = (
                {
                    name: array[row : row + 1] if array.shape[:1] == (count,) else array
                    for name, array in outputs.items()
                }
                for outputs in (actual, run.expected)
            )
            with self._one_at_a_time:
                score = np.asarray(self._function(theirs, ours, origin))
            if score.size != 1 or not isinstance(number := score.item(), Real):
                raise InputError(f"must give one number, not {score!r}", "score")
            yield float(number) if math.isfinite(number) else math.nan
