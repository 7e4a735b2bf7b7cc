"""Running a quantized model beside the float one, and saying what it loses by every metric."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quantsat.solver.errors import ConflictError
from quantsat.solver.measure.data import Data
from quantsat.solver.measure.reference import Reference
from quantsat.solver.measure.running import Runner
from quantsat.solver.metrics.bounds import BROKEN, NO_OVERFIT, Loss, Tally
from quantsat.solver.metrics.kinds import output_kinds
from quantsat.solver.metrics.kl import KL, KL_PER_NOISE
from quantsat.solver.metrics.metric import Run, Scale
from quantsat.solver.metrics.outputs import as_arrays
from quantsat.solver.metrics.sqnr import SQNR, Errors, Finding, worst_by_output
from quantsat.solver.metrics.task import Demand, Task, expects_scores
from quantsat.solver.read.program import Program
from quantsat.solver.samples.split import MOST_HELD_OUT

# A bound that is further than this above its loss is worth the time of running more samples.
_WIDE = 1.5


class Judged(NamedTuple):
    scale: Scale
    output: str | None
    loss: Loss


@dataclass(frozen=True)
class Verdict:
    outputs: Sequence[Finding] = ()
    """The noise of each output's worst part, on the held-out samples."""
    losses: Sequence[Judged] = ()
    noise: float = 0
    """As the solver prices it."""

    def worst(self, demand: Demand) -> Loss:
        losses = (each.loss for each in self.losses if demand.concerns(each.scale, each.output))
        return max(losses, key=lambda loss: loss.high, default=Loss(0, 0, 0))

    def excess(self, demand: Demand) -> float:
        """How many times the noise that the demand allows the model may have."""
        return float((max(self.worst(demand).high, 0) / demand.limit) ** (1 / demand.scale.growth))


class _Tallies(NamedTuple):
    errors: Errors
    by_metric: list[Tally]


class Judge:
    def __init__(
        self,
        program: Program,
        reference: Reference,
        given: Data,
        demands: Sequence[Demand] = (),
    ) -> None:
        self.reference, looks, detections = reference, reference.looks, reference.scoring.detections
        labels, score = given.labels, given.score
        wants_scores = expects_scores(demands) or labels is not None
        kinds = output_kinds(program, looks, detections, given.kinds, expects_scores=wants_scores)
        self._fitted = reference.split.calibration[:MOST_HELD_OUT]

        def task_on(*parts: Sequence[int]) -> Task:
            def runs() -> Iterator[Run]:
                return (run for each in parts for run in reference.each_run(lambda r: r, each))

            return Task.of(kinds, looks, detections, labels, score, program.decoding, runs)

        split = reference.split
        # An accuracy is reported for all the samples. Else the held-out ones may be enough.
        self.task = task_on(split.held_out, self._fitted if labels is not None or score else [])
        self._needed = self._samples_needed(demands)
        if self._needed:
            self._fitted = split.calibration[: max(self._needed, MOST_HELD_OUT)]
            self.task = task_on(split.held_out, self._fitted)

    def estimate(self, model: Runner, demands: Sequence[Demand]) -> Verdict:
        """For new samples. Where the held-out ones leave a demand in doubt, the others help."""
        held_out = self._run(model, self.reference.split.held_out)
        verdict = self._pooled(held_out, [])
        bounds = (verdict.worst(d) for d in demands if d.is_stated or verdict.excess(d) > 1)
        is_wide = any(each.high > _WIDE * each.measured for each in bounds)
        if self._fitted and (is_wide or self._needed):
            # A default is not worth more than twice the time of the held-out samples.
            is_stated = any(each.is_stated for each in demands)
            fitted = self._fitted[: None if is_stated else len(self.reference.split.held_out)]
            return self._pooled(held_out, self._run(model, fitted))
        return verdict

    def count(self, model: Runner) -> Verdict:
        """On just the held-out samples."""
        runs = self._run(model, self.reference.split.held_out)
        findings = self.reference.scoring.findings([each.errors for each in runs])
        losses = [Judged(SQNR, each.output, each.noise) for each in findings]
        for index, metric in enumerate(self.task.metrics):
            pool = NO_OVERFIT.pool([each.by_metric[index] for each in runs], [], 1)
            losses.append(Judged(metric.scale, metric.output, metric.count(pool)))
        return self._verdict(findings, losses)

    def _pooled(self, held_out: list[_Tallies], fitted: list[_Tallies]) -> Verdict:
        scoring, both = self.reference.scoring, (held_out, fitted)
        unseen, seen = ([each.errors for each in runs] for runs in both)
        overfit, findings = scoring.overfit(unseen, seen), scoring.findings(unseen)
        # The report shows the held-out samples' own SQNR, so the interval must hold that.
        losses = [
            Judged(SQNR, own.output, _around(own.noise.measured, pooled.noise))
            for own, pooled in zip(findings, scoring.findings(unseen, seen, overfit), strict=True)
        ]
        for index, metric in enumerate(self.task.metrics):
            first, second = ([each.by_metric[index] for each in runs] for runs in both)
            pool = overfit.pool(first, second, metric.scale.growth)
            losses.append(Judged(metric.scale, metric.output, metric.estimate(pool)))
        return self._verdict(findings, losses)

    def _verdict(self, findings: Sequence[Finding], losses: Sequence[Judged]) -> Verdict:
        scale, per_noise = (KL, KL_PER_NOISE) if self.task.decoding else (SQNR, 1)
        worst = max(each.loss.measured for each in losses if each.scale is scale)
        return Verdict(
            worst_by_output(findings), losses, worst / per_noise if worst < BROKEN else BROKEN
        )

    def _run(self, model: Runner, indices: Sequence[int]) -> list[_Tallies]:
        def tallies(run: Run) -> _Tallies:
            actual = as_arrays(self.reference.expected.names, model.run(run.feed))
            errors = self.reference.scoring.errors(run.expected, actual, run.feed)
            return _Tallies(errors, [metric.tally(run, actual) for metric in self.task.metrics])

        return list(self.reference.each_run(tallies, indices))

    def _samples_needed(self, demands: Sequence[Demand]) -> int:
        """Raises `ConflictError` if there are fewer."""
        split, most = self.reference.split, 0
        count = self.reference.samples.count(split.held_out + split.calibration)
        for demand in demands:
            metrics = self.task.metrics_for(demand)
            needed = max((each.samples_needed(demand.limit) for each in metrics), default=0)
            if needed > count:
                raise ConflictError(
                    f"{demand.phrase} cannot be shown on {count} distinct samples; "
                    f"it needs {needed} or more",
                    [demand.scale.option, "samples"],
                )
            most = max(most, needed)
        return most


def _around(measured: float, loss: Loss) -> Loss:
    return Loss(measured, min(loss.low, measured), max(loss.high, measured))
