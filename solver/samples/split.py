"""Which samples calibrate, and which are held out to judge the result.

A sample that all but repeats a calibration sample, as the next frame of a video does, would vouch
for a model that fits only those. So the held-out samples have no near twin on either side.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.samples.feeds import Feed, Samples

MOST_HELD_OUT = 256
_HELD_OUT_SHARE = 4
_SKETCH_SIZE = 256
# Samples that vary in fewer numbers lie close to each other by chance.
_FEWEST_VARYING = 32
# Twins' squared distance is under this share of what is usual between two samples.
_TWIN_DISTANCE = 1 / 8


@dataclass(frozen=True)
class Split:
    calibration: list[int]
    held_out: list[int]


def split(samples: Samples) -> Split:
    # A fixed shuffle, as samples often come sorted.
    order = np.random.default_rng(0).permutation(len(samples)).tolist()
    candidates = order[: _HELD_OUT_SHARE * MOST_HELD_OUT]
    sketches = np.array([_sketch(samples[index]) for index in candidates])
    twins = _Twins(sketches)
    distinct: list[int] = []
    for position, sketch in enumerate(sketches):
        if not twins.has_twin(sketch, sketches[distinct]):
            distinct.append(position)
    chosen = distinct[: max(len(distinct) // _HELD_OUT_SHARE, 1)]
    held_out = dict.fromkeys(candidates[position] for position in chosen)
    held_sketches = sketches[chosen]
    calibration = [
        index
        for index in order
        if index not in held_out and not twins.has_twin(_sketch(samples[index]), held_sketches)
    ]
    return Split(calibration, list(held_out))


class _Twins:
    """Learns from some sketches how far apart samples usually are."""

    def __init__(self, sketches: Array) -> None:
        variances = sketches.var(0)
        varies = variances > 1e-12 * np.square(sketches).mean(0)
        self._weights = np.divide(1, variances, out=np.zeros_like(variances), where=varies)
        self._limit = 0.0
        if varies.sum() >= _FEWEST_VARYING:
            # Neighbours in the shuffle are random pairs. Some may be twins, and some outliers.
            usual = np.quantile(np.square(np.diff(sketches, axis=0)) @ self._weights, 0.75)
            self._limit = _TWIN_DISTANCE * float(usual)

    def has_twin(self, sketch: Array, others: Array) -> bool:
        return bool((np.square(others - sketch) @ self._weights < self._limit).any())


def _sketch(feed: Feed) -> Array:
    """A few signed sums of the float inputs, which lie about as far apart as the samples do."""
    floats = [array.ravel() for array in feed.values() if array.dtype.kind == "f"]
    padding = np.zeros(-sum(map(len, floats)) % _SKETCH_SIZE, np.float32)
    rows = np.concatenate([*floats, padding]).reshape(-1, _SKETCH_SIZE)
    return np.asarray((rows * _signs(len(rows))).sum(0, dtype=np.float64))


@lru_cache(maxsize=1)
def _signs(rows: int) -> Array:
    return np.random.default_rng(0).integers(2, size=(rows, _SKETCH_SIZE), dtype=np.int8) * 2 - 1
