"""Reading and checking a user's samples."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.read.program import Program
from quantsat.solver.samples.feeds import Feed, Samples
from quantsat.solver.samples.files import MAX_SAMPLES, SampleFile, sample_files
from quantsat.solver.samples.inputs import ModelInput, model_inputs


def open_samples(path: Path, program: Program) -> Samples:
    """Read and check all samples in a file, a folder or a zip of a folder."""
    inputs = model_inputs(program)
    each = (sample for file in sample_files(path) for sample in _samples_in(file, inputs))
    samples = Samples(itertools.islice(each, MAX_SAMPLES), inputs)
    if next(each, None):
        raise _too_many(path.name)
    if not samples:
        raise InputError(
            "there are no samples: expected .npz or .safetensors arrays with a row or more",
            path.name,
        )
    return samples


def _too_many(place: str) -> LimitError:
    return LimitError(f"there are more than {MAX_SAMPLES:,} samples", place)


def _samples_in(file: SampleFile, inputs: Sequence[ModelInput]) -> Iterator[Feed]:
    _check_names(file, inputs)
    stored = {input: file.arrays[input.name]() for input in inputs if input.name in file.arrays}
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
    whole = {input: input.default for input in inputs if input.default is not None}
    whole |= {input: array.whole() for input, array in stored.items() if input not in stacks}
    common = {input: input.fit(array, file.name, is_row=False) for input, array in whole.items()}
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
    for name in (input.name for input in inputs if input.default is None):
        if name not in file.arrays:
            near = difflib.get_close_matches(name.casefold(), spare, n=1)
            found = ", ".join(map(repr, itertools.islice(file.arrays, 10))) or "no arrays"
            hint = f"is '{spare[near[0]]}' meant for it?" if near else f"the file has {found}"
            raise InputError(f"no array is named after the input '{name}'; {hint}", file.name)
