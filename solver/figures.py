"""The figures that every report has, on a result of quantsat's own or on any other."""

from importlib.metadata import version

from quantsat.solver.backend import Counterpart, Result
from quantsat.solver.measure.drift import layer_errors
from quantsat.solver.measure.judge import Judge, Verdict
from quantsat.solver.measure.running import RunError
from quantsat.solver.metrics.sqnr import SQNR, decibels
from quantsat.solver.report import ComparisonReport, Figures, Interval, Output
from quantsat.solver.targets import Target
from quantsat.solver.verify.trial import Trial

_SAMPLES_FOR_LAYERS = 16


def figures_of(
    result: Result,
    original_bytes: int,
    target: Target,
    trial: Trial,
    judge: Judge | None,
    verdict: Verdict,
) -> Figures:
    """With no timing in the `trial`, the speedup is left at 1."""
    figures = Figures(
        release=version("quantsat"),
        target=target.name,
        original_bytes=original_bytes,
        bytes=result.bytes,
        size_ratio=result.bytes / original_bytes,
        speedup=1 / trial.latency if trial.latency else 1,
        speedup_measured=trial.latency is not None,
        prompt_speedup=1 / trial.prompt_latency if trial.prompt_latency else None,
        sqnr_db=min((decibels(each.noise.measured) for each in verdict.outputs), default=None),
        memory_bytes=trial.loading.peak_bytes if trial.loading else None,
        float_memory_bytes=trial.float_loading.peak_bytes if trial.float_loading else None,
        load_seconds=trial.loading.seconds if trial.loading else None,
        needs=result.needs,
    )
    if judge:
        _add_fidelity(figures, judge, verdict)
    return figures


def comparison(
    other: Counterpart,
    original_bytes: int,
    target: Target,
    trial: Trial,
    judge: Judge,
    verdict: Verdict,
) -> ComparisonReport:
    samples, figures = (
        judge.reference.samples,
        figures_of(other, original_bytes, target, trial, judge, verdict),
    )
    some = judge.reference.split.held_out[:: len(samples) // _SAMPLES_FOR_LAYERS + 1]
    report = ComparisonReport(**dict(figures))
    try:
        report.layers = layer_errors(other.layers([samples[index] for index in some]))
    except RunError as error:
        report.notes.append(f"The layers could not be compared: {error.message}")
    if not (report.layers or report.notes):
        report.notes.append("No layer could be matched with the float model's by its name.")
    return report


def _add_fidelity(figures: Figures, judge: Judge, verdict: Verdict) -> None:
    reference, task = judge.reference, judge.task
    figures.held_out_samples = reference.samples.count(reference.split.held_out)
    figures.outputs = [
        Output(
            name=each.output,
            kind=task.kinds.get(each.output),
            sqnr_db=decibels(each.noise.measured),
            part=each.label,
        )
        for each in verdict.outputs
    ]
    metrics = {metric.scale: metric for metric in task.metrics}
    for scale in dict.fromkeys(each.scale for each in verdict.losses):
        losses = (each.loss for each in verdict.losses if each.scale is scale)
        worst = map(
            max, zip(*((each.measured, each.low, each.high) for each in losses), strict=True)
        )
        metric = metrics.get(scale)
        if metric and metric.baseline is not None:
            figures.metrics[f"float_{scale.name}"] = metric.baseline
        figure, *ends = map(metric.figure if metric else scale.as_figure, worst)
        figures.intervals[scale.name] = Interval(low=min(ends), high=max(ends))
        if scale is not SQNR:
            figures.metrics[scale.name] = figure
