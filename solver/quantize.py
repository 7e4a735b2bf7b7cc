"""Quantizing an ONNX model: analyse it once, then search for a model that meets the demands."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from quantsat.solver import runtime
from quantsat.solver.analysis import analyse
from quantsat.solver.errors import ConflictError
from quantsat.solver.explain import report_on
from quantsat.solver.graph.export import describe
from quantsat.solver.graph.kernels import reads_weights_only, rule_out
from quantsat.solver.measure.fidelity import BROKEN
from quantsat.solver.options import QuantizeOptions, TradeoffOptions
from quantsat.solver.prepare.source import Source
from quantsat.solver.price.costs import Pricer
from quantsat.solver.profile.file import SavedProfile, is_timed_here
from quantsat.solver.profile.measure import own_profile
from quantsat.solver.progress import Progress
from quantsat.solver.report import QuantizationReport, TradeoffReport
from quantsat.solver.solve.curve import tradeoff
from quantsat.solver.solve.goal import (
    DEFAULT_SQNR_DB,
    OPTION_NAMES,
    Goal,
    conflict_error,
    noise_of,
    stated_goal,
)
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.targets import load_target
from quantsat.solver.verify.candidates import Candidate, Verifier
from quantsat.solver.verify.search import Search

DEFAULT_TARGET = "onnxruntime"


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
        tempfile.TemporaryDirectory(dir=output.parent, prefix=".quantsat-") as folder,
    ):
        job = _Job(Source(model, external_data), samples, options, cache, progress)
        chosen = job.search(Path(folder, output.name))
        report = job.report(chosen)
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
    with _numerics():
        job = _Job(Source(model, external_data), samples, no_budgets, cache, progress)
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
            SavedProfile(Path(options.profile), self._target) if options.profile else None
        )
        self._analysis = analyse(source, samples, self._target, options, cache, progress)
        if self._is_timed and not self._profile:
            self._profile = own_profile(self._target, cache, lambda step, _: progress(step, 0.85))
        self._goal = self._goal_with_defaults()
        self._planner = self._new_planner()
        self._notes = self._analysis.patterns.notes

    def search(self, path: Path) -> Candidate:
        """The best model that meets the goal, written with `path`'s name to a folder beside it."""
        timed_in = self._profile if self._is_timed else None
        verifier = Verifier(self._analysis, self._goal, path, timed_in)
        try:
            return self._search(verifier)
        except runtime.RunError as error:
            if self._target.float_ops != "allowed":
                raise
            self._keep_to_weights(error.message)
            return self._search(verifier)

    def report(self, chosen: Candidate) -> QuantizationReport:
        report = report_on(chosen, self._analysis, self._planner.pricer, self._goal, self._is_timed)
        report.notes[:0] = dict.fromkeys(self._notes)
        if self._options.explain:
            report.tradeoff = self.curve()
            report.graph = describe(self._analysis.graph, chosen.plan.picks)
        return report

    def curve(self) -> TradeoffReport:
        try:
            return tradeoff(self._planner, self._analysis.source.bytes)
        except ConflictError as error:
            raise conflict_error(self._options, self._goal, error.conflict, {}) from None

    def _search(self, verifier: Verifier) -> Candidate:
        rounds = count()

        def verify(plan: Plan) -> Candidate:
            # The number of rounds is not known, so each covers a share of what is left.
            self._progress("verify", 1 - 0.15 * 0.6 ** next(rounds))
            return verifier.verify(plan)

        try:
            chosen = Search(self._planner, verify).run(self._goal)
        except ConflictError as error:
            raise conflict_error(self._options, self._goal, error.conflict, error.nearest) from None
        if chosen.outputs and chosen.costs.noise >= BROKEN:
            message = "even the most faithful model within the budgets gives NaN or infinity"
            raise ConflictError(message, [OPTION_NAMES[budget] for budget in self._goal.limits])
        return chosen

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
        table = self._profile.latency if self._profile else self._target.latency
        pricer = Pricer(analysis.module, analysis.graph, analysis.evidence, table)
        return Planner(analysis.module, pricer, analysis.patterns, self._options.work_limit)

    def _goal_with_defaults(self) -> Goal:
        """The user's budgets, and the ones that hold unless the user trades them away."""
        goal = stated_goal(self._options, self._analysis.source.bytes)
        limits = dict(goal.limits)
        if self._analysis.reference and goal.objective != "fidelity":
            limits.setdefault("noise", noise_of(DEFAULT_SQNR_DB))
        can_be_float = self._target.float_ops == "allowed"
        if goal.objective == "balanced" and can_be_float and limits.keys() <= {"noise"}:
            limits["latency"] = 1.0
        return goal.within(limits)
