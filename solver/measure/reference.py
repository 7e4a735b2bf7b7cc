"""The float model's outputs on held-out samples, which every candidate is judged by."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain
from threading import Lock
from typing import NamedTuple, TypeVar

import numpy as np

from quantsat.ir.interfaces import Trait, as_linear, has_trait
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.measure.running import Inspector, RunError, Runner, UnknownOpError
from quantsat.solver.metrics.detections import Selected, selected_outputs
from quantsat.solver.metrics.kinds import Look, looks_of
from quantsat.solver.metrics.metric import Run
from quantsat.solver.metrics.outputs import ByOutput, as_arrays, is_float, sample_count
from quantsat.solver.metrics.sqnr import Scoring
from quantsat.solver.read import values
from quantsat.solver.read.program import Program
from quantsat.solver.samples.feeds import Feed, Samples
from quantsat.solver.samples.split import Split, split
from quantsat.solver.workers import streamed

R = TypeVar("R")

_FEWEST_FOR_A_MEAN = 16
_FEWEST_INTEGERS = 3000
_REPEATED = 4
# A scale taken at run time covers the whole batch, so one sample at a time would flatter it.
_LARGEST_BATCH = 16
_MOST_BATCH_BYTES = 1 << 23
_MOST_HELD_BYTES = 1 << 26


class _Batch(NamedTuple):
    entry: str
    """Where the cache keeps the float model's outputs on it."""
    feed: Feed
    origins: list[int]


class _FloatOutputs:
    """The float model as it came. It is loaded only while the cache lacks some of its outputs."""

    def __init__(self, load: Callable[[], Runner], names: Sequence[str], cache: Cache) -> None:
        self._load, self.names, self._cache = load, names, cache
        self._runner: Runner | None = None
        self._loading = Lock()

    def on(self, batch: _Batch) -> ByOutput:
        return self._cache.get(batch.entry, ByOutput, lambda: self.run(batch.feed))

    def run(self, feed: Feed) -> ByOutput:
        with self._loading:
            self._runner = self._runner or self._load()
        return as_arrays(self.names, self._runner.run(feed))

    def unload(self) -> None:
        """The runner holds a copy of every weight, and the cache has all that it computed."""
        self._runner = None


@dataclass(frozen=True)
class _Outputs:
    scoring: Scoring
    looks: dict[str, Look]


@dataclass(frozen=True)
class Reference:
    samples: Samples
    split: Split
    batch_size: int
    scoring: Scoring
    looks: Mapping[str, Look]
    expected: _FloatOutputs

    def each_run(self, function: Callable[[Run], R], indices: Sequence[int]) -> Iterator[R]:
        """A function of each batch of these samples, on several cores."""

        def result(batch: _Batch) -> R:
            return function(Run(batch.feed, batch.origins, self.expected.on(batch)))

        yield from streamed(result, _batches(self.samples, indices, self.batch_size))
        self.expected.unload()


def measure_reference(
    program: Program,
    samples: Samples,
    load: Callable[[], Runner],
    inspector: Inspector,
    cache: Cache,
    ignored: Container[str],
    *,
    calibrates: bool = True,
) -> Reference | str:
    """What fidelity is measured against, or else why it cannot be measured."""
    if calibrates and len(samples) == 1:
        return "one distinct sample leaves none to hold out"
    everything = Split([], list(range(len(samples))))
    parts = cache.get("split", Split, lambda: split(samples)) if calibrates else everything
    expected, selected = _FloatOutputs(load, program.output_names, cache), selected_outputs(program)
    try:
        draws = any(has_trait(op, Trait.RANDOM) for op in program.module.walk())
        if draws and not cache.get("repeats", bool, lambda: _repeats_itself(expected, samples)):
            return "the model draws random numbers that cannot be held fixed"
        size = 1  # A row's place in a batch would decide its draws.
        if not (draws or program.decoding):
            size = cache.get("batch size", int, lambda: _batch_size(samples, expected, selected))
    except UnknownOpError as error:
        return error.message
    # A mean needs several samples. It is the float model's, so any of them will do.
    spare = parts.calibration[: max(_FEWEST_FOR_A_MEAN - len(parts.held_out), 0)]
    batches = _batches(samples, parts.held_out + spare, size)
    may_pass = not program.decoding and _has_way_round_layers(program)
    found = cache.get(
        "outputs",
        _Outputs,
        lambda: _outputs(batches, expected, selected, inspector if may_pass else None, ignored),
    )
    is_blind = (
        calibrates
        and not found.scoring.has_floats
        and _too_few(expected, _batches(samples, parts.held_out, size))
    )
    expected.unload()
    if is_blind:
        return "the model has no float output, and too few integers to tell 1% of errors from none"
    return Reference(samples, parts, size, found.scoring, found.looks, expected)


