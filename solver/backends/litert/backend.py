"""The back end for `.tflite` models."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.ir.formats import tflite
from quantsat.solver.backend import Backend, Model
from quantsat.solver.backends.litert import runtime
from quantsat.solver.backends.litert.check import check_module
from quantsat.solver.backends.litert.model import LiteRtModel
from quantsat.solver.backends.litert.saved import snapshot
from quantsat.solver.backends.litert.workloads import Workload, workloads
from quantsat.solver.check.report import CheckReport
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.profile.fit import STIFF
from quantsat.solver.profile.kernels import fit_on
from quantsat.solver.progress import Progress
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.targets import LatencyTable, Target


class LiteRt:
    runtime = f"litert {runtime.VERSION}"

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
            raise InputError("is for ONNX Runtime; LiteRT is used as installed", "runtime_version")
        if options.integer_io and target.float_ops == "allowed":
            raise InputError("needs an integer target, such as litert-int8", "integer_io")
        with snapshot(path) as (module, copy):
            yield LiteRtModel(module, copy, target, options)

    def check(self, path: Path, target: Target) -> CheckReport:
        return check_module(tflite.read(path), target)

    def fit_latency(self, target: Target, threads: int, progress: Progress) -> LatencyTable:
        def opened(workload: Workload, folder: Path) -> tuple[Model, Feed]:
            module, input = workload
            tflite.write(module, path := folder / "model.tflite")
            return LiteRtModel(module, path, target, QuantizeOptions()), {"input": input}

        return fit_on(list(workloads()), opened, target, threads, progress, STIFF)


BACKEND: Backend = LiteRt()
