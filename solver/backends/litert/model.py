"""A `.tflite` model that is being quantized, and the files that are made of it."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import tflite
from quantsat.solver.backend import Artifact, Counterpart, Result
from quantsat.solver.backends.litert import runtime
from quantsat.solver.backends.litert.check import check_module
from quantsat.solver.backends.litert.counterpart import LiteRtCounterpart
from quantsat.solver.backends.litert.edges import drop_conversions
from quantsat.solver.backends.litert.entry import entry_of, function_of, unsampled
from quantsat.solver.backends.litert.inspector import LiteRtInspector
from quantsat.solver.backends.litert.legality import LiteRtRules
from quantsat.solver.backends.litert.lower import lower
from quantsat.solver.backends.litert.naming import name_parts
from quantsat.solver.backends.litert.prepare import prepare
from quantsat.solver.backends.litert.runtime import Loaded
from quantsat.solver.backends.litert.saved import SavedModel, snapshot
from quantsat.solver.backends.litert.storage import LiteRtStorage
from quantsat.solver.backends.litert.versions import raise_versions
from quantsat.solver.cache import Cache, digest_of
from quantsat.solver.calibrate.equalize import equalize
from quantsat.solver.calibrate.ranges import calibrated_bits, is_calibrated
from quantsat.solver.check.rules import require_no_more_violations
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Inspector, RunError, UnknownOpError
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.price.measured import Storage
from quantsat.solver.read.weights import Constants
from quantsat.solver.targets import Target


@dataclass
class _Result(SavedModel):
    original: Path
    target: Target

    def require_valid(self) -> None:
        for xnnpack in True, False:
            # Quantization adds no op that LiteRT lacks, so the float model has that one too.
            with suppress(UnknownOpError):
                Loaded(self.path, self.entry, xnnpack=xnnpack)
        require_no_more_violations(
            lambda path: check_module(tflite.read(path), self.target), self.path, self.original
        )


class LiteRtModel(LiteRtRules):
    short_scales = False

    def __init__(
        self, module: Module, path: Path, target: Target, options: QuantizeOptions
    ) -> None:
        """`module` is what the file at `path` holds. Nothing else may write to that."""
        self._path, self._target, self._options = path, target, options
        self.program, self._entry = entry_of(module, options.function)
        self.original: Artifact = SavedModel(path, self._entry)
        self.digest = digest_of(self.original.digest, self._entry, runtime.VERSION)
        with suppress(UnknownOpError):
            self.original.load()  # So that LiteRT refuses a malformed op before anything reads it.
        prepare(module, target)
        super().__init__(unsampled(self.program))

    def inspector(self, constants: Constants, cache: Cache) -> Inspector:
        return LiteRtInspector(self.program, self._entry, constants)

    def equalize(self, model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
        bits = calibrated_bits(self._target)
        return not self._entry.is_stateful and equalize(model, -1, unseen, cache, bits)

    def storage(self, graph: ConstraintGraph, constants: Constants) -> Storage:
        return LiteRtStorage(self.program.module, graph, constants, self.original.bytes)

    def write(self, encoding: Encoding, path: Path) -> Result:
        module = lower(self.program.module, encoding)
        if self._options.integer_io:
            position = self.program.module.functions().index(function_of(self.program))
            drop_conversions(module.functions()[position], self.program)
        raise_versions(module)
        tflite.write(module, path)
        # Its own kernels abort where the scales of an op lie too far apart.
        if _has_fixed_scales(encoding) and runtime.crashes(path, xnnpack=False, may_run=False):
            raise RunError("LiteRT aborts on the model's scales")
        return _Result(path, self._entry, self._path, self._target)

    @contextmanager
    def counterpart(
        self, path: Path, external_data: Mapping[str, Path] | None
    ) -> Iterator[Counterpart]:
        with snapshot(path) as (module, copy):
            name_parts(module)
            theirs = entry_of(module, self._options.function)
            yield LiteRtCounterpart(copy, (self.program, self._entry), theirs, path.name)


def _has_fixed_scales(encoding: Encoding) -> bool:
    formats = (encoding.graph.input_format(*pick) for pick in encoding.picks.items())
    return any(map(is_calibrated, formats))
