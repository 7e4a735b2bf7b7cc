"""The back end for ONNX models."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.solver.backend import Backend, Model
from quantsat.solver.backends.onnxruntime.check import check_model
from quantsat.solver.backends.onnxruntime.generation.model import open_folder
from quantsat.solver.backends.onnxruntime.model import OnnxModel
from quantsat.solver.backends.onnxruntime.profile import fit_latency
from quantsat.solver.backends.onnxruntime.runtime import VERSION
from quantsat.solver.backends.onnxruntime.source import snapshot
from quantsat.solver.check.report import CheckReport
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.profile.fit import LOOSE
from quantsat.solver.progress import Progress
from quantsat.solver.targets import LatencyTable, Target


class OnnxRuntime:
    model, stiffness = OnnxModel, LOOSE

    @property
    def runtime(self) -> str:
        return f"onnxruntime {VERSION}"

    @contextmanager
    def open(
        self,
        path: Path,
        external_data: Mapping[str, Path] | None,
        target: Target,
        options: QuantizeOptions,
        cache_root: Path,
    ) -> Iterator[Model]:
        if not (target.folds_constants or any(op.startswith("onnx.") for op in target.rule_for)):
            raise InputError(f"the target '{target.name}' has no rule for any ONNX op")
        if options.function:
            raise InputError("is for StableHLO and .tflite; ONNX has one graph", "function")
        if options.integer_io:
            raise InputError("is for .tflite models", "integer_io")
        if path.is_dir():
            with self.open_folder(path, target, options, cache_root) as model:
                yield model
            return
        with snapshot(path, external_data) as source:
            yield self.model(source, target, options)

    def open_folder(
        self, folder: Path, target: Target, options: QuantizeOptions, cache_root: Path
    ) -> AbstractContextManager[Model]:
        return open_folder(folder, target, options, cache_root)

    def check(self, path: Path, target: Target) -> CheckReport:
        return check_model(path, target)

    def fit_latency(self, target: Target, threads: int, progress: Progress) -> LatencyTable:
        return fit_latency(self.model, target, threads, progress, self.stiffness)


BACKEND: Backend = OnnxRuntime()
