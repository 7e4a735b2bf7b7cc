"""Outputs that score classes, as logits."""

from dataclasses import dataclass, replace

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.metric import Rows, Run
from quantsat.solver.metrics.outputs import ByOutput

_MASKED = -1e4
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Scores:
    output: str
    axis: int
    are_probabilities: bool

    def logits(self, run: Run, actual: ByOutput, floor: float = _LEAST_PROBABILITY) -> Rows:
        rows = Rows.of(self.output, self.axis, run, actual)
        expected, theirs = (self._as_logits(each, floor) for each in (rows.expected, rows.actual))
        if (is_void := np.isnan(expected)).any():  # Nothing can be wrong there.
            expected[is_void] = theirs[is_void] = _MASKED
        return replace(rows, expected=expected, actual=theirs)

    def _as_logits(self, rows: Array, floor: float) -> Array:
        rows = rows.astype(np.float32, copy=False)
        if rows.shape[1] == 1:  # One score for yes or no.
            rows = np.hstack([1 - rows if self.are_probabilities else np.zeros_like(rows), rows])
        return np.log(np.maximum(rows, 0) + floor) if self.are_probabilities else rows.clip(_MASKED)


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return np.asarray(shifted)
