"""Quantizing an ONNX model: analyse it once, then search for a model that meets the demands."""

import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from threadpoolctl import threadpool_limits

from quantsat.solver import runtime
from quantsat.solver.analysis import Analysis, analyse
from quantsat.solver.calibrate.source import Source
from quantsat.solver.calibrate.store import digest_of
from quantsat.solver.errors import ConflictError
from quantsat.solver.explain import Explainer
from quantsat.solver.graph.export import describe
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.price.costs import Pricer
from quantsat.solver.profile.file import SavedProfile, is_timed_here
from quantsat.solver.profile.measure import measure_profile
from quantsat.solver.report import Layer, Output, QuantizationReport, TradeoffReport
from quantsat.solver.solve.curve import tradeoff
from quantsat.solver.solve.goal import (
    DEFAULT_SQNR_DB,
    OPTION_NAMES,
    Goal,
    conflict_error,
    decibels,
    noise_of,
    stated_goal,
)
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.targets import FLOAT, Target, load_target
from quantsat.solver.verify.candidates import Candidate, Verifier
from quantsat.solver.verify.fidelity import BROKEN
from quantsat.solver.verify.search import Search
from quantsat.solver.workers import Progress

DEFAULT_TARGET = "onnxruntime"
_FEW_HELD_OUT = 8


def quantize_model(
    model: Path,
    samples: Path | None,
    output: Path,
    options: QuantizeOptions,
    *,
    cache: Path,
    progress: Progress = lambda step, done: None,
    external_data: Mapping[str, Path] | None = None,
) -> QuantizationReport:
    """Write a quantized model to `output`, whole or not at all. `cache` keeps the analysis."""
    # How BLAS splits a sum among threads changes its last bits, and so at times a weight.
    with (
        threadpool_limits(1, "blas"),
        tempfile.TemporaryDirectory(dir=output.parent, prefix=".quantsat-") as folder,
    ):
        analysis, planner, profile = _plan(model, samples, options, cache, progress, external_data)
        goal = _goal(options, analysis)
        is_timed = options.min_speedup is not None and is_timed_here(analysis.graph.target)
        verifier = Verifier(
            analysis, goal, Path(folder, output.name), profile if is_timed else None
        )
        rounds = count()

        def verify(plan: Plan) -> Candidate:
            progress("verify", 1 - 0.15 * 0.6 ** next(rounds))
            return verifier.verify(plan)

        try:
            chosen = Search(planner, verify).run(goal)
        except ConflictError as error:
            raise conflict_error(options, goal, error.conflict, error.nearest) from None
        if chosen.outputs and chosen.costs.noise >= BROKEN:
            message = "the most faithful model within the budgets fails to run, or gives NaN"
            raise ConflictError(message, [OPTION_NAMES[budget] for budget in goal.limits])
        report = _report(analysis, planner, goal, chosen, is_timed)
        if options.explain:
            report.tradeoff = tradeoff(planner, analysis.source.bytes)
            report.graph = describe(analysis.graph)
        # The data file goes first, so that the model never names one that is not there yet.
        for file in sorted(chosen.path.parent.iterdir(), reverse=True):
            file.replace(output.with_name(file.name))
    progress("write", 1)
    return report


def tradeoff_curve(
    model: Path,
    samples: Path | None,
    options: QuantizeOptions,
    *,
    cache: Path,
    progress: Progress = lambda step, done: None,
    external_data: Mapping[str, Path] | None = None,
) -> TradeoffReport:
    with threadpool_limits(1, "blas"):
        analysis, planner, _ = _plan(model, samples, options, cache, progress, external_data)
    progress("solve", 0.9)
    try:
        return tradeoff(planner, analysis.source.bytes)
    except ConflictError as error:
        raise conflict_error(options, _goal(options, analysis), error.conflict, {}) from None


