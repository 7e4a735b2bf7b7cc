"""A user's samples as feeds: an array for each input."""

import hashlib
import itertools
import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.inputs import ModelInput

Feed = dict[str, Array]


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class _Given(NamedTuple):
    feed: Feed
    position: int


class Samples:
    """Feeds that were checked once and wait in a temporary file, ready to be read in any order.

    The copy makes compressed samples quick to reread, and keeps them true to `digest`.
    """

    def __init__(self, samples: Iterable[Feed], inputs: Sequence[ModelInput]) -> None:
        self._inputs = inputs
        self._index: list[tuple[int, tuple[_Layout, ...]]] = []
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        digests: dict[bytes, None] = {}
        shared: dict[tuple[_Layout, ...], tuple[_Layout, ...]] = {}
        self._origins: list[list[int]] = []
        self.given = 0
        """How many samples were read, repeats included."""
        self._nonzero: set[str] = set()
        for feed, origins in _fill_batches(self._distinct(samples, digests), inputs):
            layouts = _layouts(feed)
            self._origins.append(origins)
            self._nonzero.update(name for name in feed.keys() - self._nonzero if _tells(feed[name]))
            self._index.append((self._file.tell(), shared.setdefault(layouts, layouts)))
            self._file.writelines(map(_bytes_of, feed.values()))
        self.digest = hashlib.sha256(b"".join(digests)).hexdigest()

    def count(self, indices: Iterable[int] | None = None) -> int:
        """How many samples these feeds hold, or all. One that fills a fixed batch has several."""
        return len(set(self.origins(range(len(self)) if indices is None else indices)))

    def origins(self, indices: Iterable[int]) -> list[int]:
        """For each sample in these feeds, its position among those that were given."""
        return [origin for index in indices for origin in self._origins[index]]

    @property
    def silent_inputs(self) -> list[str]:
        """The float inputs that are zero in every sample, as a state is before its first step."""
        return [input.name for input in self._inputs if input.name not in self._nonzero]

    def largest(self) -> Feed:
        """The first of the feeds with the most elements."""
        sizes = [sum(math.prod(each.shape) for each in layouts) for _, layouts in self._index]
        return self[sizes.index(max(sizes))]

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, index: int) -> Feed:
        offset, layouts = self._index[index]
        arrays = [np.empty(*layout) for layout in layouts]
        with self._lock:
            self._file.seek(offset)
            for array in arrays:
                self._file.readinto(_bytes_of(array))
        return {input.name: array for input, array in zip(self._inputs, arrays, strict=True)}

    def batches(self, indices: Iterable[int], size: int) -> Iterator[Feed]:
        return map(self.joined, self.groups(indices, size))

    def groups(self, indices: Iterable[int], size: int) -> Iterator[list[int]]:
        """The `indices`, with up to `size` together where their feeds can be joined.

        A feed whose leading size is not 1 stays alone, since that axis may be time.
        """
        free = all(input.has_free_batch for input in self._inputs)
        alike: dict[tuple[_Layout, ...], list[int]] = {}
        for index in indices:
            layouts = self._index[index][1]
            alike.setdefault(layouts, []).append(index)
            if len(alike[layouts]) == size or not free or any(e.shape[0] != 1 for e in layouts):
                yield alike.pop(layouts)
        yield from alike.values()

    def joined(self, group: Sequence[int]) -> Feed:
        feeds = [self[index] for index in group]
        return _join(feeds, feeds[0]) if len(feeds) > 1 else feeds[0]

    def _distinct(self, samples: Iterable[Feed], digests: dict[bytes, None]) -> Iterator[_Given]:
        """Leave out repeats, which could be both fitted to and held out, and vouch for themselves.

        The digest of each sample that is kept goes into `digests`.
        """
        for sample in samples:
            if (digest := _digest_of(sample)) not in digests:
                digests[digest] = None
                yield _Given(sample, self.given)
            self.given += 1


def _tells(array: Array) -> bool:
    return array.dtype.kind != "f" or not array.size or bool(array.any())


def _digest_of(feed: Feed) -> bytes:
    digest = hashlib.sha256()
    for name, array in feed.items():
        digest.update(repr((name, array.shape, array.dtype.str)).encode())
        digest.update(_bytes_of(array))
    return digest.digest()


def _fill_batches(
    samples: Iterable[_Given], inputs: Sequence[ModelInput]
) -> Iterator[tuple[Feed, list[int]]]:
    """Join samples to the model's fixed batch size, and say which are in each batch.

    A short batch repeats its own samples.
    """
    for _, alike in itertools.groupby(samples, lambda sample: _layouts(sample.feed)):
        run = iter(alike)
        for first, position in run:
            short = {
                input.name: input.batch_size
                for input in inputs
                if input.batch_size and len(first[input.name]) < input.batch_size
            }
            if not short:
                yield first, [position]
                continue
            size = max(short.values())
            if min(short.values()) != size:
                listed = ", ".join(f"'{name}' takes {rows}" for name, rows in short.items())
                raise InputError(f"samples lack the leading dimension, which differs: {listed}")
            group = [_Given(first, position), *itertools.islice(run, size - 1)]
            filled, origins = zip(*itertools.islice(itertools.cycle(group), size), strict=True)
            free = [i.name for i in inputs if i.has_free_batch and len(first[i.name]) == 1]
            yield first | _join(filled, [*short, *free]), list(origins)


def _join(feeds: Sequence[Feed], names: Iterable[str]) -> Feed:
    return {name: np.concatenate([feed[name] for feed in feeds]) for name in names}


def _layouts(feed: Feed) -> tuple[_Layout, ...]:
    return tuple(_Layout(array.shape, array.dtype) for array in feed.values())


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
