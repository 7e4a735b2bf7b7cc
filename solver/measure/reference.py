"""The float model's outputs on held-out samples, which every candidate is judged by."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.cache import Arrays, Store
from quantsat.solver.measure.fidelity import Noise, comparable, sample_errors, signal_powers
from quantsat.solver.prepare.source import Source
from quantsat.solver.runtime import RunError, Session
from quantsat.solver.samples.reading import Feed, Samples
from quantsat.solver.workers import in_parallel

_HELD_OUT_SHARE = 4
_MOST_HELD_OUT = 256
_FEWEST_FOR_A_MEAN = 16
_FEWEST_INTEGERS = 3000
_UNEVEN = 1.0
# A scale taken at run time covers the whole batch, so one sample at a time would flatter it.
_LARGEST_BATCH = 16
_MOST_BATCH_BYTES = 1 << 23


@dataclass(frozen=True)
class Split:
    calibration: list[int]
    held_out: list[int]

    @classmethod
    def of(cls, count: int) -> "Split":
        """A fixed shuffle, as samples often come sorted."""
        order = np.random.default_rng(0).permutation(count).tolist()
        held = min(max(count // _HELD_OUT_SHARE, 1), _MOST_HELD_OUT)
        return cls(order[held:], order[:held])


class Reference:
    def __init__(self, source: Source, names: list[str], samples: Samples, store: Store) -> None:
        self.samples, self.split = samples, Split.of(len(samples))
        self._source, self._names, self._store = source, names, store
        self._session: Session | None = None
        self._loading = Lock()
        self.batch_size = int(store.get("batching", self._find_batch_size)["size"])
        signals = store.get("signals", self._measure_signals)
        self.signals = {name: float(signals[name]) for name in names if name in signals}
        self._session = None

    @property
    def blind_spot(self) -> str | None:
        """Why the outputs cannot show a model's fidelity, if they cannot."""
        first = self._expected(next(self._batches(self.split.held_out)))
        if any(array.dtype.kind == "f" for array in first.values()):
            return None
        batches = map(self._expected, self._batches(self.split.held_out))
        if sum(array.size for batch in batches for array in batch.values()) < _FEWEST_INTEGERS:
            return (
                "the model has no float output, and too few integers to tell 1% of errors from none"
            )
        return None

    def noise_of(self, candidate: Session, *, bounded: bool) -> tuple[dict[str, float], float]:
        """Each output's noise on the held-out samples, and an upper bound for the worst one's.

        Where a few samples carry most of it, those are too few to give a well `bounded` figure, so
        how uneven it is gets judged on the calibration samples as well.
        """
        errors = self._errors(candidate, self.split.held_out)
        held_out = self._noises(errors)
        judged = list(held_out.values())
        if bounded and any(noise.variance > _UNEVEN for noise in judged):
            errors += self._errors(candidate, self.split.calibration[:_MOST_HELD_OUT])
            judged = [replace(noise, variance=0) for noise in judged]
            judged += self._noises(errors).values()
        measured = {name: noise.measured for name, noise in held_out.items()}
        return measured, max(noise.upper_bound for noise in judged)

    def _noises(self, errors: list[Arrays]) -> dict[str, Noise]:
        return {
            name: Noise.of(np.concatenate([batch[name] for batch in errors], axis=1), signal)
            for name, signal in self.signals.items()
        }

    def _errors(self, candidate: Session, indices: list[int]) -> list[Arrays]:
        def errors(batch: tuple[str, Feed]) -> Arrays:
            expected, feed = self._expected(batch), batch[1]
            actual = dict(zip(self._names, candidate.run(feed), strict=True))
            return {name: sample_errors(expected[name], actual[name], feed) for name in expected}

        return list(in_parallel(errors, self._batches(indices)))

    def _batches(self, indices: list[int]) -> Iterator[tuple[str, Feed]]:
        batches = enumerate(self.samples.batches(indices, self.batch_size))
        return (
            (f"reference {indices[0]} {len(indices)} {position}", feed)
            for position, feed in batches
        )

    def _expected(self, batch: tuple[str, Feed]) -> Arrays:
        return self._store.get(batch[0], lambda: self._run(batch[1]))

    def _run(self, feed: Feed) -> Arrays:
        with self._loading:
            self._session = self._session or self._source.session()
        return comparable(self._names, self._session.run(feed))

    def _measure_signals(self) -> Arrays:
        # A mean needs several samples. It is the float model's, so any of them will do.
        indices = self.split.held_out
        if len(indices) < _FEWEST_FOR_A_MEAN:
            indices = (indices + self.split.calibration)[:_FEWEST_FOR_A_MEAN]
        batches = in_parallel(lambda each: (each[1], self._expected(each)), self._batches(indices))
        return {name: np.array(power) for name, power in signal_powers(batches).items()}

    def _find_batch_size(self) -> Arrays:
        """A free first dimension need not be a batch, so try whether samples stay apart."""
        first = self.samples[0]
        alone = self._run(first)
        try:
            joined = self._run(next(self.samples.batches([0, len(self.samples) - 1], 2)))
        except RunError:
            return {"size": np.array(1)}
        stay_apart = all(
            array.ndim
            and joined[name].shape == (2, *array.shape[1:])
            and _is_close(joined[name][:1], array)
            for name, array in alone.items()
        )
        sample_bytes = max(sum(array.nbytes for array in (*first.values(), *alone.values())), 1)
        size = min(max(_MOST_BATCH_BYTES // sample_bytes, 1), _LARGEST_BATCH)
        return {"size": np.array(size if stay_apart else 1)}


def _is_close(first: Array, second: Array) -> bool:
    largest = np.abs(second, dtype=np.float64).max(initial=0, where=np.isfinite(second))
    return np.allclose(first, second, atol=1e-3 * largest, equal_nan=True)
