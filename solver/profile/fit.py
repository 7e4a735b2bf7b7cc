"""Fitting a latency table's coefficients to the timings of whole models."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Module
from quantsat.solver.graph.model import ConstraintGraph, Picks
from quantsat.solver.price import latency
from quantsat.solver.price.latency import CONVERT, RUN
from quantsat.solver.read.values import declared_shape
from quantsat.solver.targets import FLOAT, LatencyTable
from quantsat.solver.targets.schema import Feature

Coefficient = tuple[str, str, Feature]

LOOSE, STIFF = 0.08, 0.6
"""How strongly a coefficient is held to the target's own where the timings say little about it.

Where several kernels run nearly the same code, a loose fit would tell them apart by chance.
"""
_LARGEST_CHANGE = 5


class Timing(NamedTuple):
    amounts: Counter[Coefficient]
    nanoseconds: float


def fitted(
    table: LatencyTable, timings: Sequence[Timing], stiffness: float = LOOSE
) -> LatencyTable:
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
    system = np.vstack([shares * overall, stiffness * np.eye(len(own))])
    wanted = np.concatenate([np.ones(len(timings)), np.full(len(own), stiffness)])
    found = lsq_linear(system, wanted, bounds=(1 / _LARGEST_CHANGE, _LARGEST_CHANGE)).x
    factors = dict(zip(own, found, strict=True))
    timed = {key[:2] for key, share in zip(own, shares.sum(0), strict=True) if share}
    result: LatencyTable = {
        row: {kernel: {} for kernel in kernels} for row, kernels in table.items()
    }
    for (row, kernel, feature), value in own.items():
        # A kernel that no workload takes, such as a decoding step's, keeps its ratio to float.
        factor = factors.get((row, kernel if (row, kernel) in timed else FLOAT, feature), 1)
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
        computed = source.picked_format(picks)
        for format in graph.conversions(value, picks):
            for step, _ in latency.conversion_steps(computed, format):
                count(CONVERT, step, latency.conversion_features(declared_shape(value)))
    return total
