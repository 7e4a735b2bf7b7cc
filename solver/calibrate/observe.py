"""Running samples through the float model, and keeping what the later steps need."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.core import CONSTANTS, Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.tensors import Array
from quantsat.ir.types import FloatType, TensorType
from quantsat.solver.cache import Arrays
from quantsat.solver.calibrate.statistics import Channels, Extremes, Moments
from quantsat.solver.measure.bench import Bench
from quantsat.solver.measure.fidelity import unpadded
from quantsat.solver.prepare.layers import CONV, Layer
from quantsat.solver.price.latency import Shape
from quantsat.solver.samples.reading import Feed, Samples
from quantsat.solver.workers import in_parallel

_MOST_WATCHED_BYTES = 1 << 26
_ROWS_PER_INPUT, _FEWEST_ROWS, _MOST_ROWS = 8, 2048, 8192
_WIDEST_PART = 4608
_LEAST_MOMENT_BYTES = 1 << 29
_NUMPY_FLOATS = ("f16", "f32", "f64")


def top_level_values(module: Module) -> Iterator[Value]:
    """What can be watched: the inputs, and the results of ops outside any subgraph."""
    block = onnx.main_block(module)
    yield from block.arguments
    for op in block:
        if op.name not in CONSTANTS:
            yield from (value for value in op.results if value.users)


def survey(module: Module, fed: Mapping[Value, Array], feed: Feed) -> Arrays:
    """For each float tensor, the width of its elements and then its shape on one sample.

    This also finds the types that shape inference could not.
    """
    watched = [
        value
        for value in top_level_values(module)
        if value.type == UNKNOWN
        or (isinstance(value.type, TensorType) and str(value.type.element) in _NUMPY_FLOATS)
    ]
    return {
        value.id: np.array([8 * array.itemsize, *array.shape])
        for value, array in Bench(module, fed, watched).watch(feed).items()
        if isinstance(array, np.ndarray) and array.dtype.kind == "f"
    }


def adopt_survey(module: Module, surveyed: Arrays) -> dict[Value, Shape]:
    shapes = {}
    for value in top_level_values(module):
        if value.id in surveyed:
            width, *shape = surveyed[value.id].tolist()
            shapes[value] = tuple(shape)
            if value.type == UNKNOWN:
                value.type = TensorType(None, FloatType(f"f{width}"))
    return shapes


@dataclass(frozen=True)
class Observer:
    """One statistic of one tensor."""

    value: Value
    add: Callable[[Array, Feed], None]


@dataclass(frozen=True)
class Stream:
    """The calibration samples, and what it takes to run them."""

    module: Module
    fed: Mapping[Value, Array]
    shapes: Mapping[Value, Shape]
    samples: Samples
    largest_batch: int

    def batch_size(self, watched: Iterable[Value]) -> int:
        sample_bytes = 4 * sum(math.prod(self.shapes[value]) for value in watched)
        return min(max(_MOST_WATCHED_BYTES // max(sample_bytes, 1), 1), self.largest_batch)

    def run(self, observers: Sequence[Observer], indices: Sequence[int]) -> Iterator[int]:
        """Show each batch to every observer, in order, and yield the count of batches done."""
        watched = dict.fromkeys(observer.value for observer in observers)
        bench = Bench(self.module, self.fed, watched)
        feeds = self.samples.batches(indices, self.batch_size(watched))
        for done, (feed, arrays) in enumerate(in_parallel(lambda f: (f, bench.watch(f)), feeds), 1):
            for _ in in_parallel(lambda o: o.add(arrays[o.value], feed), observers):  # noqa: B023
                pass
            yield done


def watch_extremes(value: Value, extremes: Extremes) -> Observer:
    return Observer(value, lambda array, _: extremes.add(array))


def watch_channels(value: Value, channels: Channels) -> Observer:
    return Observer(value, lambda array, _: channels.add(array))


def watch_moments(layer: Layer, moments: Moments, samples: int) -> Observer:
    """Takes an even share of rows from each of `samples`, so time does not grow with them."""
    wanted = min(max(_ROWS_PER_INPUT * layer.field, _FEWEST_ROWS), _MOST_ROWS)
    random = np.random.default_rng(zlib.crc32(layer.rows_key.encode()))

    def add(array: Array, feed: Feed) -> None:
        joined = min((len(input) if input.ndim else 1 for input in feed.values()), default=1)
        real = None if layer.op.name == CONV else unpadded(array, feed)
        count = math.ceil(wanted * min(joined, samples) / samples)
        moments.add(layer.rows(array if real is None else real, count, random))

    return Observer(layer.input, add)


def new_moments(layers: Sequence[Layer], model_bytes: int) -> list[Moments]:
    """Covariances for the layers, cut into parts until together they fit beside the model."""
    widest = _WIDEST_PART
    while True:
        parts = [_fewest_parts(layer.field, widest) for layer in layers]
        sized = list(zip(layers, parts, strict=True))
        total = sum(4 * layer.groups * layer.field**2 // count for layer, count in sized)
        if total <= max(_LEAST_MOMENT_BYTES, model_bytes // 8) or widest == 1:
            return [Moments(layer.groups, layer.field, count) for layer, count in sized]
        widest //= 2


def _fewest_parts(field: int, widest: int) -> int:
    return next(parts for parts in range(-(-field // widest), field + 1) if field % parts == 0)
