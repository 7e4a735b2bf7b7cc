"""Measuring a profile: time the workloads with each kernel, and fit the coefficients to that."""

import statistics
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.solver import runtime
from quantsat.solver.cache import Cache, digest_of
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.kernels import drop_unreachable_kernels, rule_out, settle_kernels
from quantsat.solver.graph.model import ConstraintGraph, Picks, Site
from quantsat.solver.graph.onnx_objections import OnnxObjections
from quantsat.solver.graph.propagate import propagate
from quantsat.solver.locks import locked
from quantsat.solver.prepare.source import Source
from quantsat.solver.prepare.weights import find_constants
from quantsat.solver.price import latency
from quantsat.solver.price.latency import CONVERT, RUN, declared_shape
from quantsat.solver.profile.file import Profile, SavedProfile, is_timed_here, save
from quantsat.solver.profile.workloads import Workload, workloads
from quantsat.solver.progress import Progress, reporting
from quantsat.solver.ranges import Range
from quantsat.solver.releases import Features
from quantsat.solver.rewrite.export import Exporter
from quantsat.solver.runtime import Purpose, Session
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL, Kernel, LatencyTable, Target
from quantsat.solver.targets.schema import Feature

Coefficient = tuple[str, str, Feature]

_RUNS = 7
# How strongly a coefficient is held to the target's own where the timings say little about it.
_STIFFNESS = 0.08
_LARGEST_CHANGE = 5
# No timing depends on a range, as long as it lets a Relu or Clip fuse.
_ANY_RANGE = Range(0, 6)


class Timing(NamedTuple):
    amounts: Counter[Coefficient]
    nanoseconds: float


def measure_profile(target: Target, output: Path, progress: Progress, threads: int = 1) -> None:
    """Time this machine's kernels and conversions, and save the target's table fitted to them."""
    if not is_timed_here(target) or not target.latency:
        raise InputError(
            f"the target '{target.name}' does not run here, or has no latency table to fit"
        )
    models = list(workloads())
    results = (list(time_kernels(each, target, threads)) for each in models)
    timings = [
        t for each in reporting(results, len(models), progress, "profile", 0, 1) for t in each
    ]
    table = fitted(latency.with_threads(target.latency, threads), timings)
    save(Profile(target=target.name, threads=threads, latency=table), output)


def own_profile(target: Target, folder: Path, progress: Progress, threads: int) -> SavedProfile:
    """This machine's profile, which is measured the first time that it is needed."""
    name = digest_of(target.model_dump_json(), runtime.VERSION, threads)[:16]
    # Of builds that start together one measures, or they would each price by another table.
    with locked(folder / f"profile-{name}.lock"):
        if not (path := folder / f"profile-{name}.json").exists():
            measure_profile(target, path, progress, threads)
            path.chmod(0o600)
    return SavedProfile(path, target, threads)


def time_kernels(workload: Workload, target: Target, threads: int) -> Iterator[Timing]:
    """One timing for each kernel that applies, with all the ops that can take it doing so."""
    model, input = workload
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.onnx")).write_bytes(model.SerializeToString())
        module = Source(path, path.stat().st_size).prepared(target)
        graph, exporter = _exporter(module, target, Cache(Path(folder)))
        names = dict.fromkeys(k.name for s in graph.sites if not s.is_constant for k in s.kernels)
        plans = [_picks(graph, name) for name in names]
        sessions = [Session.of(exporter.export(picks), Purpose.TIMING, threads) for picks in plans]
    # Runs alternate, so that other load on the machine does not favour one kernel.
    runs = [[session.seconds({"input": input}) for session in sessions] for _ in range(_RUNS)]
    for picks, seconds in zip(plans, np.min(runs, axis=0), strict=True):
        yield Timing(amounts(module, graph, picks), 1e9 * seconds)


def fitted(table: LatencyTable, timings: Sequence[Timing]) -> LatencyTable:
    """The table with each coefficient scaled so that the timings' relative errors are least."""
    from scipy.optimize import lsq_linear  # Slow to import, and most runs have a profile.

    own = {
        (row, kernel, feature): value
        for row, kernels in table.items()
        for kernel, features in kernels.items()
        for feature, value in features.items()
    }
    shares = np.array(
        [[v * t.amounts[key] / t.nanoseconds for key, v in own.items()] for t in timings]
    )
    overall = 1 / statistics.median(shares.sum(1))
    system = np.vstack([shares * overall, _STIFFNESS * np.eye(len(own))])
    wanted = np.concatenate([np.ones(len(timings)), np.full(len(own), _STIFFNESS)])
    factors = lsq_linear(system, wanted, bounds=(1 / _LARGEST_CHANGE, _LARGEST_CHANGE)).x
    result: LatencyTable = {
        row: {kernel: {} for kernel in kernels} for row, kernels in table.items()
    }
    for ((row, kernel, feature), value), factor in zip(own.items(), factors, strict=True):
        result[row][kernel][feature] = float(f"{value * factor * overall:.3g}")
    return result


def amounts(module: Module, graph: ConstraintGraph, picks: Picks) -> Counter[Coefficient]:
    """How much of each coefficient a model's predicted time is made of."""
    total: Counter[Coefficient] = Counter()

    def count(op_name: str, kernel: str, features: latency.Features) -> None:
        if row := latency.row_for(graph.target.latency, op_name, kernel):
            total.update({(row, kernel, name): round(amount) for name, amount in features.items()})

    count(RUN, FLOAT, {"call": 1})
    kernels = {site.op: kernel.name for site, kernel in picks.items()}
    for op, features in latency.model_features(module, declared_shape).items():
        count(op.name, kernels.get(op, FLOAT), features)
    for value, source in graph.sources.items():
        if source.site and source.site.is_constant:
            continue
        computed = source.format_in(picks[source.site]) if source.site else FLOAT
        wanted = {use.format_in(picks[use.site]) for use in graph.uses[value] if use.site}
        for format in wanted | ({FLOAT} if graph.has_float_user(value) else set()):
            for step, _ in latency.conversion_steps(computed, format):
                count(CONVERT, step, latency.conversion_features(declared_shape(value)))
    return total


def _exporter(module: Module, target: Target, cache: Cache) -> tuple[ConstraintGraph, Exporter]:
    constants = find_constants(module, is_measured=False)
    graph = build_graph(module, target)
    rule_out(
        graph, OnnxObjections(graph, constants, {v: declared_shape(v) for v in graph.sources}, {})
    )
    drop_unreachable_kernels(graph)
    propagate(graph, dict.fromkeys(graph.sources, _ANY_RANGE))
    settle_kernels(graph, module, ())
    encoder = Encoder(module, lambda _: None, cache, short_scales=True)
    return graph, Exporter(
        module,
        graph,
        constants,
        encoder,
        lambda input: np.full(declared_shape(input)[-1], 2, np.float32),
        Features.of(module, None),
    )


def _picks(graph: ConstraintGraph, name: str) -> Picks:
    def named(site: Site, wanted: str) -> Kernel:
        return next((kernel for kernel in site.kernels if kernel.name == wanted), FLOAT_KERNEL)

    picks = {site: named(site, name) for site in graph.sites if not site.is_constant}
    for site in graph.sites:
        if site.is_constant:
            formats = (
                use.format_in(picks[use.site]) for use in graph.uses[site.op.result] if use.site
            )
            picks[site] = named(site, next(formats, FLOAT))
    return picks
