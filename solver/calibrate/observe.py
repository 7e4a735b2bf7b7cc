"""Streaming samples through the float model, and showing its tensors to observers."""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import methodcaller

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Linear, Trait, clamp_bounds, has_trait
from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.observers import (
    ChannelObserver,
    Channels,
    IndexObserver,
    MomentObserver,
    RangeObserver,
)
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Tensors
from quantsat.solver.metrics.outputs import real_positions
from quantsat.solver.progress import Progress, quietly, reporting
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import in_parallel

_MOST_WATCHED_BYTES = 1 << 26
_ROWS_PER_INPUT, _FEWEST_ROWS, _MOST_ROWS, _MOST_WINDOWS = 8, 2048, 8192, 4096


@dataclass(frozen=True)
class Tap:
    """Shows some tensors to an observer, batch by batch."""

    values: Sequence[Value]
    add: Callable[[Tensors, Feed], None]


def observe(
    model: FloatModel,
    taps: Sequence[Tap],
    indices: Sequence[int],
    progress: Progress = quietly,
) -> None:
    """Every tap sees the batches in order, so its result does not depend on the cores."""
    watched = list(dict.fromkeys(value for tap in taps for value in tap.values))
    if not watched:
        return
    size = model.batch_size(sum(map(model.sample_bytes, watched)), _MOST_WATCHED_BYTES)
    batches = model.inspector.watch(watched, model.reference.samples.batches(indices, size))
    count = math.ceil(len(indices) / size)
    for feed, tensors in reporting(batches, count, progress, "calibrate", 0.1, 0.35):
        list(in_parallel(methodcaller("add", tensors, feed), taps))


def input_channels(
    model: FloatModel, layers: Iterable[Linear], count: int
) -> dict[Value, Channels]:
    """Of each layer's input that the first `count` calibration samples reach."""
    seen = {layer.input: ChannelObserver(layer.channel_axis) for layer in layers}
    indices = model.reference.split.calibration[:count]
    observe(model, [whole_tensor(*item) for item in seen.items()], indices)
    return {value: found for value, each in seen.items() if (found := each.channels())}


def whole_tensor(value: Value, observer: RangeObserver | ChannelObserver | IndexObserver) -> Tap:
    return Tap([value], lambda tensors, _: observer.add(tensors[value]))


def part_that_matters(value: Value, observer: RangeObserver, model: FloatModel) -> Tap:
    """Of a term whose sum goes through a ReLU, no more below zero than cancels the other term."""
    total = value.users and not value.is_shared and next(iter(value.users))
    if not (total and has_trait(total, Trait.SUM) and len(total.result.users) == 1):
        return whole_tensor(value, observer)
    (other,), (clamp,) = set(total.operands) - {value}, total.result.users
    bounds = clamp_bounds(clamp, model.program.module)
    if not (bounds and bounds[0] == 0 and model.shapes.get(other) == model.shapes[value]):
        return whole_tensor(value, observer)

    def add(tensors: Tensors, _: Feed) -> None:
        observer.add(np.maximum(tensors[value], -np.maximum(tensors[other], 0)))

    return Tap([value, other], add)


def sampled_rows(layer: Linear, observer: MomentObserver, feed_count: int) -> Tap:
    """Takes an even share of a layer's rows from each feed, so time does not grow with them."""
    most = _MOST_WINDOWS if layer.window else _MOST_ROWS
    wanted = min(max(_ROWS_PER_INPUT * layer.fan_in, _FEWEST_ROWS), most)
    random = np.random.default_rng(zlib.crc32(layer.rows_key.encode()))

    def add(tensors: Tensors, feed: Feed) -> None:
        array = tensors[layer.input]
        joined = min((len(input) if input.ndim else 1 for input in feed.values()), default=1)
        real = real_positions(array, feed) if _has_rows_last(layer, array) else None
        count = math.ceil(wanted * min(joined, feed_count) / feed_count)
        observer.add(layer.rows(array if real is None else array[real], count, random))

    return Tap([layer.input], add)


def _has_rows_last(layer: Linear, input: Array) -> bool:
    return layer.window is None and layer.channel_axis in (-1, input.ndim - 1)
