"""Streaming samples through the float model, and showing its tensors to tallies."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.tallies import ChannelTally, IndexTally, MomentTally, RangeTally
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.outputs import real_positions
from quantsat.solver.measure.part import Tensors
from quantsat.solver.prepare.layers import CONV, Layer
from quantsat.solver.progress import Progress, reporting
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import in_parallel

_MOST_WATCHED_BYTES = 1 << 26
_ROWS_PER_INPUT, _FEWEST_ROWS, _MOST_ROWS = 8, 2048, 8192


@dataclass(frozen=True)
class Observer:
    """Takes in one tensor, batch by batch."""

    value: Value
    add: Callable[[Array, Feed], None]


def observe(
    model: FloatModel,
    observers: Sequence[Observer],
    indices: Sequence[int],
    progress: Progress = lambda step, done: None,
) -> None:
    """Every observer sees the batches in order, so its result does not depend on the cores."""
    watched = list(dict.fromkeys(observer.value for observer in observers))
    size = model.batch_size(sum(map(model.sample_bytes, watched)), _MOST_WATCHED_BYTES)
    batches = model.watch(watched, model.reference.samples.batches(indices, size))
    count = math.ceil(len(indices) / size)
    for feed, tensors in reporting(batches, count, progress, "calibrate", 0.1, 0.35):
        list(in_parallel(partial(_show, tensors, feed), observers))


def _show(tensors: Tensors, feed: Feed, observer: Observer) -> None:
    observer.add(tensors[observer.value], feed)


def whole_tensor(value: Value, tally: RangeTally | ChannelTally | IndexTally) -> Observer:
    return Observer(value, lambda array, _: tally.add(array))


def sampled_rows(layer: Layer, tally: MomentTally, feed_count: int) -> Observer:
    """Takes an even share of a layer's rows from each feed, so time does not grow with them."""
    wanted = min(max(_ROWS_PER_INPUT * layer.field, _FEWEST_ROWS), _MOST_ROWS)
    random = np.random.default_rng(zlib.crc32(layer.rows_key.encode()))

    def add(array: Array, feed: Feed) -> None:
        joined = min((len(input) if input.ndim else 1 for input in feed.values()), default=1)
        real = None if layer.op.name == CONV else real_positions(array, feed)
        count = math.ceil(wanted * min(joined, feed_count) / feed_count)
        tally.add(layer.rows(array if real is None else array[real], count, random))

    return Observer(layer.input, add)
