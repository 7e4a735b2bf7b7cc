"""Where in a quantized model the error grows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.metrics.sqnr import decibels
from quantsat.solver.read.aliases import layer_name
from quantsat.solver.read.values import values_read
from quantsat.solver.report import LayerError

_ROWS_PER_FEED = 256
_MOST_SOURCES = 64

Edges = tuple[Sequence[str], Sequence[str]]
"""The names of a model's inputs, and of its outputs."""


class LayerResults(NamedTuple):
    name: str
    op: str
    sources: Sequence[str]
    """The names of the nearest layers before it."""
    expected: Array
    """[rows, channels]"""
    actual: Array


def require_same_names(ours: Edges, theirs: Edges, place: str) -> None:
    """The quantized model may have more outputs than the float one, and no other difference."""
    for side, odd in ("input", {*ours[0]} ^ {*theirs[0]}), ("output", {*ours[1]} - {*theirs[1]}):
        if odd:
            listed = ", ".join(map(repr, sorted(odd)))
            raise InputError(f"only one of the two models has the {side} {listed}", place)


def some_rows(pair: Array) -> Array:
    """From a layer's float and quantized results, [2, ..., channels], to [2, rows, channels]."""
    rows = pair.reshape(2, -1, pair.shape[-1])
    return rows[:, np.random.default_rng(0).permutation(rows.shape[1])[:_ROWS_PER_FEED]]


def layer_results(
    steps: Iterable[Operation], rows: Mapping[Operation, list[Array]]
) -> Iterator[LayerResults]:
    """Of the layers among a model's ops that have `some_rows` from each feed."""
    behind: dict[Value, list[str]] = {}
    for op in steps:
        names = [*dict.fromkeys(name for v in values_read(op) for name in behind.get(v, ()))]
        if op in rows:
            expected, actual = np.concatenate(rows[op], 1)
            yield LayerResults(layer_name(op), op.name.partition(".")[2], names, expected, actual)
            names = [layer_name(op)]
        behind |= dict.fromkeys(op.results, names[-_MOST_SOURCES:])


def layer_errors(layers: Iterable[LayerResults]) -> list[LayerError]:
    noises: dict[str, float] = {}
    errors = []
    for layer in layers:
        noises[layer.name] = noise = _noise(layer.expected, layer.actual)
        added = noise - max((noises[name] for name in layer.sources), default=0)
        errors.append(
            LayerError(name=layer.name, op=layer.op, sqnr_db=decibels(noise), added_noise=added)
        )
    return sorted(errors, key=lambda error: -error.added_noise)


def _noise(expected: Array, actual: Array) -> float:
    """Quantizers move scales and biases from layer to layer, so a channel may have its own."""
    ours, theirs = (np.nan_to_num(each.astype(np.float64)) for each in (expected, actual))
    axis = 0 if len(ours) > 2 else None
    ours, theirs = ours - ours.mean(axis), theirs - theirs.mean(axis)
    gains = np.nan_to_num((ours * theirs).sum(axis) / np.square(theirs).sum(axis))
    signal = np.square(ours).sum()
    return float(np.square(ours - gains * theirs).sum() / signal) if signal else 0.0
