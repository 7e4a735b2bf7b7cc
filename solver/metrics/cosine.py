"""The cosine between the float model's vectors and another's."""

from dataclasses import dataclass

import numpy as np

from quantsat.solver.metrics.bounds import Loss, Pool, Tally
from quantsat.solver.metrics.metric import Metric, Rows, Run, Scale, complement
from quantsat.solver.metrics.outputs import ByOutput

COSINE = Scale("cosine", "min_cosine", 1, complement, complement, decimals=6)


@dataclass(frozen=True)
class Cosine(Metric):
    scale = COSINE
    name: str
    axis: int | None

    @property
    def output(self) -> str:
        return self.name

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        rows = Rows.of(self.name, self.axis, run, actual)
        counts = np.isfinite(rows.expected)
        ours, theirs = (
            np.where(counts, each, 0).astype(np.float64) for each in (rows.expected, rows.actual)
        )
        lengths = np.sqrt(np.vecdot(ours, ours) * np.vecdot(theirs, theirs))
        cosines = np.nan_to_num(np.vecdot(ours, theirs) / lengths)
        return rows.tally(np.where((ours == theirs).all(1), 0, np.maximum(1 - cosines, 0)))

    def count(self, pool: Pool) -> Loss:
        return pool.mean().mapped(lambda loss: min(loss, 2))
