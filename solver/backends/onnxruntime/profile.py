"""Fitting a target's latency table on small ONNX networks."""

from pathlib import Path

from quantsat.solver.backend import Model
from quantsat.solver.backends.onnxruntime.model import OnnxModel
from quantsat.solver.backends.onnxruntime.source import Source
from quantsat.solver.backends.onnxruntime.workloads import Workload, workloads
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.profile.kernels import fit_on
from quantsat.solver.progress import Progress
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.targets import LatencyTable, Target


def fit_latency(
    kind: type[OnnxModel], target: Target, threads: int, progress: Progress, stiffness: float
) -> LatencyTable:
    def opened(workload: Workload, folder: Path) -> tuple[Model, Feed]:
        proto, input = workload
        (path := folder / "model.onnx").write_bytes(proto.SerializeToString())
        return kind(Source(path, path.stat().st_size), target, QuantizeOptions()), {"input": input}

    return fit_on(list(workloads()), opened, target, threads, progress, stiffness)
