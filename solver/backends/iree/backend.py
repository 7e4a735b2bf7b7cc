"""The back end for StableHLO programs."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.solver.backend import Backend, Model
from quantsat.solver.backends.iree import tools
from quantsat.solver.backends.iree.model import IreeModel
from quantsat.solver.check.report import CheckReport
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.price.latency import with_threads
from quantsat.solver.progress import Progress
from quantsat.solver.targets import LatencyTable, Target


class Iree:
    @property
    def runtime(self) -> str:
        return f"iree {tools.release()}"

    @contextmanager
    def open(
        self,
        path: Path,
        external_data: Mapping[str, Path] | None,
        target: Target,
        options: QuantizeOptions,
        cache_root: Path,
    ) -> Iterator[Model]:
        if options.runtime_version:
            raise InputError("is for ONNX Runtime; IREE is used as installed", "runtime_version")
        if options.integer_io:
            raise InputError("is for .tflite models", "integer_io")
        tools.check_flags(target.flags)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            compiler = tools.Compiler(target.flags, folder := Path(name), cache_root)
            yield IreeModel(path, options.function, compiler, folder)

    def check(self, path: Path, target: Target) -> CheckReport:
        raise InputError(f"check takes ONNX and .tflite models, which '{target.name}' does not")

    def fit_latency(self, target: Target, threads: int, progress: Progress) -> LatencyTable:
        """Compiling a set of workloads would take minutes, so only candidates are timed."""
        return with_threads(target.latency, threads)


BACKEND: Backend = Iree()
