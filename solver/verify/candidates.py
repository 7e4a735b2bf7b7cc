"""Writing a plan out, and measuring the file that results."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from quantsat.solver.analysis import Analysis
from quantsat.solver.backend import Result
from quantsat.solver.cache import digest_of
from quantsat.solver.graph.kernels import reads_weights_only
from quantsat.solver.graph.model import Picks
from quantsat.solver.measure.judge import Verdict
from quantsat.solver.measure.running import Runner
from quantsat.solver.measure.timing import time_ratio
from quantsat.solver.price.costs import Costs
from quantsat.solver.profile.file import SavedProfile
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.planner import Plan

# A model that computes just as the float one does can only time differently by chance.
_TIMING_CHANCE = 0.05
_SECONDS_FOR_A_BUDGET = 1.0
# Without samples, noise is the weights' summed relative error. Real models have 3 to 12 dB more.
_UNMEASURED = 4


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    path: Path
    result: Result
    costs: Costs
    """Measured where they can be, and else as predicted.

    Noise is to its limit as the worst metric's upper bound is to what was demanded.
    """
    verdict: Verdict = field(default_factory=Verdict)


class Verifier:
    def __init__(
        self,
        analysis: Analysis,
        goal: Goal,
        path: Path,
        timed_in: SavedProfile | None,
        threads: int,
    ) -> None:
        """Each candidate gets a folder beside `path`, and its name. `timed_in` keeps timings."""
        self._analysis, self._goal, self._path, self._profile = analysis, goal, path, timed_in
        self._threads = threads
        self._seen: dict[tuple[str, ...], Candidate] = {}

    def verify(self, plan: Plan, most_bytes: float) -> Candidate:
        key = tuple(kernel.name for kernel in plan.picks.values())
        if key not in self._seen:
            path = Path(mkdtemp(dir=self._path.parent), self._path.name)
            result = self._write(plan.picks, path)
            written = Candidate(plan, path, result, plan.costs._replace(bytes=result.bytes))
            if result.bytes > most_bytes and self._analysis.model.program.decoding:
                return written  # It is out anyway, and running a decoder takes long.
            self._seen[key] = self._measured(written)
        return replace(self._seen[key], plan=plan)

    def noise_with(self, picks: Picks) -> float:
        """For a model that is only tried, and never kept."""
        assert self._analysis.judge is not None
        with TemporaryDirectory(dir=self._path.parent) as folder:
            runner = self._write(picks, Path(folder, self._path.name)).load()
            return self._analysis.judge.count(runner).noise

    def _write(self, picks: Picks, path: Path) -> Result:
        return self._analysis.model.write(self._analysis.encode(picks), path)

    def _measured(self, written: Candidate) -> Candidate:
        plan, result, costs = written.plan, written.result, written.costs
        if (judge := self._analysis.judge) is None:
            return replace(written, costs=costs._replace(noise=costs.noise * _UNMEASURED))
        demands = self._goal.fidelity
        verdict = judge.estimate(result.load(), demands)
        excess = max(map(verdict.excess, demands), default=0)
        costs = costs._replace(
            noise=excess * self._goal.limits["noise"] if demands else verdict.noise
        )
        if self._profile:
            costs = costs._replace(latency=self._latency(plan, result, self._profile))
        return replace(written, costs=costs, verdict=verdict)

    def _latency(self, plan: Plan, result: Result, profile: SavedProfile) -> float:
        assert self._analysis.samples is not None
        feed = self._analysis.samples.largest()
        shapes = [array.shape for array in feed.values()]

        def timed() -> float:
            runner = result.load_for_timing(self._threads)
            return time_ratio(runner, self._original, feed, _SECONDS_FOR_A_BUDGET)

        key = digest_of(self._analysis.model.digest, result.digest, shapes)
        ratio = profile.timing(key, timed)
        graph = self._analysis.graph
        is_like_float = all(reads_weights_only(graph, *pick) for pick in plan.picks.items())
        return 1.0 if is_like_float and abs(ratio - 1) < _TIMING_CHANCE else ratio

    @cached_property
    def _original(self) -> Runner:
        return self._analysis.model.original.load_for_timing(self._threads)
