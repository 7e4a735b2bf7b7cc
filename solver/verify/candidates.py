"""Exporting a plan, and measuring the file that results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from quantsat.ir.formats import onnx
from quantsat.solver.analysis import Analysis
from quantsat.solver.cache import digest_of
from quantsat.solver.graph.kernels import reads_weights_only
from quantsat.solver.graph.model import Picks
from quantsat.solver.measure.fidelity import Finding
from quantsat.solver.options import Release
from quantsat.solver.prepare.source import model_digest
from quantsat.solver.price.costs import Costs
from quantsat.solver.profile.file import SavedProfile
from quantsat.solver.releases import oldest_release
from quantsat.solver.runtime import Purpose, Session, time_ratio
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.planner import Plan
from quantsat.solver.verify.validity import require_loadable

# A model that computes just as the float one does can only time differently by chance.
_TIMING_CHANCE = 0.05
_SECONDS_FOR_A_BUDGET = 1.0
# Without samples, noise is the weights' summed relative error. Real models have 3 to 12 dB more.
_UNMEASURED = 4


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    path: Path
    needs: Release
    costs: Costs
    """Measured where they can be, and else as predicted. Noise is at its upper bound."""
    outputs: Sequence[Finding] = ()
    """The noise of each output on the held-out samples."""

    @property
    def noise(self) -> float:
        """The worst output's, as it was measured."""
        return _worst(self.outputs)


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

    def verify(self, plan: Plan) -> Candidate:
        key = tuple(kernel.name for kernel in plan.picks.values())
        if key not in self._seen:
            folder = mkdtemp(dir=self._path.parent)
            self._seen[key] = self._measure(plan, Path(folder, self._path.name))
        return replace(self._seen[key], plan=plan)

    def noise_with(self, picks: Picks) -> float:
        """For a model that is only tried, and never kept."""
        assert self._analysis.reference is not None
        with TemporaryDirectory(dir=self._path.parent) as folder:
            self._write(picks, path := Path(folder, self._path.name))
            return _worst(self._analysis.reference.noise_of(Session(path), bounded=False)[0])

    def timed(self, path: Path, seconds: float) -> float:
        """A model's time over the float model's."""
        assert self._analysis.samples is not None
        session = Session(path, Purpose.TIMING, self._threads)
        return time_ratio(session, self._original, self._analysis.samples.largest(), seconds)

    def _write(self, picks: Picks, path: Path) -> Release:
        module = self._analysis.exporter.export(picks)
        onnx.write(module, path, self._analysis.source.interface)
        onnx.release_pages(self._analysis.module)
        return oldest_release(module)

    def _measure(self, plan: Plan, path: Path) -> Candidate:
        needs = self._write(plan.picks, path)
        costs = plan.costs._replace(
            bytes=sum(file.stat().st_size for file in path.parent.iterdir())
        )
        if (reference := self._analysis.reference) is None:
            require_loadable(path, self._analysis.source.path)
            return Candidate(plan, path, needs, costs._replace(noise=costs.noise * _UNMEASURED))
        outputs, bound = reference.noise_of(Session(path), bounded="noise" in self._goal.limits)
        costs = costs._replace(noise=bound)
        if self._profile:
            costs = costs._replace(latency=self._latency(plan, path, self._profile))
        return Candidate(plan, path, needs, costs, outputs)

    def _latency(self, plan: Plan, path: Path, profile: SavedProfile) -> float:
        assert self._analysis.samples is not None
        shapes = [array.shape for array in self._analysis.samples.largest().values()]
        key = digest_of(self._analysis.source.digest, model_digest(path), shapes)
        ratio = profile.timing(key, lambda: self.timed(path, _SECONDS_FOR_A_BUDGET))
        graph = self._analysis.graph
        is_like_float = all(reads_weights_only(graph, *pick) for pick in plan.picks.items())
        return 1.0 if is_like_float and abs(ratio - 1) < _TIMING_CHANCE else ratio

    @cached_property
    def _original(self) -> Session:
        return Session(self._analysis.source.path, Purpose.TIMING, self._threads)


def _worst(outputs: Sequence[Finding]) -> float:
    return max((each.noise.measured for each in outputs), default=0)
