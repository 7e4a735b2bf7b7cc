"""How well a decoder predicts the samples' own text."""

import math
from collections.abc import Iterable

import numpy as np

from quantsat.solver.metrics.bounds import Loss, Pool, Tally
from quantsat.solver.metrics.metric import Metric, Run, Scale
from quantsat.solver.metrics.outputs import ByOutput
from quantsat.solver.metrics.scores import Scores, log_softmax
from quantsat.solver.read.decoding import Decoding

PERPLEXITY = Scale("perplexity", "", 1)

_MOST_NATS = 100


class Perplexity(Metric):
    """Its loss is the added surprise at a token, in nats."""

    scale = PERPLEXITY

    def __init__(self, scores: Scores, decoding: Decoding, runs: Iterable[Run]) -> None:
        self._scores, self._decoding = scores, decoding
        self._surprises: dict[int, tuple[float, int]] = {}
        total, count = np.sum([self._float_surprise(run) for run in runs], axis=0)
        self.baseline = math.exp(min(total / max(count, 1), _MOST_NATS))

    @property
    def output(self) -> str:
        return self._scores.output

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        (ours, count), (theirs, _) = self._float_surprise(run), self._surprise(run, actual)
        return np.array([[np.maximum(theirs - ours, 0)], [max(ours - theirs, 0)], [count]])

    def count(self, pool: Pool) -> Loss:
        return pool.mean(0).less(pool.mean(1))

    def figure(self, loss: float) -> float:
        return (self.baseline or 1) * math.exp(min(loss, _MOST_NATS))

    def _float_surprise(self, run: Run) -> tuple[float, int]:
        if (origin := run.origins[0]) not in self._surprises:
            self._surprises[origin] = self._surprise(run, run.expected)
        return self._surprises[origin]

    def _surprise(self, run: Run, outputs: ByOutput) -> tuple[float, int]:
        following = run.feed[self._decoding.tokens][0, 1:][self._decoding.scored]
        logits = self._scores.logits(run, outputs).actual[: len(following)]
        return -float(log_softmax(logits)[np.arange(len(following)), following].sum()), len(
            following
        )
