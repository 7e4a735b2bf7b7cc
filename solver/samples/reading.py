"""Reading and checking a user's samples."""

import difflib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.tensors import Array
from quantsat.solver.read.program import Program
from quantsat.solver.samples.arrays import UNNAMED
from quantsat.solver.samples.feeds import Feed, Samples
from quantsat.solver.samples.files import FORMS, MAX_SAMPLES, SampleFile, sample_files
from quantsat.solver.samples.inputs import ModelInput, model_inputs
from quantsat.solver.samples.preparing import prepared
from quantsat.solver.samples.processor import Processor

T = TypeVar("T")

_NAMES_LISTED = 10


def open_samples(path: Path, program: Program, processor: Processor) -> Samples:
    """Read and check all samples in a file, a folder or a zip of a folder."""
    inputs = model_inputs(program)
    return collected(read_feeds(path, inputs, processor), inputs, path.name)


def read_feeds(path: Path, inputs: Sequence[ModelInput], processor: Processor) -> Iterator[Feed]:
    for file in sample_files(path):
        if file.arrays:
            yield from _samples_in(file, inputs)
            continue
        for place, arrays in prepared(file, inputs, processor):
            given = _defaults(inputs) | _by_input(arrays, inputs, place)
            yield {input.name: input.fit(given[input], place, is_row=False) for input in inputs}


def collected(feeds: Iterator[Feed], inputs: Sequence[ModelInput], place: str) -> Samples:
    samples = Samples(itertools.islice(feeds, MAX_SAMPLES), inputs)
    if next(feeds, None):
        raise _too_many(place)
    if not samples:
        raise InputError(f"there are no samples: expected {FORMS}", place)
    return samples


def _too_many(place: str) -> LimitError:
    return LimitError(f"there are more than {MAX_SAMPLES:,} samples", place)


def _samples_in(file: SampleFile, inputs: Sequence[ModelInput]) -> Iterator[Feed]:
    stored = {input: read() for input, read in _by_input(file.arrays, inputs, file.place).items()}
    stacks = {
        input: array
        for input, array in stored.items()
        if file.is_stacked and array.shape and not input.is_one_value(array.shape)
    }
    counts = {input.name: array.shape[0] for input, array in stacks.items()}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"'{name}' has {count}" for name, count in counts.items())
        raise InputError(f"the inputs differ in their number of samples: {listed}", file.place)
    count = max(counts.values(), default=1)
    if count > MAX_SAMPLES:
        raise _too_many(file.place)
    rows = {input: array.rows() for input, array in stacks.items()}
    whole = _defaults(inputs)
    whole |= {input: array.whole() for input, array in stored.items() if input not in stacks}
    common = {input: input.fit(array, file.place, is_row=False) for input, array in whole.items()}
    for index in range(count):
        place = f"{file.place}, sample {index}"
        sample = common | {
            input: input.fit(next(rows[input]), place, is_row=True) for input in rows
        }
        yield {input.name: sample[input] for input in inputs}


def _defaults(inputs: Sequence[ModelInput]) -> dict[ModelInput, Array]:
    return {input: input.default for input in inputs if input.default is not None}


def _by_input(
    arrays: Mapping[str, T], inputs: Sequence[ModelInput], place: str
) -> dict[ModelInput, T]:
    """Arrays that no input takes, such as labels, do no harm. A missing one does."""
    found = {input: arrays[input.name] for input in inputs if input.name in arrays}
    missing = [input for input in inputs if input.default is None and input not in found]
    spare = {name.casefold(): name for name in arrays.keys() - {i.name for i in inputs} if name}
    is_taken = any(found_array is arrays.get(UNNAMED) for found_array in found.values())
    if len(missing) == 1 and UNNAMED in arrays and not is_taken:
        return found | {missing[0]: arrays[UNNAMED]}
    if not missing:
        return found
    hints = [
        f"is '{spare[near]}' meant for {'it' if len(missing) == 1 else repr(input.name)}?"
        for input in missing
        for near in difflib.get_close_matches(input.name.casefold(), spare, n=1)
    ]
    names = ", ".join(map(repr, itertools.islice(filter(None, arrays), _NAMES_LISTED)))
    present = names or ("one array with no name" if arrays else "no arrays")
    listed = ", ".join(f"'{input.name}'" for input in missing)
    hint = " ".join(hints[:_NAMES_LISTED]) or f"the sample has {present}"
    if UNNAMED in arrays and any(input.name.startswith("past") for input in missing):
        hint = "to have a decoder's cache made, name its folder in place of its file"
    raise InputError(
        f"no array is named after the input{'s' * (len(missing) > 1)} {listed}; {hint}", place
    )
