"""Where in a quantized model the error grows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.sqnr import decibels
from quantsat.solver.report import LayerError


class LayerResults(NamedTuple):
    name: str
    op: str
    sources: Sequence[str]
    """The names of the nearest layers before it."""
    expected: Array
    """[rows, channels]"""
    actual: Array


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
