"""A `.tflite` model in its file."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.attributes import as_dict
from quantsat.ir.core import Module
from quantsat.ir.dialects import tfl
from quantsat.ir.errors import InputError
from quantsat.ir.formats import tflite
from quantsat.solver.backends.litert import runtime
from quantsat.solver.backends.litert.arity import check_arity
from quantsat.solver.backends.litert.runtime import Entry, Loaded
from quantsat.solver.measure.running import Runner

_LOAD = "Interpreter(sys.argv[1], num_threads=int(sys.argv[2])); model.allocate_tensors()"


@contextmanager
def snapshot(path: Path) -> Iterator[tuple[Module, Path]]:
    """A user's model, and a copy of it that is safe to load. A build may replace its file."""
    if path.is_dir():
        raise InputError("is a folder, not a file", str(path))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(shutil.copyfile(path, Path(folder, "model.tflite")))
        module = tflite.read(copy, str(path))
        check_arity(module)
        first, *others = module.functions()
        # A service must open no file that a model names.
        if any(key.startswith("external") for key in first.read(tfl.MODEL, as_dict)):
            raise InputError("has weights in other files; convert it with them inside", str(path))
        # On zeros, a loop may never end.
        if runtime.crashes(copy, xnnpack=True, may_run=not others):
            raise InputError("crashes LiteRT, so it is probably damaged", str(path))
        yield module, copy


@dataclass
class SavedModel:
    path: Path
    entry: Entry

    @property
    def bytes(self) -> int:
        return self.path.stat().st_size

    @property
    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def needs(self) -> str:
        return "ai-edge-litert>={}.{}".format(*runtime.VERSION.split("."))

    def load(self) -> Runner:
        return Loaded(self.path, self.entry)

    def load_for_timing(self, threads: int) -> Runner:
        return Loaded(self.path, self.entry, threads)

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        return runtime.IMPORT, _LOAD, [str(self.path), str(threads)]
