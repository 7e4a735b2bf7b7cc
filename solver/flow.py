"""The one driver: from a float model to a quantized one, step by step, with any back end."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.solver.analysis import Analysis
from quantsat.solver.backend import Model
from quantsat.solver.backends import backend_of, target_for
from quantsat.solver.calibrate.calibration import Calibration, calibrate
from quantsat.solver.calibrate.ranges import apply_ranges
from quantsat.solver.calibrate.statistics import add_statistics
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.model import encode_model
from quantsat.solver.errors import ConflictError
from quantsat.solver.explain import report_on
from quantsat.solver.figures import comparison
from quantsat.solver.graph.export import describe
from quantsat.solver.graph.legality import Knowledge, legal_graph, offer_formats
from quantsat.solver.measure.data import Data, read_data
from quantsat.solver.measure.judge import Judge
from quantsat.solver.measure.unseen import after_silent_inputs
from quantsat.solver.metrics.own import OwnScore
from quantsat.solver.metrics.task import Demand, stated_demands
from quantsat.solver.opening import (
    cache_for,
    constants_of,
    inspected,
    measure_float,
    model_in,
    opened,
    put_in_place,
)
from quantsat.solver.options import CompareOptions, QuantizeOptions, TradeoffOptions
from quantsat.solver.price.costs import Pricer
from quantsat.solver.price.latency import with_threads
from quantsat.solver.price.measured import MeasuredEvidence, workloads_of
from quantsat.solver.price.noise import measure_noise
from quantsat.solver.profile.file import SavedProfile, is_timed_here
from quantsat.solver.profile.own import own_profile
from quantsat.solver.progress import Progress, quietly
from quantsat.solver.report import ComparisonReport, QuantizationReport, TradeoffReport
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.solve.conflicts import conflict_error
from quantsat.solver.solve.curve import tradeoff
from quantsat.solver.solve.goal import Goal, goal_with_defaults
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Planner
from quantsat.solver.targets import Target
from quantsat.solver.verify.best import best_model
from quantsat.solver.verify.candidates import Verifier
from quantsat.solver.verify.trial import try_out


def quantize_model(
    path: Path,
    samples: Path | None,
    output: Path,
    options: QuantizeOptions,
    *,
    cache: Path,
    progress: Progress = quietly,
    external_data: Mapping[str, Path] | None = None,
    score: OwnScore | None = None,
) -> QuantizationReport:
    """Write a quantized model to `output`, whole or not at all. `cache` keeps the analysis."""
    target, demands = target_for(path, options.target), stated_demands(options, score)
    profile = _named_profile(target, options)
    with (
        opened(path, external_data, target, options, cache, progress) as model,
        tempfile.TemporaryDirectory(dir=output.parent, prefix=".quantsat-") as folder,
    ):
        given = read_data(model.program, path, samples, options, score)
        analysis = analyse(model, given, target, options, cache, progress)
        is_timed = options.min_speedup is not None and is_timed_here(target)
        if is_timed and not profile:
            profile = own_profile(backend_of(target), target, options.threads, cache, progress)
        goal, planner = _problem(analysis, options, demands, profile)
        timings = profile if is_timed else None
        verifier = Verifier(
            analysis,
            goal,
            Path(folder, model_in(path).name if path.is_dir() else output.name),
            timings,
            options.threads,
        )
        chosen, notes = best_model(analysis, planner, verifier, goal, options, progress)
        latency = chosen.costs.latency if is_timed else None
        trial = try_out(
            chosen.result,
            model.original,
            _to_time(given, target),
            options.threads,
            latency,
            decodes=bool(model.program.decoding),
        )
        report = report_on(chosen, analysis, planner.pricer, goal, trial, notes)
        if options.explain:
            report.tradeoff = _curve(analysis, planner, goal, options)
            report.graph = describe(analysis.graph, chosen.plan.picks)
        put_in_place(chosen.path.parent, path, output)
    progress("write", 1)
    return report


def analyse(
    model: Model,
    given: Data,
    target: Target,
    options: QuantizeOptions,
    cache_root: Path,
    progress: Progress,
) -> Analysis:
    # Read.
    program, module = model.program, model.program.module
    patterns = Patterns(module, options)
    samples, demands = given.samples, stated_demands(options, given.score)
    cache = cache_for(model, given, target, cache_root)

    # Measure the float model.
    unseen = after_silent_inputs(program, samples) if samples else {}
    measured = measure_float(model, given, target, cache)
    float_model, unmeasured = (None, measured) if isinstance(measured, str) else (measured, None)
    _require_measurable(target, options, demands, unmeasured)
    judge = Judge(program, float_model.reference, given, demands) if float_model else None
    if float_model and model.equalize(float_model, unseen, cache):
        float_model = inspected(model, float_model.reference, target, cache)
        patterns = Patterns(module, options)  # There may be new ops.
    constants = (
        float_model.constants if float_model else constants_of(program, target, is_measured=False)
    )
    shapes = float_model.shapes if float_model else {}

    # Build the graph, and calibrate the tensors that its kernels need.
    graph = legal_graph(module, target, model, Knowledge(constants, shapes, unseen))
    seen = calibrate(float_model, graph, cache, progress) if float_model else Calibration()
    apply_ranges(graph, module, seen.ranges, seen.wide_ranges, seen.channels)

    # Price every format.
    encoder = Encoder(module, seen.hessian, cache, model.short_scales)
    noise = measure_noise(graph, constants, float_model, seen, unseen, encoder, cache, progress)

    # The demands come in only here, so that what is cached above serves any of them.
    may_narrow = (lambda *_: True) if float_model or options.max_size else patterns.is_pinned
    offer_formats(graph, module, model, constants, patterns.pinned_float, may_narrow)
    return Analysis(
        model,
        samples,
        judge,
        unmeasured,
        graph,
        patterns,
        MeasuredEvidence(shapes, noise, model.storage(graph, constants)),
        workloads_of(float_model),
        lambda picks: encode_model(graph, picks, constants, encoder, noise.divisors),
    )


def tradeoff_curve(
    path: Path,
    samples: Path | None,
    options: TradeoffOptions,
    *,
    cache: Path,
    progress: Progress = quietly,
    external_data: Mapping[str, Path] | None = None,
) -> TradeoffReport:
    target, no_budgets = target_for(path, options.target), QuantizeOptions(**vars(options))
    profile = _named_profile(target, no_budgets)
    with opened(path, external_data, target, no_budgets, cache, progress) as model:
        given = read_data(model.program, path, samples, no_budgets)
        analysis = analyse(model, given, target, no_budgets, cache, progress)
    progress("solve", 0.9)
    goal, planner = _problem(analysis, no_budgets, (), profile)
    return _curve(analysis, planner, goal, no_budgets)


def compare_models(
    path: Path,
    quantized: Path,
    samples: Path,
    options: CompareOptions,
    *,
    cache: Path,
    progress: Progress = quietly,
    external_data: Mapping[str, Path] | None = None,
    quantized_data: Mapping[str, Path] | None = None,
    score: OwnScore | None = None,
) -> ComparisonReport:
    """Judge any quantizer's result, on all of the samples."""
    target, settings = target_for(path, options.target), QuantizeOptions(**vars(options))
    with (
        opened(path, external_data, target, settings, cache, progress) as model,
        model.counterpart(model_in(quantized), quantized_data) as other,
    ):
        given = read_data(model.program, path, samples, settings, score)
        progress("measure", 0.1)
        measured = measure_float(
            model,
            given,
            target,
            cache_for(model, given, target, cache, "compare"),
            calibrates=False,
        )
        if isinstance(measured, str):
            raise InputError(f"the models cannot be compared, since {measured}")
        judge = Judge(model.program, measured.reference, given)
        progress("verify", 0.4)
        verdict = judge.count(other.load())
        progress("verify", 0.8)
        trial = try_out(other, model.original, _to_time(given, target), options.threads)
        return comparison(other, model.original.bytes, target, trial, judge, verdict)


