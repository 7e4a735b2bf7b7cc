"""The float model's outputs on held-out samples, which every candidate is judged by."""

from collections.abc import Iterator
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.measure.fidelity import (
    ByOutput,
    comparable,
    noises,
    output_errors,
    signal_powers,
)
from quantsat.solver.prepare.source import Source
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


class _Batch(NamedTuple):
    entry: str
    """Where the cache keeps the float model's outputs on it."""
    feed: Feed


class Reference:
    def __init__(self, source: Source, names: list[str], samples: Samples, cache: Cache) -> None:
        self.samples, self.split = samples, cache.get("split", Split, lambda: split(samples))
        self._source, self._names, self._cache = source, names, cache
        self._session: Session | None = None
        self._loading = Lock()
        self.batch_size = cache.get("batch size", int, self._find_batch_size)
        self.signals = cache.get("signals", dict[str, float], self._measure_signals)
        self._unload()

    @property
    def blind_spot(self) -> str | None:
        """Why the outputs cannot show a model's fidelity, if they cannot."""
        integers = 0
        for outputs in map(self._expected, self._batches(self.split.held_out)):
            integers += sum(array.size for array in outputs.values())
            if integers >= _FEWEST_INTEGERS or any(a.dtype.kind == "f" for a in outputs.values()):
                return None
        return "the model has no float output, and too few integers to tell 1% of errors from none"

    def noise_of(self, candidate: Session, *, bounded: bool) -> tuple[dict[str, float], float]:
        """Each output's noise on the held-out samples, and an upper bound for the worst one's.

        If a few samples carry most of the noise, the held-out ones are too few to show how uneven
        it is. Where the noise is `bounded` by a budget, the calibration samples then show that.
        """
        errors = self._errors(candidate, self.split.held_out)
        held_out = noises(errors, self.signals)
        judged = list(held_out.values())
        if bounded and any(noise.variance > _UNEVEN for noise in judged):
            errors += self._errors(candidate, self.split.calibration[:MOST_HELD_OUT])
            judged = [replace(noise, variance=0) for noise in judged]
            judged += noises(errors, self.signals).values()
        self._unload()
        measured = {name: noise.measured for name, noise in held_out.items()}
        return measured, max(noise.upper_bound for noise in judged)

    def _errors(self, candidate: Session, indices: list[int]) -> list[ByOutput]:
        def errors(batch: _Batch) -> ByOutput:
            actual = dict(zip(self._names, candidate.run(batch.feed), strict=True))
            return output_errors(self._expected(batch), actual, batch.feed)

        return list(streamed(errors, self._batches(indices)))

    def _batches(self, indices: list[int]) -> Iterator[_Batch]:
        for position, feed in enumerate(self.samples.batches(indices, self.batch_size)):
            yield _Batch(f"reference {indices[0]} {len(indices)} {position}", feed)

    def _expected(self, batch: _Batch) -> ByOutput:
        return self._cache.get(batch.entry, ByOutput, lambda: self._run(batch.feed))

    def _run(self, feed: Feed) -> ByOutput:
        with self._loading:
            self._session = self._session or self._source.session()
        return comparable(self._names, self._session.run(feed))

    def _unload(self) -> None:
        """The session holds a copy of every weight, and the cache has all that it computed."""
        self._session = None

    def _measure_signals(self) -> dict[str, float]:
        # A mean needs several samples. It is the float model's, so any of them will do.
        indices = self.split.held_out
        if len(indices) < _FEWEST_FOR_A_MEAN:
            indices = (indices + self.split.calibration)[:_FEWEST_FOR_A_MEAN]
        batches = self._batches(indices)
        return signal_powers(streamed(lambda batch: (batch.feed, self._expected(batch)), batches))

    def _find_batch_size(self) -> int:
        """A free first dimension need not be a batch, so try whether samples stay apart."""
        first = self.samples[0]
        alone = self._run(first)
        try:
            joined = self._run(next(self.samples.batches([0, len(self.samples) - 1], 2)))
        except RunError:
            return 1
        stay_apart = all(
            array.ndim
            and joined[name].shape == (2, *array.shape[1:])
            and _is_close(joined[name][:1], array)
            for name, array in alone.items()
        )
        sample_bytes = max(sum(array.nbytes for array in (*first.values(), *alone.values())), 1)
        return min(max(_MOST_BATCH_BYTES // sample_bytes, 1), _LARGEST_BATCH) if stay_apart else 1


def _is_close(first: Array, second: Array) -> bool:
    largest = np.abs(second, dtype=np.float64).max(initial=0, where=np.isfinite(second))
    return np.allclose(first, second, atol=1e-3 * largest, equal_nan=True)
