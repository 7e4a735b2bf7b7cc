"""Timing a target's kernels on small networks, to fit its latency table."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from quantsat.solver.backend import Model
from quantsat.solver.cache import Cache
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.model import encode_model
from quantsat.solver.graph.kernels import settle_kernels
from quantsat.solver.graph.legality import Knowledge, legal_graph
from quantsat.solver.graph.model import ConstraintGraph, Picks, Site
from quantsat.solver.graph.propagate import propagate
from quantsat.solver.measure.timing import seconds_of
from quantsat.solver.price.latency import with_threads
from quantsat.solver.profile.fit import Timing, amounts, fitted
from quantsat.solver.progress import Progress, reporting
from quantsat.solver.ranges import Range
from quantsat.solver.read.values import declared_shape, floats_defined_by
from quantsat.solver.read.weights import find_constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL, Kernel, LatencyTable, Target

W = TypeVar("W")

_RUNS = 7
# No timing depends on a range, as long as it lets a Relu or Clip fuse.
_ANY_RANGE = Range(0, 6)


def fit_on(
    workloads: Sequence[W],
    opened: Callable[[W, Path], tuple[Model, Feed]],
    target: Target,
    threads: int,
    progress: Progress,
    stiffness: float,
) -> LatencyTable:
    """`opened` makes a model and a feed of a workload, with a folder for its files."""
    timings: list[Timing] = []
    for workload in reporting(iter(workloads), len(workloads), progress, "profile", 0, 1):
        with tempfile.TemporaryDirectory() as name:
            timings += _time_kernels(*opened(workload, Path(name)), target, threads, Path(name))
    return fitted(with_threads(target.latency, threads), timings, stiffness)


def _time_kernels(
    model: Model, feed: Feed, target: Target, threads: int, folder: Path
) -> Iterator[Timing]:
    """One timing for each kernel that applies, with all the ops that can take it doing so."""
    module = model.program.module
    constants = find_constants(module, is_measured=False)
    shapes = {v: declared_shape(v) for op in module.walk() for v in floats_defined_by(op)}
    graph = legal_graph(module, target, model, Knowledge(constants, shapes, {}))
    propagate(graph, dict.fromkeys(graph.sources, _ANY_RANGE))
    settle_kernels(graph, module, ())
    encoder = Encoder(module, lambda _: None, Cache(folder), model.short_scales)
    divisors = {v: np.full(shape[-1:], 2, np.float32) for v, shape in shapes.items()}
    names = dict.fromkeys(k.name for s in graph.sites if not s.is_constant for k in s.kernels)
    plans = [_picks(graph, name) for name in names]
    encodings = (encode_model(graph, picks, constants, encoder, divisors) for picks in plans)
    results = (model.write(each, folder / f"result{at}") for at, each in enumerate(encodings))
    runners = [result.load_for_timing(threads) for result in results]
    # Runs alternate, so that other load on the machine does not favour one kernel.
    runs = [[seconds_of(runner, feed) for runner in runners] for _ in range(_RUNS)]
    for picks, seconds in zip(plans, np.min(runs, axis=0), strict=True):
        yield Timing(amounts(module, graph, picks), 1e9 * seconds)


def _picks(graph: ConstraintGraph, name: str) -> Picks:
    def named(site: Site, wanted: str) -> Kernel:
        return next((kernel for kernel in site.kernels if kernel.name == wanted), FLOAT_KERNEL)

    picks = {site: named(site, name) for site in graph.sites if not site.is_constant}
    for site in graph.sites:
        if site.is_constant:
            formats = (
                use.format_in(picks[use.site]) for use in graph.uses(site.op.result) if use.site
            )
            picks[site] = named(site, next(formats, FLOAT))
    return picks
