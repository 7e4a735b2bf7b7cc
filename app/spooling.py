"""What a Python caller has in memory, as the files that every interface works on."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np
from numpy.lib.format import write_array

from quantsat.app.files import require
from quantsat.ir.drafts import blaming
from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.files import MAX_SAMPLES


@contextmanager
def spooled(
    samples: object, options: Mapping[str, object]
) -> Iterator[tuple[Path | None, dict[str, object]]]:
    """The samples as a path, and the options with their labels as one."""
    with TemporaryDirectory() as name:
        folder, options = Path(name), dict(options)
        with blaming(folder.parent):
            if not isinstance(labels := options.get("labels"), str | PathLike | None):
                options["labels"] = file = folder / "labels.npy"
                np.save(file, _as_array(labels, "labels"))
        if isinstance(samples, str | PathLike):
            yield require(Path(samples)), options
        else:
            yield None if samples is None else _saved(samples, folder / "samples"), options


def _saved(samples: object, folder: Path) -> Path:
    if isinstance(samples, Mapping) or not isinstance(samples, Iterable):
        raise InputError("expected a path, or an iterable with a dict for each sample", "samples")
    folder.mkdir()
    # One more than the limit, so that an endless iterable is refused for what it is.
    for index, sample in enumerate(islice(samples, MAX_SAMPLES + 1)):
        if not (isinstance(sample, Mapping) and sample):
            raise InputError("expected a dict of arrays by input name", f"sample {index}")
        with blaming(folder.parents[1]), ZipFile(folder / f"{index}.npz", "w") as archive:
            for name, value in sample.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    write_array(member, _as_array(value, f"sample {index}, '{name}'"))
    return folder


def _as_array(value: object, place: str) -> Array:
    try:
        if not (array := np.asarray(value)).dtype.hasobject:
            return array
    except (TypeError, ValueError):
        pass
    raise InputError("expected an even array of numbers or strings", place)
