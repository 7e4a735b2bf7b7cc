"""A model's outputs as plain arrays, and which of their positions belong to which sample."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.samples.feeds import Feed

ByOutput = dict[str, Array]


def as_arrays(names: Sequence[str], outputs: Sequence[Any]) -> ByOutput:
    """Each tensor of a sequence becomes an output of its own, and a sequence of maps a matrix."""
    pairs = zip(names, outputs, strict=True)
    return {key: array for name, output in pairs for key, array in _arrays_in(name, output)}


def _arrays_in(name: str, output: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(output, np.ndarray):
        yield name, output.astype(str) if output.dtype.hasobject else output
    elif isinstance(output, list) and output and isinstance(output[0], dict):
        yield name, np.array([[*each.values()] for each in output])
    elif isinstance(output, list):
        for index, item in enumerate(output):
            yield from _arrays_in(f"{name}[{index}]", item)


def is_float(array: Array) -> bool:
    return array.dtype.kind == "f"


def sample_count(array: Array, feed: Feed) -> int:
    """How many samples lie along the array's first axis, or 1 if that is no batch."""
    sizes = {len(input) for input in feed.values() if input.ndim}
    return len(array) or 1 if array.ndim and sizes == {len(array)} else 1


def real_positions(array: Array, feed: Feed) -> Array | None:
    """Which rows of a [batch, position, feature] array are no padding, if `attention_mask` says."""
    mask = feed.get("attention_mask")
    if mask is None or mask.ndim != 2 or array.ndim != 3 or len(array) != len(mask):
        return None
    # A decoder's mask starts with the positions in its cache, of [batch, head, position, feature].
    cached = mask.shape[1] - array.shape[1]
    if cached and not any(each.ndim == 4 and each.shape[2] == cached for each in feed.values()):
        return None
    # A mask that is added to the scores has the opposite sense: 0 is real, and padding far below.
    real: Array = (mask == 0 if (mask < 0).any() else mask != 0)[:, cached:]
    return real if real.any() else None
