"""The top-1 accuracy that is lost, by the user's labels.

Most flips are between two classes that are about as likely to be right, so they cost far less than
one each. The labels show how much a margin says of who is right, and that prices every flip.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.metrics.agreement import by_margins, samples_for
from quantsat.solver.metrics.bounds import Loss, Pool, Tally
from quantsat.solver.metrics.margins import Decisions, Margins
from quantsat.solver.metrics.metric import Metric, Rows, Run, Scale
from quantsat.solver.metrics.outputs import ByOutput
from quantsat.solver.metrics.scores import log_softmax

ACCURACY_DROP = Scale("accuracy", "max_accuracy_drop", 0.75)

_TEMPERATURES = np.geomspace(2**-8, 2**4, 25)
_WRONG_LABELS = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1])
_PLAUSIBLE = 1.92  # How far a log-likelihood may lie below the best, for 95% confidence.
_MOST_FITTED_ROWS = 256  # Of one batch.
_LOST_WITH_MARGINS, _LOST_WITHOUT = 1, 4


@dataclass(frozen=True)
class Accuracy(Metric):
    scale = ACCURACY_DROP
    name: str
    margins: Margins | None
    """None for an output that has the classes themselves."""
    labels: Array
    baseline: float | None = None
    decisions: float = 1
    temperature: float = 1
    """What the logits are divided by, to be the odds of being right."""

    @classmethod
    def fitted(cls, name: str, margins: Margins | None, labels: Array, runs: Iterable[Run]) -> Self:
        scores = margins.scores if margins else None
        blank, likelihoods = cls(name, margins, labels), np.zeros((len(_TEMPERATURES), 1))
        right = total = samples = 0
        for run in runs:
            rows = scores.logits(run, run.expected) if scores else _classes(name, run, run.expected)
            truth = blank._truth(run, rows)
            known = truth >= 0
            winners = rows.expected.argmax(1) if scores else rows.expected[:, 0]
            right, total = right + (winners == truth)[known].sum(), total + known.sum()
            samples += len(run.origins)
            if scores:
                likelihoods = likelihoods + _log_likelihoods(rows.expected[known], truth[known])
        if not total:
            raise InputError("every label is negative, which stands for none", "labels")
        # Of those that the labels allow, the one that makes a flip cost most.
        plausible = likelihoods.max(1) >= likelihoods.max() - _PLAUSIBLE
        temperature = float(_TEMPERATURES[plausible.argmax()])
        return cls(name, margins, labels, float(right / total), total / samples, temperature)

    @property
    def output(self) -> str:
        return self.name

    def tally(self, run: Run, actual: ByOutput) -> Tally:
        if self.margins is None:
            rows = _classes(self.name, run, actual)
            return self._tally(run, rows, rows.expected[:, 0], rows.actual[:, 0])
        decisions = Decisions.of(self.margins.scores, run, actual)
        # Of two classes that trade places, the first is this much likelier to be right.
        edge = np.tanh(self.margins.overturned(decisions) / (2 * self.temperature))
        priced = self.margins.crossings(decisions) * edge
        return self._tally(run, decisions.rows, decisions.winners, decisions.chosen, priced)

    def count(self, pool: Pool) -> Loss:
        return pool.mean(-3, event=1).less(pool.mean(-2, event=1))

    def estimate(self, pool: Pool) -> Loss:
        counted = self.count(pool)
        return by_margins(counted, pool.mean(0, has_tail=False)) if self.margins else counted

    def samples_needed(self, limit: float) -> int:
        events = _LOST_WITH_MARGINS if self.margins else _LOST_WITHOUT
        return samples_for(events, limit, self.decisions)

    def _tally(self, run: Run, rows: Rows, ours: Array, theirs: Array, *others: Array) -> Tally:
        truth = self._truth(run, rows)
        was_right, is_right = ours == truth, theirs == truth
        return rows.tally(*others, was_right & ~is_right, is_right & ~was_right, counted=truth >= 0)

    def _truth(self, run: Run, rows: Rows) -> Array:
        truth, array = (
            self.labels[list(run.origins)].ravel(),
            np.atleast_1d(run.expected[self.name]),
        )
        decisions = array.size // (array.shape[self.margins.scores.axis] if self.margins else 1)
        if len(truth) != decisions:
            raise InputError(
                f"a sample has {self.labels[0].size} labels, but {decisions // len(run.origins)} "
                f"decisions in the output '{self.name}'",
                "labels",
            )
        if self.margins and truth.max(initial=0) >= (classes := rows.expected.shape[1]):
            sample = run.origins[int(truth.argmax()) * len(run.origins) // len(truth)]
            raise InputError(
                f"sample {sample} has the label {truth.max()}, but the output '{self.name}' has "
                f"the classes 0 to {classes - 1}",
                "labels",
            )
        return np.asarray(truth[rows.positions])


def _classes(name: str, run: Run, actual: ByOutput) -> Rows:
    """Each element as a row of its own."""
    ours, theirs = (
        {name: np.atleast_1d(each.get(name, np.zeros(0)))[..., None]}
        for each in (run.expected, actual)
    )
    return Rows.of(name, -1, run._replace(expected=ours), theirs)


def _log_likelihoods(logits: Array, truth: Array) -> Array:
    """Of the labels, for each temperature and each share of them that is wrong at random."""
    step = len(truth) // _MOST_FITTED_ROWS + 1
    logits, at = logits[::step], (np.arange(len(truth[::step])), truth[::step])
    chances = np.exp([log_softmax(logits / each)[at] for each in _TEMPERATURES])[..., None]
    return np.asarray(
        np.log(chances * (1 - _WRONG_LABELS) + _WRONG_LABELS / logits.shape[1]).sum(1)
    )