def _batches(samples: Samples, indices: Sequence[int], size: int) -> Iterator[_Batch]:
    for group in samples.groups(indices, size):
        yield _Batch(f"reference {group}", samples.joined(group), samples.origins(group))


def _too_few(expected: _FloatOutputs, batches: Iterator[_Batch]) -> bool:
    sizes = (array.size for batch in batches for array in expected.on(batch).values())
    return all(total < _FEWEST_INTEGERS for total in accumulate(sizes))


def _has_way_round_layers(program: Program) -> bool:
    """Whether a float input can reach an output with every weight at zero."""
    reached = {value for value in program.inputs.values() if values.is_float(value)}
    for op in program.entry:
        is_blocked = as_linear(op) or has_trait(op, Trait.READS_SHAPE)
        if not (is_blocked or reached.isdisjoint(values.values_read(op))):
            reached.update(op.results)
    return not reached.isdisjoint(program.outputs)


def _outputs(
    batches: Iterator[_Batch],
    expected: _FloatOutputs,
    selected: Selected,
    inspector: Inspector | None,
    ignored: Container[str],
) -> _Outputs:
    runs = streamed(lambda batch: (batch.feed, expected.on(batch)), batches)
    first, weightless = list(_first_few(runs)), []
    feeds = [feed for feed, _ in first]
    if inspector:
        with suppress(RunError):  # Shapes or indices may follow from the weights.
            weightless = [
                as_arrays(expected.names, each) for each in inspector.without_weights(feeds)
            ]
    scoring = Scoring.of(first, chain(first, runs), selected, weightless, ignored)
    return _Outputs(scoring, looks_of(first))


def _repeats_itself(expected: _FloatOutputs, samples: Samples) -> bool:
    feeds = [samples[index] for index in range(min(len(samples), _REPEATED))]
    pairs = ((expected.run(feed), expected.run(feed)) for feed in feeds)
    return all(a[name].tobytes() == b[name].tobytes() for a, b in pairs for name in a)


def _batch_size(samples: Samples, expected: _FloatOutputs, selected: Selected) -> int:
    """A free first dimension need not be a batch, so try whether samples stay apart."""
    pair = max(samples.groups(range(min(len(samples), _LARGEST_BATCH)), 2), key=len)
    first = samples[pair[0]]
    alone = expected.run(first)
    try:
        joined = expected.run(samples.joined(pair))
    except RunError:
        return 1
    stay_apart = not selected.ordered and all(
        array.ndim
        and np.shape(joined.get(name, ())) == (2, *array.shape[1:])
        and _is_close(joined[name][:1], array)
        for name, array in alone.items()
    )
    sample_bytes = max(_bytes_in(first) + _bytes_in(alone), 1)
    return min(max(_MOST_BATCH_BYTES // sample_bytes, 1), _LARGEST_BATCH) if stay_apart else 1


def _first_few(batches: Iterator[tuple[Feed, ByOutput]]) -> Iterator[tuple[Feed, ByOutput]]:
    """Enough to tell what the outputs are, and few enough to hold at once."""
    samples = size = 0
    for count, (feed, outputs) in enumerate(batches, 1):
        yield feed, outputs
        samples += max((sample_count(array, feed) for array in outputs.values()), default=1)
        size += _bytes_in(feed) + _bytes_in(outputs)
        if samples >= _FEWEST_FOR_A_MEAN or (size > _MOST_HELD_BYTES and count > 1):
            return


def _bytes_in(arrays: Mapping[str, Array]) -> int:
    return sum(array.nbytes for array in arrays.values())


def _is_close(first: Array, second: Array) -> bool:
    if not is_float(second):
        return np.array_equal(first, second)
    largest = np.abs(second, dtype=np.float64).max(initial=0, where=np.isfinite(second))
    return np.allclose(first, second, atol=1e-3 * largest, equal_nan=True)
