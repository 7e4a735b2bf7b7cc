"""Exporting a plan, and measuring the file that results."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

from quantsat.ir.formats import onnx
from quantsat.solver.analysis import Analysis
from quantsat.solver.cache import digest_of
from quantsat.solver.graph.kernels import reads_weights_only
from quantsat.solver.prepare.source import Source
from quantsat.solver.price.costs import Costs
from quantsat.solver.profile.file import SavedProfile
from quantsat.solver.runtime import Purpose, RunError, Session, UnknownOpError, time_ratio
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.planner import Plan

# A model that computes just as the float one does can only time differently by chance.
_TIMING_CHANCE = 0.05


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    path: Path
    costs: Costs
    """Measured where they can be, and else as predicted. Noise is at its upper bound."""
    outputs: Mapping[str, float]
    """The noise of each output on the held-out samples."""


class Verifier:
    def __init__(
        self, analysis: Analysis, goal: Goal, path: Path, timed_in: SavedProfile | None
    ) -> None:
        """Each candidate gets a folder beside `path`, and its name. `timed_in` keeps timings."""
        self._analysis, self._goal, self._path, self._profile = analysis, goal, path, timed_in
        self._seen: dict[tuple[str, ...], Candidate] = {}

    def verify(self, plan: Plan) -> Candidate:
        key = tuple(kernel.name for kernel in plan.picks.values())
        if key not in self._seen:
            folder = mkdtemp(dir=self._path.parent)
            self._seen[key] = self._measure(plan, Path(folder, self._path.name))
        seen = self._seen[key]
        return Candidate(plan, seen.path, seen.costs, seen.outputs)

    def _measure(self, plan: Plan, path: Path) -> Candidate:
        onnx.write(self._analysis.exporter.export(plan.picks), path)
        onnx.release_pages(self._analysis.module)
        costs = plan.costs._replace(
            bytes=sum(file.stat().st_size for file in path.parent.iterdir())
        )
        if (reference := self._analysis.reference) is None:
            self._check_that_it_loads(path)
            return Candidate(plan, path, costs, {})
        outputs, bound = reference.noise_of(Session(path), bounded="noise" in self._goal.limits)
        costs = costs._replace(noise=bound)
        if self._profile:
            costs = costs._replace(latency=self._latency(plan, path, self._profile))
        return Candidate(plan, path, costs, outputs)

    def _check_that_it_loads(self, path: Path) -> None:
        try:
            Session(path, Purpose.LOADING)
        except UnknownOpError:
            pass
        except RunError:
            self._analysis.source.session()  # If the original fails too, report that instead.
            raise

    def _latency(self, plan: Plan, path: Path, profile: SavedProfile) -> float:
        assert self._analysis.reference is not None
        feed = self._analysis.reference.samples.largest()
        shapes = [array.shape for array in feed.values()]
        key = digest_of(self._analysis.source.digest, Source(path, None).digest, shapes)
        ratio = profile.timing(
            key, lambda: time_ratio(Session(path, Purpose.TIMING), self._original, feed)
        )
        graph = self._analysis.graph
        is_like_float = all(reads_weights_only(graph, *pick) for pick in plan.picks.items())
        return 1.0 if is_like_float and abs(ratio - 1) < _TIMING_CHANCE else ratio

    @cached_property
    def _original(self) -> Session:
        return self._analysis.source.session(Purpose.TIMING)
