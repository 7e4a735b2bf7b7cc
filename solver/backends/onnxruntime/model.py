"""An ONNX model that is being quantized, and the files that are made of it."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.core import Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces.onnx import CONV
from quantsat.ir.naming import name_values
from quantsat.solver.backend import Artifact, Counterpart, Result
from quantsat.solver.backends.onnxruntime.branches.neurons import Outliers, find_outliers
from quantsat.solver.backends.onnxruntime.branches.rows import FrequentRows, find_frequent_rows
from quantsat.solver.backends.onnxruntime.counterpart import OnnxCounterpart
from quantsat.solver.backends.onnxruntime.draws import drawing_ops
from quantsat.solver.backends.onnxruntime.inspect.inspector import OnnxInspector
from quantsat.solver.backends.onnxruntime.legality import OnnxRules
from quantsat.solver.backends.onnxruntime.lower.export import export
from quantsat.solver.backends.onnxruntime.releases import Features, named, oldest_release
from quantsat.solver.backends.onnxruntime.saved import SavedModel
from quantsat.solver.backends.onnxruntime.source import Source, snapshot
from quantsat.solver.backends.onnxruntime.storage import OnnxStorage
from quantsat.solver.backends.onnxruntime.validity import require_loadable, require_valid
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.equalize import equalize
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Inspector
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.price.measured import Storage
from quantsat.solver.read.program import Program
from quantsat.solver.read.weights import Constants
from quantsat.solver.targets import Target


@dataclass
class _Result(SavedModel):
    needs: str
    original: Path
    target: Target

    def require_valid(self) -> None:
        require_loadable(self.path, self.original)
        require_valid(self.path, self.original, self.target)


class OnnxModel(OnnxRules):
    def __init__(self, source: Source, target: Target, options: QuantizeOptions) -> None:
        self._source, self._options = source, options
        module = source.prepared(target)
        super().__init__(target, Features.of(module, options.runtime_version))
        self._draws = bool(drawing_ops(module))
        names = onnx.input_names(module), onnx.output_names(module)
        self.program = Program(module, onnx.main_block(module), *names, source.interface.defaults)
        self.original: Artifact = SavedModel(source.path, source.bytes, draws=self._draws)
        self.digest, self.short_scales = self.original.digest, target.folds_constants

    def inspector(self, constants: Constants, cache: Cache) -> Inspector:
        return OnnxInspector(self.program.module, constants, cache)

    def equalize(self, model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
        branches = self._branches(model, cache)  # Found first, while `model` shows the module.
        is_equalized = CONV in self._target.rule_for and equalize(model, 1, unseen, cache)
        for branch in branches:
            branch.move(self.program.module)
        name_values(self.program.module)
        return is_equalized or bool(branches)

    def _branches(self, model: FloatModel, cache: Cache) -> list[Outliers | FrequentRows]:
        if self._target.float_ops != "allowed" or not self._target.folds_constants:
            return []
        return [*find_outliers(model, cache), *find_frequent_rows(model, cache)]

    def storage(self, graph: ConstraintGraph, constants: Constants) -> Storage:
        return OnnxStorage(
            self.program.module,
            graph,
            constants,
            self._features,
            self._source.bytes,
            prices_the_peak=self._options.max_memory is not None,
        )

    def write(self, encoding: Encoding, path: Path) -> Result:
        module = export(self.program.module, encoding, self._features)
        onnx.write(module, path, self._source.interface)
        onnx.release_pages(self.program.module)
        size = sum(file.stat().st_size for file in onnx.model_files(path))
        needs = f"onnxruntime>={named(oldest_release(module))}"
        return _Result(path, size, needs, self._source.path, self._target, draws=self._draws)

    @contextmanager
    def counterpart(
        self, path: Path, external_data: Mapping[str, Path] | None
    ) -> Iterator[Counterpart]:
        with snapshot(path, external_data) as quantized:
            yield OnnxCounterpart(quantized, self._source, path.name)
