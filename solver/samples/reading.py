"""A user's samples as feeds for ONNX Runtime."""

import difflib
import hashlib
import itertools
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.files import MAX_SAMPLES, SampleFile, sample_files
from quantsat.solver.samples.inputs import ModelInput, model_inputs

Feed = dict[str, Array]


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Samples(Sequence[Feed]):
    """Feeds that were checked once and wait in a temporary file, ready to be read in any order.

    The copy makes compressed samples quick to reread, and keeps them true to `digest`.
    """

    def __init__(self, feeds: Iterable[Feed], inputs: Sequence[ModelInput]) -> None:
        self._inputs = inputs
        self._index: list[tuple[int, tuple[_Layout, ...]]] = []
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        digest = hashlib.sha256()
        shared: dict[tuple[_Layout, ...], tuple[_Layout, ...]] = {}
        for feed in feeds:
            layouts = _layouts(feed)
            self._index.append((self._file.tell(), shared.setdefault(layouts, layouts)))
            digest.update(_digest_of(feed))
            self._file.writelines(map(_bytes_of, feed.values()))
        self.digest = digest.hexdigest()

    @property
    def per_feed(self) -> int:
        """How many samples a feed holds: more than one if the model's batch size is fixed."""
        return max((input.batch_size or 1 for input in self._inputs), default=1)

    def __len__(self) -> int:
        return len(self._index)

    @overload
    def __getitem__(self, index: int) -> Feed: ...
    @overload
    def __getitem__(self, index: slice) -> list[Feed]: ...
    def __getitem__(self, index: int | slice) -> Feed | list[Feed]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        offset, layouts = self._index[index]
        arrays = [np.empty(*layout) for layout in layouts]
        with self._lock:
            self._file.seek(offset)
            for array in arrays:
                self._file.readinto(_bytes_of(array))
        return {input.name: array for input, array in zip(self._inputs, arrays, strict=True)}

    def batches(self, indices: Iterable[int], size: int) -> Iterator[Feed]:
        """The feeds at `indices` in order, with up to `size` neighbours joined where they can be.

        A feed whose leading size is not 1 stays alone, since that axis may be time.
        """
        free = all(input.has_free_batch for input in self._inputs)
        for layouts, run in itertools.groupby(indices, lambda index: self._index[index][1]):
            joinable = free and all(layout.shape[0] == 1 for layout in layouts)
            while group := [
                self[index] for index in itertools.islice(run, size if joinable else 1)
            ]:
                yield _join(group, group[0]) if len(group) > 1 else group[0]


def open_samples(path: Path, module: Module) -> Samples:
    """Read and check all samples in a file, a folder or a zip of a folder."""
    inputs = model_inputs(module)
    each = (sample for file in sample_files(path) for sample in _samples_in(file, inputs))
    samples = Samples(_fill_batches(_distinct(itertools.islice(each, MAX_SAMPLES)), inputs), inputs)
    if next(each, None):
        raise _too_many(path.name)
    if not samples:
        raise InputError(
            "there are no samples: expected .npz or .safetensors arrays with a row or more",
            path.name,
        )
    return samples


def _distinct(samples: Iterable[Feed]) -> Iterator[Feed]:
    """A repeated sample could be both fitted to and held out, and so vouch for itself."""
    seen: set[bytes] = set()
    for sample in samples:
        if (digest := _digest_of(sample)) not in seen:
            seen.add(digest)
            yield sample


def _digest_of(feed: Feed) -> bytes:
    digest = hashlib.sha256()
    for name, array in feed.items():
        digest.update(repr((name, array.shape, array.dtype.str)).encode())
        digest.update(_bytes_of(array))
    return digest.digest()


def _too_many(place: str) -> LimitError:
    return LimitError(f"there are more than {MAX_SAMPLES:,} samples", place)


def _samples_in(file: SampleFile, inputs: Sequence[ModelInput]) -> Iterator[Feed]:
    _check_names(file, inputs)
    stored = {input: file.arrays[input.name]() for input in inputs}
    stacks = {
        input: array
        for input, array in stored.items()
        if file.stacked and array.shape and not input.is_one_value(array.shape)
    }
    counts = {input.name: array.shape[0] for input, array in stacks.items()}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"'{name}' has {count}" for name, count in counts.items())
        raise InputError(f"the inputs differ in their number of samples: {listed}", file.name)
    count = max(counts.values(), default=1)
    if count > MAX_SAMPLES:
        raise _too_many(file.name)
    rows = {input: array.rows() for input, array in stacks.items()}
    common = {
        input: input.fit(array.whole(), file.name, is_row=False)
        for input, array in stored.items()
        if input not in stacks
    }
    for index in range(count):
        place = f"{file.name}, sample {index}"
        sample = common | {
            input: input.fit(next(rows[input]), place, is_row=True) for input in rows
        }
        yield {input.name: sample[input] for input in inputs}


def _check_names(file: SampleFile, inputs: Sequence[ModelInput]) -> None:
    """Arrays that no input takes, such as labels, do no harm. A missing one does."""
    names = [input.name for input in inputs]
    spare = {name.casefold(): name for name in file.arrays if name not in names}
    for name in names:
        if name not in file.arrays:
            near = difflib.get_close_matches(name.casefold(), spare, n=1)
            found = ", ".join(map(repr, itertools.islice(file.arrays, 10))) or "no arrays"
            hint = f"is '{spare[near[0]]}' meant for it?" if near else f"the file has {found}"
            raise InputError(f"no array is named after the input '{name}'; {hint}", file.name)


def _fill_batches(samples: Iterable[Feed], inputs: Sequence[ModelInput]) -> Iterator[Feed]:
    """Join samples to the model's fixed batch size. A short batch repeats its own samples."""
    for _, alike in itertools.groupby(samples, _layouts):
        run = iter(alike)
        for first in run:
            short = {
                input.name: input.batch_size
                for input in inputs
                if input.batch_size and len(first[input.name]) < input.batch_size
            }
            if not short:
                yield first
                continue
            size = max(short.values())
            if min(short.values()) != size:
                listed = ", ".join(f"'{name}' takes {rows}" for name, rows in short.items())
                raise InputError(f"samples lack the leading dimension, which differs: {listed}")
            group = [first, *itertools.islice(run, size - 1)]
            group = list(itertools.islice(itertools.cycle(group), size))
            free = [i.name for i in inputs if i.has_free_batch and len(first[i.name]) == 1]
            yield first | _join(group, [*short, *free])


def _join(feeds: Sequence[Feed], names: Iterable[str]) -> Feed:
    return {name: np.concatenate([feed[name] for feed in feeds]) for name in names}


def _layouts(feed: Feed) -> tuple[_Layout, ...]:
    return tuple(_Layout(array.shape, array.dtype) for array in feed.values())


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
