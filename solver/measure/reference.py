"""The float model's outputs on held-out samples, which every candidate is judged by."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from threading import Lock
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Module
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.measure.detections import selected_outputs
from quantsat.solver.measure.fidelity import Errors, Finding, Scoring, worst_by_output
from quantsat.solver.measure.outputs import ByOutput, as_arrays, is_float, sample_count
from quantsat.solver.measure.part import Part, steps_of
from quantsat.solver.prepare.source import Source
from quantsat.solver.prepare.weights import find_constants
from quantsat.solver.runtime import RunError, Session
from quantsat.solver.samples.feeds import Feed, Samples
from quantsat.solver.samples.split import MOST_HELD_OUT, Split, split
from quantsat.solver.workers import streamed

_FEWEST_FOR_A_MEAN = 16
_FEWEST_INTEGERS = 3000
# Noise whose `variance` is above this comes mostly from a few samples.
_UNEVEN = 1.0
# A scale taken at run time covers the whole batch, so one sample at a time would flatter it.
_LARGEST_BATCH = 16
_MOST_BATCH_BYTES = 1 << 23
_MOST_HELD_BYTES = 1 << 26


class _Batch(NamedTuple):
    entry: str
    """Where the cache keeps the float model's outputs on it."""
    feed: Feed


class Reference:
    def __init__(self, source: Source, module: Module, samples: Samples, cache: Cache) -> None:
        self.samples, self.split = samples, cache.get("split", Split, lambda: split(samples))
        self._source, self._names, self._cache = source, onnx.output_names(module), cache
        self._selected = selected_outputs(module)
        self._session: Session | None = None
        self._loading = Lock()
        self.batch_size = cache.get("batch size", int, self._find_batch_size)
        self.scoring = cache.get("scoring", Scoring, lambda: self._find_scoring(module))
        self._unload()

    @property
    def blind_spot(self) -> str | None:
        """Why the outputs cannot show a model's fidelity, if they cannot."""
        if self.scoring.has_floats:
            return None
        integers = 0
        for outputs in map(self._expected, self._batches(self.split.held_out)):
            integers += sum(array.size for array in outputs.values())
            if integers >= _FEWEST_INTEGERS:
                return None
        return "the model has no float output, and too few integers to tell 1% of errors from none"

    def noise_of(self, candidate: Session, *, bounded: bool) -> tuple[list[Finding], float]:
        """Each output's worst part on the held-out samples, and an upper bound for all noise.

        If a few samples carry most of the noise, the held-out ones are too few to show how uneven
        it is. Where the noise is `bounded` by a budget, the calibration samples then show that.
        """
        errors = self._errors(candidate, self.split.held_out)
        held_out = self.scoring.findings(errors)
        judged = [each.noise for each in held_out]
        if bounded and any(noise.variance > _UNEVEN for noise in judged):
            errors += self._errors(candidate, self.split.calibration[:MOST_HELD_OUT])
            judged = [replace(noise, variance=0) for noise in judged]
            judged += (each.noise for each in self.scoring.findings(errors))
        self._unload()
        return worst_by_output(held_out), max(noise.upper_bound for noise in judged)

    def _errors(self, candidate: Session, indices: list[int]) -> list[Errors]:
        def errors(batch: _Batch) -> Errors:
            actual = as_arrays(self._names, candidate.run(batch.feed))
            return self.scoring.errors(self._expected(batch), actual, batch.feed)

        return list(streamed(errors, self._batches(indices)))

    def _batches(self, indices: list[int]) -> Iterator[_Batch]:
        for position, feed in enumerate(self.samples.batches(indices, self.batch_size)):
            yield _Batch(f"reference {indices[0]} {len(indices)} {position}", feed)

    def _expected(self, batch: _Batch) -> ByOutput:
        return self._cache.get(batch.entry, ByOutput, lambda: self._run(batch.feed))

    def _run(self, feed: Feed) -> ByOutput:
        with self._loading:
            self._session = self._session or Session(self._source.path)
        return as_arrays(self._names, self._session.run(feed))

    def _unload(self) -> None:
        """The session holds a copy of every weight, and the cache has all that it computed."""
        self._session = None

    def _find_scoring(self, module: Module) -> Scoring:
        # A mean needs several samples. It is the float model's, so any of them will do.
        indices = self.split.held_out
        if len(indices) < _FEWEST_FOR_A_MEAN:
            indices = (indices + self.split.calibration)[:_FEWEST_FOR_A_MEAN]
        batches = streamed(
            lambda batch: (batch.feed, self._expected(batch)), self._batches(indices)
        )
        first = list(_first_few(batches))
        weightless = self._without_weights(module, [feed for feed, _ in first])
        return Scoring.of(first, chain(first, batches), self._selected, weightless)

    def _without_weights(self, module: Module, feeds: Sequence[Feed]) -> list[ByOutput]:
        """The outputs with every weight at zero, if there is a float input to pass through."""
        if not any(map(is_float, feeds[0].values())):
            return []
        weights = find_constants(module, is_measured=True).weights.values()
        zeros = {each.value: np.zeros(each.array.shape, each.array.dtype) for each in weights}
        try:
            part = Part(module, steps_of(module), onnx.output_values(module), zeros)
            runs = streamed(lambda f: part.run(zeros | onnx.bind_inputs(module, f)), feeds)
            return [as_arrays(self._names, [run[value] for value in part.results]) for run in runs]
        except RunError:  # Shapes or indices may follow from the weights.
            return []

    def _find_batch_size(self) -> int:
        """A free first dimension need not be a batch, so try whether samples stay apart."""
        first = self.samples[0]
        alone = self._run(first)
        try:
            joined = self._run(next(self.samples.batches([0, len(self.samples) - 1], 2)))
        except RunError:
            return 1
        stay_apart = not self._selected.ordered and all(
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
