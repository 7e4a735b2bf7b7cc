"""KL divergence from the float model's distribution, in nats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.bounds import Tally
from quantsat.solver.metrics.metric import Metric, Run, Scale
from quantsat.solver.metrics.outputs import ByOutput
from quantsat.solver.metrics.scores import Scores, log_softmax

KL = Scale("kl", "max_kl", 1, decimals=5)
KL_PER_NOISE = 3
"""A decoder's noise is its KL over this, so that 20 dB is 0.03 and 10 dB is 0.3."""


@dataclass(frozen=True)
class Divergence(Metric):
    scale = KL
    scores: Scores

    @property
    def output(self) -> str:
        return self.scores.output

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        rows = self.scores.logits(run, actual)
        ours, theirs = log_softmax(rows.expected), log_softmax(rows.actual)
        return rows.tally(np.maximum(np.vecdot(np.exp(ours), ours - theirs), 0))


class SmallDivergence:
    """The KL of small changes to the same logits, which is half their variance by the classes'
    probabilities. Logarithms would take longer, and lose it among their own rounding errors."""

    def __init__(self, logits: Sequence[Array]) -> None:
        self._logits = [each.astype(np.float32, copy=False) for each in logits]
        self._chances = [np.exp(log_softmax(each)) for each in self._logits]

    def __call__(self, changed: Sequence[Array]) -> float:
        halves = []
        for logits, chances, actual in zip(self._logits, self._chances, changed, strict=True):
            errors = actual - logits
            errors -= np.vecdot(chances, errors)[..., None]
            errors *= errors
            halves.append(np.vecdot(chances, errors).ravel() / 2)
        return float(np.concatenate(halves).mean())
