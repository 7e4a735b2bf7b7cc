"""Which samples calibrate, and which are held out to judge the result.

A sample that all but repeats a calibration sample, as the next frame of a video does, would vouch
for a model that fits only those. So the held-out samples have no near twin on either side.
"""

import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.samples.feeds import Feed, Samples

MOST_HELD_OUT = 256
_HELD_OUT_SHARE = 4
_SKETCH_SIZE = 256
# Inputs that vary in fewer numbers lie close to each other by chance.
_FEWEST_VARYING = 32
# Twins' squared distance is at most this share of either one's from the typical sample.
_TWIN_DISTANCE = 1 / 16
_MASKED = -1e4


@dataclass(frozen=True)
class Split:
    calibration: list[int]
    held_out: list[int]


def split(samples: Samples) -> Split:
    # A fixed shuffle, as samples often come sorted.
    order = np.random.default_rng(0).permutation(len(samples)).tolist()
    candidates = order[: _HELD_OUT_SHARE * MOST_HELD_OUT]
    sketches = np.array([_sketch(samples[index]) for index in candidates])
    twins = _Twins(sketches, [array.dtype.kind == "f" for array in samples[0].values()])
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
    """Two samples are twins if each of their inputs is nearly the same, or for integers, the same.

    Nearness is relative to the pair itself, so that quiet samples among loud ones stay distinct.
    """

    def __init__(self, sketches: Array, is_float: list[bool]) -> None:
        self._typical = np.median(sketches, axis=0)
        varying = (sketches != sketches[0]).any(0).sum(-1)
        self._shares = _TWIN_DISTANCE * (np.array(is_float) & (varying >= _FEWEST_VARYING))

    def has_twin(self, sketch: Array, others: Array) -> bool:
        scale = np.minimum(_squared(sketch - self._typical), _squared(others - self._typical))
        return bool((_squared(others - sketch) <= self._shares * scale).all(-1).any())


def _squared(vectors: Array) -> Array:
    return np.asarray(np.einsum("...i,...i", vectors, vectors))


def _sketch(feed: Feed) -> Array:
    """A few signed sums of each input, which lie about as far apart as the inputs do."""
    sums = []
    for array in feed.values():
        padding = np.zeros(-array.size % _SKETCH_SIZE)
        rows = np.concatenate([_as_numbers(array), padding]).reshape(-1, _SKETCH_SIZE)
        sums.append((rows * _signs(len(rows))).sum(0))
    return np.array(sums)


def _as_numbers(array: Array) -> Array:
    if array.dtype.kind == "U":
        return np.array([zlib.crc32(ascii(text).encode()) for text in array.flat], np.float64)
    return np.nan_to_num(array.ravel().astype(np.float64), neginf=_MASKED)


@lru_cache(maxsize=8)
def _signs(rows: int) -> Array:
    return np.random.default_rng(0).integers(2, size=(rows, _SKETCH_SIZE), dtype=np.int8) * 2 - 1
