"""KL divergence from the float model's distribution, in nats."""

from dataclasses import dataclass

import numpy as np

from quantsat.solver.metrics.bounds import Tally
from quantsat.solver.metrics.metric import Metric, Run, Scale
from quantsat.solver.metrics.outputs import ByOutput
from quantsat.solver.metrics.scores import Scores, log_softmax

KL = Scale("kl", "max_kl", 1, decimals=5)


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
