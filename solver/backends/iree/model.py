"""A StableHLO program that is being quantized, and the modules that are compiled from it."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.core import Value
from quantsat.ir.dialects.functions import function_name
from quantsat.ir.errors import InputError
from quantsat.ir.formats import json, mlir
from quantsat.ir.types import Type
from quantsat.solver.backend import Artifact, Counterpart, Result
from quantsat.solver.backends.iree import reading, tools
from quantsat.solver.backends.iree.inspector import IreeInspector
from quantsat.solver.backends.iree.legality import IreeRules
from quantsat.solver.backends.iree.lower import lower
from quantsat.solver.backends.iree.prepare import prepare
from quantsat.solver.backends.iree.storage import IreeStorage
from quantsat.solver.backends.iree.tools import ByName, Compiler, Function
from quantsat.solver.cache import Cache, digest_of
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.drift import LayerResults
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Inspector, Runner
from quantsat.solver.price.measured import Storage
from quantsat.solver.read.program import Program
from quantsat.solver.read.weights import Constants
from quantsat.solver.samples.feeds import Feed

_SETUP = """
import mmap
from iree import runtime
config = runtime.Config("local-sync")

def load(path):
    with open(path, "rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapped[::mmap.PAGESIZE]  # A run reads all of it in.
    return runtime.load_vm_module(runtime.VmModule.wrap_buffer(config.vm_instance, mapped), config)
"""


@dataclass(frozen=True)
class _Compiled:
    binary: Path
    function: str
    input_names: Sequence[str]

    @property
    def bytes(self) -> int:
        return self.binary.stat().st_size

    @property
    def digest(self) -> str:
        """Of the text that it was compiled from."""
        return self.binary.stem

    @property
    def needs(self) -> str:
        return "iree>={}.{}".format(*tools.release().split("."))

    def load(self) -> Runner:
        return self.load_for_timing(1)

    def load_for_timing(self, threads: int) -> Runner:
        return ByName(Function(self.binary, self.function, threads), self.input_names)

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        return _SETUP, "load(sys.argv[1])", [str(self.binary)]

    def require_valid(self) -> None:
        """It has compiled, which IREE's verifier is a part of."""

    def layers(self, feeds: Sequence[Feed]) -> Iterable[LayerResults]:
        return ()  # Ops have no names to match them by.


class IreeModel(IreeRules):
    short_scales = False

    def __init__(self, path: Path, function: str | None, compiler: Compiler, folder: Path) -> None:
        module = reading.read(path, copy := folder / "float.mlir")
        entry = reading.entry_point(module, function)
        self.program = reading.program_of(module, entry)
        self._function, self._compiler, self._folder = function_name(entry), compiler, folder
        self.original: Artifact = self._compiled(compiler.compile(copy))
        self.digest = digest_of(self.original.digest, self._function, tools.release())
        copy.unlink()
        prepare(module)

    def inspector(self, constants: Constants, cache: Cache) -> Inspector:
        return IreeInspector(self.program, constants, self._compiler)

    def equalize(self, model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
        return False  # Smoothing does the same here, at no cost in time.

    def storage(self, graph: ConstraintGraph, constants: Constants) -> Storage:
        return IreeStorage(self.program.module, graph, constants, self.original.bytes)

    def write(self, encoding: Encoding, path: Path) -> Result:
        module = lower(self.program.module, encoding)
        text = mlir.write(module)
        path.write_bytes(
            json.write(module) + b"\n" if path.suffix.lower() == ".json" else text.encode()
        )
        return self._compiled(self._compiler.compile_text(text))

    @contextmanager
    def counterpart(
        self, path: Path, external_data: Mapping[str, Path] | None
    ) -> Iterator[Counterpart]:
        module = reading.read(path, copy := self._folder / "quantized.mlir")
        entry = reading.entry_point(module, self._function)
        theirs, ours = reading.program_of(module, entry), self.program
        if _types(theirs) != _types(ours):
            raise InputError("its arguments and results are not the float program's", path.name)
        yield self._compiled(self._compiler.compile(copy))

    def _compiled(self, binary: Path) -> _Compiled:
        return _Compiled(binary, self._function, self.program.input_names)


def _types(program: Program) -> list[Type]:
    return [value.type for value in (*program.entry.arguments, *program.outputs)]
