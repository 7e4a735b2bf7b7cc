"""How many decisions a model's errors change, from the margins by which they are made.

A decision flips when its margin crosses zero. Few do, so a count of them says little. But about as
many cross any other low threshold, half of them each way. So the thresholds are moved through the
narrowest margins, and the crossings are averaged. Margins are measured by their rank among the
float model's, which holds however a model stretches or squeezes its scores.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.metric import Rows, Run
from quantsat.solver.metrics.outputs import ByOutput
from quantsat.solver.metrics.scores import Scores

_QUANTILES = np.array([0.1, 0.25, 0.4, 0.7])
# A margin that has a share s below it has the rank -log(1 - s), as the others thin out with s.
_RANKS = -np.log1p(-np.append(0, _QUANTILES))
_HIGHEST_THRESHOLD = _RANKS[-2]
_MOST_MARGINS = 1024  # That are kept of one batch.
# The logarithm of a probability that was rounded to zero would pass for a huge error.
_ROUNDED_PROBABILITY = 2**-8


@dataclass(frozen=True)
class Decisions:
    rows: Rows
    winners: Array
    chosen: Array
    """By the quantized model, or -1 where it gives NaN."""
    margins: Array
    kept: Array
    """What is left of each margin in the quantized model. It is negative after a flip."""

    @classmethod
    def of(cls, scores: Scores, run: Run, actual: ByOutput) -> Self:
        rows = scores.logits(run, actual, _ROUNDED_PROBABILITY)
        winners, chosen = rows.expected.argmax(1), rows.actual.argmax(1)
        margins, kept = (_lead(each, winners) for each in (rows.expected, rows.actual))
        chosen[np.isnan(kept)] = -1
        return cls(rows, winners, chosen, margins, np.nan_to_num(kept, nan=-np.inf))


@dataclass(frozen=True)
class Margins:
    scores: Scores
    knots: Array
    """The float model's margins at `_RANKS`."""

    @classmethod
    def fitted(cls, scores: Scores, runs: Iterable[Run]) -> Self:
        each = (Decisions.of(scores, run, run.expected).margins for run in runs)
        margins = np.concatenate([some[:: len(some) // _MOST_MARGINS + 1] for some in each])
        knots = np.quantile(margins, _QUANTILES) if margins.size else _QUANTILES
        # Ties, as a saturated softmax gives, would leave no room between two ranks.
        return cls(scores, np.append(0, knots + 1e-6 * (1 + knots) * _RANKS[1:]))

    def crossings(self, decisions: Decisions) -> Array:
        """The share of a flip that each decision counts for."""
        before, after = self._ranks(decisions).clip(-_HIGHEST_THRESHOLD, _HIGHEST_THRESHOLD)
        return np.asarray(np.abs(before - after) / (2 * -np.expm1(-_HIGHEST_THRESHOLD)))

    def overturned(self, decisions: Decisions) -> Array:
        """The middling margin among those that an error like each decision's would flip."""
        before, after = self._ranks(decisions)
        return np.asarray(np.interp(np.abs(before - after) / 2, _RANKS, self.knots))

    def _ranks(self, decisions: Decisions) -> Array:
        both = np.stack([decisions.margins, decisions.kept])
        return np.asarray(np.sign(both) * np.interp(np.abs(both), self.knots, _RANKS))


def _lead(logits: Array, winners: Array) -> Array:
    """Of each row's winner over the best other class."""
    at = np.arange(len(logits)), winners
    own = logits[at]
    logits[at] = -np.inf
    lead = own - logits.max(1)
    logits[at] = own
    return np.asarray(lead)
