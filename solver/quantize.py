"""Quantizing an ONNX model: analyse it once, then search for a model that meets the demands."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from quantsat.solver import runtime
from quantsat.solver.analysis import analyse
from quantsat.solver.errors import ConflictError
from quantsat.solver.explain import Trial, report_on
from quantsat.solver.graph.export import describe
from quantsat.solver.graph.kernels import reads_weights_only, rule_out
from quantsat.solver.measure.fidelity import BROKEN
from quantsat.solver.options import QuantizeOptions, TradeoffOptions, size_in_bytes, split_pin
from quantsat.solver.prepare.source import Source, snapshot
from quantsat.solver.price.costs import Pricer
from quantsat.solver.price.latency import with_threads
from quantsat.solver.profile.file import SavedProfile, is_timed_here
from quantsat.solver.profile.measure import own_profile
from quantsat.solver.progress import Progress
from quantsat.solver.report import QuantizationReport, TradeoffReport
from quantsat.solver.solve.curve import tradeoff
from quantsat.solver.solve.goal import (
    DEFAULT_SQNR_DB,
    FLOOR_SQNR_DB,
    OPTION_NAMES,
    Goal,
    conflict_error,
    noise_of,
    stated_goal,
)
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.targets import FLOAT, load_target
from quantsat.solver.verify.blame import Blame
from quantsat.solver.verify.candidates import Candidate, Verifier
from quantsat.solver.verify.loading import measure_loading
from quantsat.solver.verify.search import Search
from quantsat.solver.verify.validity import require_valid

DEFAULT_TARGET = "onnxruntime"
_TIMING_SECONDS = 0.3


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
    with (
        _numerics(),
        snapshot(model, external_data) as source,
        tempfile.TemporaryDirectory(dir=output.parent, prefix=".quantsat-") as folder,
    ):
        job = _Job(source, samples, options, cache, progress)
        chosen, report = job.run(Path(folder, output.name))
        # The data file goes first, so that the model never names one that is not there yet.
        for file in sorted(chosen.path.parent.iterdir(), reverse=True):
            file.replace(output.with_name(file.name))
    progress("write", 1)
    return report


def tradeoff_curve(
    model: Path,
    samples: Path | None,
    options: TradeoffOptions,
    *,
    cache: Path,
    progress: Progress = lambda step, done: None,
    external_data: Mapping[str, Path] | None = None,
) -> TradeoffReport:
    no_budgets = QuantizeOptions(**vars(options))
    with _numerics(), snapshot(model, external_data) as source:
        job = _Job(source, samples, no_budgets, cache, progress)
    progress("solve", 0.9)
    return job.curve()


@contextmanager
def _numerics() -> Iterator[None]:
    # How BLAS splits a sum among threads changes its last bits, and so at times a weight.
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        yield


class _Job:
    """One model's analysis, and the searches on it for one set of options."""

    def __init__(
        self,
        source: Source,
        samples: Path | None,
        options: QuantizeOptions,
        cache: Path,
        progress: Progress,
    ) -> None:
        self._options, self._progress = options, progress
        self._target = load_target(options.target or DEFAULT_TARGET)
        self._is_timed = options.min_speedup is not None and is_timed_here(self._target)
        # A named profile is read first, so that a faulty one is refused before the long steps.
        self._profile = (
            SavedProfile(Path(options.profile), self._target, options.threads)
            if options.profile
            else None
        )
        self._analysis = analyse(source, samples, self._target, options, cache, progress)
        if self._is_timed and not self._profile:
            self._profile = own_profile(
                self._target, cache, lambda step, _: progress(step, 0.85), options.threads
            )
        self._goal = self._goal_with_defaults()
        self._planner = self._new_planner()
        self._notes = self._analysis.patterns.notes

    def run(self, path: Path) -> tuple[Candidate, QuantizationReport]:
        """The best model that meets the goal, written with `path`'s name to a folder beside it."""
        timed_in = self._profile if self._is_timed else None
        verifier = Verifier(self._analysis, self._goal, path, timed_in, self._options.threads)
        try:
            chosen = self._search(verifier)
        except runtime.RunError as error:
            if self._target.float_ops != "allowed":
                raise
            self._keep_to_weights(error.message)
            chosen = self._search(verifier)
        return chosen, self._report(chosen, self._trial(chosen, verifier))

    def _trial(self, chosen: Candidate, verifier: Verifier) -> Trial:
        paths, threads = (chosen.path, self._analysis.source.path), self._options.threads
        loading, float_loading = (measure_loading(path, threads) for path in paths)
        latency = chosen.costs.latency if self._is_timed else None
        can_be_timed = self._analysis.samples and float_loading and is_timed_here(self._target)
        if latency is None and can_be_timed:
            latency = verifier.timed(chosen.path, _TIMING_SECONDS)
        return Trial(latency, loading, float_loading)

    def _report(self, chosen: Candidate, trial: Trial) -> QuantizationReport:
        report = report_on(chosen, self._analysis, self._planner.pricer, self._goal, trial)
        report.notes[:0] = dict.fromkeys(self._notes)
        if self._options.explain:
            report.tradeoff = self.curve()
            report.graph = describe(self._analysis.graph, chosen.plan.picks)
        return report

    def curve(self) -> TradeoffReport:
        try:
            return tradeoff(self._planner, self._goal)
        except ConflictError as error:
            raise conflict_error(self._options, self._goal, error.conflict, {}) from None

    def _search(self, verifier: Verifier) -> Candidate:
        rounds = count()

        def verify(plan: Plan) -> Candidate:
            # The number of rounds is not known, so each covers a share of what is left.
            self._progress("verify", 1 - 0.15 * 0.6 ** next(rounds))
            return verifier.verify(plan)

        blame = Blame(self._planner, verifier.noise_with)
        try:
            chosen = Search(self._planner, verify, blame).run(self._goal)
        except ConflictError as error:
            raise self._in_the_user_s_terms(error) from None
        if chosen.outputs and chosen.costs.noise >= BROKEN:
            message = "even the most faithful model within the budgets gives NaN or infinity"
            raise ConflictError(
                message, [OPTION_NAMES[each] for each in self._goal.limits if each != "loaded"]
            )
        require_valid(chosen.path, self._analysis.source.path, self._target)
        return chosen

    def _in_the_user_s_terms(self, error: ConflictError) -> ConflictError:
        nearest = dict(error.nearest)
        remark = "The SQNR must be met with a margin, so that it holds on new inputs too"
        if self._analysis.reference is None:
            nearest.pop("noise", None)
            remark = f"The SQNR is only estimated, since {self._analysis.unmeasured}"
        return conflict_error(self._options, self._goal, error.conflict, nearest, remark)

    def _keep_to_weights(self, failure: str) -> None:
        """Give up the integer kernels, one of which ONNX Runtime turned out not to accept."""
        graph, refusal = self._analysis.graph, "ONNX Runtime refused this model's integer kernels"
        rule_out(
            graph,
            lambda site, k: (
                None if site.is_constant or reads_weights_only(graph, site, k) else refusal
            ),
        )
        self._planner = self._new_planner()
        self._notes.append(f"Only weights were quantized. With integer kernels, {failure}")

    def _new_planner(self) -> Planner:
        analysis = self._analysis
        table = (
            self._profile.latency
            if self._profile
            else with_threads(self._target.latency, self._options.threads)
        )
        pricer = Pricer(analysis.module, analysis.graph, analysis.evidence, table)
        return Planner(analysis.module, pricer, analysis.patterns, self._options.work_limit)

    def _goal_with_defaults(self) -> Goal:
        """The user's budgets, and the ones that hold unless the user trades them away."""
        options, footprint = self._options, self._analysis.evidence.footprint
        goal = stated_goal(options, self._analysis.source.bytes)
        limits = dict(goal.limits)
        if self._analysis.reference and goal.objective != "fidelity":
            limits.setdefault("noise", noise_of(DEFAULT_SQNR_DB))
        elif "bytes" in limits or "latency" in limits:
            limits.setdefault("noise", noise_of(FLOOR_SQNR_DB))
        # Any other demand may be worth some speed to the user who made it.
        has_others = options.max_memory or any(split_pin(pin)[1] != FLOAT for pin in options.pin)
        can_be_float = self._target.float_ops == "allowed" and not has_others
        if goal.objective == "balanced" and can_be_float and limits.keys() <= {"noise"}:
            limits["latency"] = 1.0
        limits["loaded"] = (
            size_in_bytes(options.max_memory, footprint.float_bytes)
            if options.max_memory
            else footprint.default_limit
        )
        return replace(goal, limits=limits, original_loaded=footprint.float_bytes)
