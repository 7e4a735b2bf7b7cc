"""The true classes of a user's samples."""

import re
from pathlib import Path

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.arrays import UNNAMED, arrays_in
from quantsat.solver.samples.files import Medium, SampleFile
from quantsat.solver.samples.media import read_text
from quantsat.solver.samples.unpacking import Allowance, reading


def read_labels(path: Path, samples: int) -> Array:
    """With the sample index first. A negative label stands for none."""
    with reading(path.name), path.open("rb") as stream:
        if (arrays := arrays_in(path.name, stream, Allowance(path.stat().st_size))) is None:
            stream.seek(0)
            labels = _one_a_line(SampleFile(path.name, Medium.TEXT, stream, {}))
        elif UNNAMED in arrays:
            labels = np.atleast_1d(arrays[UNNAMED]().whole())
        else:
            raise InputError("expected an .npy file, or text with one label a line", path.name)
    if labels.dtype.kind not in "biuf" or (labels != labels.astype(np.int64)).any():
        raise InputError("labels are whole numbers: the classes' positions, from 0", path.name)
    if len(labels) != samples:
        raise InputError(f"there are {len(labels)} labels for {samples} samples", path.name)
    return labels.astype(np.int64)


def _one_a_line(file: SampleFile) -> Array:
    labels = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if match := re.fullmatch(r'"?(-?[0-9]{1,9})(\.0*)?"?', text := line.strip()):
            labels.append(int(match[1]))
        elif text:
            raise InputError(
                f"expected a class's position, from 0, found {text[:40]!r}",
                f"{file.place}, line {number}",
            )
    return np.array(labels, np.int64)
