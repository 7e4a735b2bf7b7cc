"""Calibration: one pass over the samples that gives ranges, channel statistics and moments."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.solver.cache import Arrays, Store
from quantsat.solver.calibrate.observe import (
    Stream,
    new_moments,
    watch_channels,
    watch_extremes,
    watch_moments,
)
from quantsat.solver.calibrate.statistics import Channels, Extremes, Moments
from quantsat.solver.encode.rounding import factorize
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.graph.propagate import needs_range
from quantsat.solver.prepare.layers import Layer, clamp_bounds
from quantsat.solver.prepare.weights import Constants, Weight
from quantsat.solver.progress import Progress, reporting
from quantsat.solver.ranges import UNBOUNDED, Range
from quantsat.solver.targets import Format
from quantsat.solver.workers import in_parallel


class Calibration:
    def __init__(
        self,
        stream: Stream,
        indices: Sequence[int],
        graph: ConstraintGraph,
        constants: Constants,
        store: Store,
        progress: Progress,
    ) -> None:
        self._stream, self._indices, self._graph = stream, indices, graph
        self._store, self._progress = store, progress
        layers = (weight.layer for weight in constants.weights.values())
        self._layers = [layer for layer in layers if layer and layer.input in stream.shapes]
        self._weight_bytes = sum(weight.array.nbytes for weight in constants.weights.values())
        self._statistics = store.get("calibration", self._observe)

    def ranges(self) -> dict[Value, Range]:
        return {
            value: Range(*found.tolist()).cut(self._bounds(seen_as))
            for value, seen_as in self._ranged.items()
            if (found := self._statistics.get(f"range {seen_as.id}")) is not None
        }

    def channels(self, value: Value) -> Arrays:
        return {name: self._statistics[f"{name} {value.id}"] for name in ("low", "high", "power")}

    def factors(self, weight: Weight) -> Arrays:
        """What compensated rounding needs, if the weight's layer could be watched."""
        if weight.layer is None or weight.layer.input not in self._stream.shapes:
            return {}
        key = _factors_key(weight.layer)
        if (factors := self._store.find(key)) is None:
            self._observe()  # The cache was cleaned up while in use.
            factors = self._store.find(key)
        assert factors is not None
        return factors

    @cached_property
    def _ranged(self) -> dict[Value, Value]:
        """Each tensor that needs a range, and the tensor whose range it takes."""
        return {
            anchor.value: self._clamped(anchor.value)
            for site in self._graph.sites
            for anchor in site.anchors
            if anchor.value in self._stream.shapes
            and any(needs_range(self._graph, anchor, kernel) for kernel in site.kernels)
        }

    def _clamped(self, value: Value) -> Value:
        """What only a Relu or Clip reads needs no more range than that lets through."""
        user, *others = value.users
        is_clamp = clamp_bounds(user, self._stream.module) is not None
        return (
            user.result if is_clamp and not others and user.result in self._stream.shapes else value
        )

    def _bounds(self, value: Value) -> Range:
        """No headroom is needed past a Clip, and with none the rounding can stand in for it."""
        return (value.producer and clamp_bounds(value.producer, self._stream.module)) or UNBOUNDED

    def _observe(self) -> Arrays:
        extremes = {value: Extremes() for value in self._ranged.values()}
        channels = {
            anchor.value: Channels(-1)
            for site in self._graph.sites
            for anchor in site.operands
            for kernel in site.kernels
            if (format := self._graph.format(anchor, kernel)) and format.is_dynamic
        }
        distinct = list({layer.rows_key: layer for layer in self._layers}.values())
        moments = dict(zip(distinct, new_moments(distinct, self._weight_bytes), strict=True))
        observers = [
            *(watch_moments(layer, each, len(self._indices)) for layer, each in moments.items()),
            *(watch_extremes(value, each) for value, each in extremes.items()),
            *(watch_channels(value, each) for value, each in channels.items()),
        ]
        size = self._stream.batch_size({observer.value for observer in observers})
        batches = self._stream.run(observers, self._indices)
        count = math.ceil(len(self._indices) / size)
        for _ in reporting(batches, count, self._progress, "calibrate", 0.1, 0.35):
            pass
        del observers
        for _ in in_parallel(self._factorize, _drained(moments)):
            pass
        bits = min((each.bits for each in self._activation_formats()), default=8)
        ranges = {value: each.range(bits) for value, each in extremes.items()}
        return {f"range {value.id}": np.array(each) for value, each in ranges.items() if each} | {
            f"{name} {value.id}": array
            for value, each in channels.items()
            for name, array in each.arrays().items()
        }

    def _activation_formats(self) -> Iterator[Format]:
        formats = self._graph.target.formats.values()
        return (each for each in formats if each.scale_from == "range" and not each.weights)

    def _factorize(self, item: tuple[Layer, Moments]) -> None:
        seen, moments = item[0].rows_key, item[1].arrays()
        users = {_factors_key(each): each for each in self._layers if each.rows_key == seen}
        for key, layer in users.items():
            self._store.put(key, factorize(moments, centred=layer.bias is not None))


def _factors_key(layer: Layer) -> str:
    return f"factors {layer.rows_key} {layer.bias is not None}"


def _drained(moments: dict[Layer, Moments]) -> Iterable[tuple[Layer, Moments]]:
    """Hand over the covariances one by one, so that each is freed once it is factorized."""
    while moments:
        yield moments.popitem()


def constant_ranges(graph: ConstraintGraph, module: Module) -> dict[Value, Range]:
    """The ranges of the constants that some kernel would store as it does activations."""
    ranges = {}
    for site in graph.sites:
        for anchor in site.operands:
            formats = (graph.format(anchor, kernel) for kernel in site.kernels)
            if any(each and each.scale_from == "range" and not each.weights for each in formats):
                array = onnx.known_value(anchor.value, module)
                if array is not None:
                    ranges[anchor.value] = Range(
                        float(array.min(initial=0)), float(array.max(initial=0))
                    )
    return ranges