def _plan(
    model: Path,
    samples: Path | None,
    options: QuantizeOptions,
    cache: Path,
    progress: Progress,
    external_data: Mapping[str, Path] | None,
) -> tuple[Analysis, Planner, SavedProfile | None]:
    target = load_target(options.target or DEFAULT_TARGET)
    profile = SavedProfile(Path(options.profile), target) if options.profile else None
    analysis = analyse(Source(model, external_data), samples, target, options, cache, progress)
    if profile is None and options.min_speedup is not None and is_timed_here(target):
        profile = _own_profile(target, cache, progress)
    table = profile.latency if profile else target.latency
    pricer = Pricer(analysis.module, analysis.graph, analysis.evidence, table)
    return (
        analysis,
        Planner(analysis.module, pricer, analysis.patterns, options.work_limit),
        profile,
    )


def _own_profile(target: Target, cache: Path, progress: Progress) -> SavedProfile:
    """This machine's profile, which is measured the first time that a speed budget needs it."""
    path = cache / f"profile-{digest_of(target.model_dump_json(), runtime.VERSION)[:16]}.json"
    if not path.exists():
        measure_profile(target, path, lambda step, _: progress(step, 0.85))
    return SavedProfile(path, target)


def _goal(options: QuantizeOptions, analysis: Analysis) -> Goal:
    """The user's budgets, and the ones that hold unless the user trades them away."""
    goal = stated_goal(options, analysis.source.bytes)
    limits = dict(goal.limits)
    if analysis.reference and goal.objective != "fidelity":
        limits.setdefault("noise", noise_of(DEFAULT_SQNR_DB))
    can_be_float = analysis.graph.target.float_ops == "allowed"
    if goal.objective == "balanced" and can_be_float and limits.keys() <= {"noise"}:
        limits["latency"] = 1.0
    return goal.within(limits)


def _report(
    analysis: Analysis, planner: Planner, goal: Goal, chosen: Candidate, is_timed: bool
) -> QuantizationReport:
    plan, reference = chosen.plan, analysis.reference
    outputs = [
        Output(name=name, sqnr_db=decibels(each.measured)) for name, each in chosen.outputs.items()
    ]
    sqnr_db = min((output.sqnr_db for output in outputs), default=None)
    layers = Explainer(analysis, planner.pricer, plan).layers()
    return QuantizationReport(
        target=analysis.graph.target.name,
        objective=goal.objective,
        status=plan.assignment.status,
        gap=plan.assignment.gap,
        original_bytes=analysis.source.bytes,
        bytes=round(chosen.costs.bytes),
        size_ratio=chosen.costs.bytes / analysis.source.bytes,
        speedup=1 / chosen.costs.latency if chosen.costs.latency else 1,
        speedup_measured=is_timed,
        predicted_speedup=1 / plan.costs.latency if plan.costs.latency else 1,
        sqnr_db=sqnr_db,
        outputs=outputs,
        calibration_samples=len(reference.split.calibration) if reference else 0,
        held_out_samples=len(reference.split.held_out) if reference else 0,
        activation_bytes=round(plan.costs.memory),
        layers=layers,
        notes=[*analysis.patterns.notes, *_notes(analysis, goal, layers, sqnr_db)],
    )


def _notes(analysis: Analysis, goal: Goal, layers: list[Layer], sqnr_db: float | None) -> list[str]:
    if analysis.reference is None or sqnr_db is None:
        return [
            f"Only weights were quantized, and fidelity was not measured: {analysis.unmeasured}."
        ]
    notes = []
    if len(analysis.reference.split.held_out) < _FEW_HELD_OUT:
        notes.append(
            f"Fidelity rests on few samples ({len(analysis.reference.samples)}). Give 32 or more."
        )
    if not any(layer.kernel != FLOAT or layer.weights not in (None, FLOAT) for layer in layers):
        notes.append("Nothing was quantized. The report's layers say why.")
    if "noise" not in goal.limits and sqnr_db < DEFAULT_SQNR_DB:
        notes.append(
            f"The budgets leave only {sqnr_db:.1f} dB, so results may differ visibly from the "
            "float model's. Loosen them, or set min_sqnr to refuse such a model."
        )
    return notes