def with_statistics(
    path: Path,
    samples_path: Path,
    options: QuantizeOptions,
    *,
    cache: Path,
    progress: Progress = quietly,
) -> Module:
    """The prepared program, with the ranges that the samples show declared in it."""
    target = target_for(path, options.target)
    with opened(path, None, target, options, cache, progress) as model:
        program, given = model.program, read_data(model.program, path, samples_path, options)
        assert given.samples is not None
        constants = constants_of(program, target)
        inspector = model.inspector(constants, cache_for(model, given, target, cache))
        add_statistics(program, inspector, given.samples, progress)
    return program.module


def _to_time(given: Data, target: Target) -> Feed | None:
    return given.samples.largest() if given.samples and is_timed_here(target) else None


def _require_measurable(
    target: Target, options: QuantizeOptions, demands: Sequence[Demand], unmeasured: str | None
) -> None:
    needs = {
        **{each.scale.option: True for each in demands},
        "min_speedup": options.min_speedup is not None,
        "max_activation_memory": options.max_activation_memory is not None,
        f"the target '{target.name}'": not target.folds_constants,
    }
    for name, is_needed in needs.items():
        if is_needed and unmeasured:
            raise InputError(f"{name} needs the model to be run on samples, but {unmeasured}")


def _named_profile(target: Target, options: QuantizeOptions) -> SavedProfile | None:
    """It is read first, so that a faulty one is refused before the long steps."""
    return SavedProfile(Path(options.profile), target, options.threads) if options.profile else None


def _problem(
    analysis: Analysis,
    options: QuantizeOptions,
    demands: Sequence[Demand],
    profile: SavedProfile | None,
) -> tuple[Goal, Planner]:
    module, target, evidence = (
        analysis.model.program.module,
        analysis.graph.target,
        analysis.evidence,
    )
    task = analysis.judge.task if analysis.judge else None
    goal = goal_with_defaults(options, target, evidence.storage, demands, task)
    table = profile.latency if profile else with_threads(target.latency, options.threads)
    pricer = Pricer(module, analysis.graph, evidence, table, analysis.workloads)
    return goal, Planner(module, pricer, analysis.patterns, options.work_limit)


def _curve(
    analysis: Analysis, planner: Planner, goal: Goal, options: QuantizeOptions
) -> TradeoffReport:
    try:
        return tradeoff(planner, goal, decodes=bool(analysis.workloads))
    except ConflictError as error:
        raise conflict_error(options, goal, error.conflict, {}) from None
