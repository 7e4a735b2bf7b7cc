"""The Python API, which `quantsat` exports and the CLI calls. docs/python.md is the guide.

Each function imports what it needs when it is called, so that a command loads no more than that.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantsat.app import files
from quantsat.app.outputs import require_writable, staged
from quantsat.app.passes import Step, checked_options, run_steps
from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Module
from quantsat.solver.progress import Progress, quietly

if TYPE_CHECKING:
    from quantsat.app.client import Client
    from quantsat.solver.assignment import Assignment, Problem
    from quantsat.solver.check.report import CheckReport
    from quantsat.solver.report import QuantizationReport, TradeoffReport

StrPath = str | PathLike[str]


def load(path: StrPath) -> Module:
    """Read a .json, .mlir or .onnx file."""
    return files.read_module(Path(path))[0]


def save(module: Module, path: StrPath) -> None:
    """Write a .json, .mlir or .onnx file, whole or not at all."""
    require_writable([Path(path)])
    format = files.format_of(Path(path))
    with staged(Path(path)) as draft:
        files.write_module(module, draft, format)


def run_pass(module: Module, name: str, *, server: str | None = None, **options: object) -> Any:
    """Verify a module, let a pass edit it in place, and return the pass's report."""
    return run_pipeline(module, [(name, options)], server=server)[0]


def run_pipeline(
    module: Module,
    passes: Iterable[str | tuple[str, Mapping[str, object]]],
    *,
    server: str | None = None,
) -> list[Any]:
    """Run passes in turn, each given by name or as a name and options. Returns their reports."""
    steps = [Step.of(each, {}) if isinstance(each, str) else Step.of(*each) for each in passes]
    if not server:
        return run_steps(module, steps)
    with _connect(server) as client:
        return client.run_steps(module, steps)


def quantize(
    model: StrPath,
    output: StrPath,
    *,
    samples: StrPath | None = None,
    server: str | None = None,
    progress: Progress = quietly,
    **options: object,
) -> QuantizationReport:
    """Quantize an ONNX or StableHLO model. `output` is written only if every demand is met."""
    from quantsat.app.demands import as_flags
    from quantsat.app.references import files_in
    from quantsat.solver.backends import output_formats
    from quantsat.solver.options import QuantizeOptions

    model, samples = _existing(model, samples)
    demands = checked_options(QuantizeOptions, options)
    output = Path(output)
    files.format_of(output, output_formats(model))
    require_writable([output], [model, samples, *files_in(demands)])
    with staged(output) as draft:
        if server:
            with _connect(server) as client:
                report = client.quantize(model, samples, draft, demands, progress)
        else:
            from quantsat.app.cache import local_cache
            from quantsat.solver.flow import quantize_model

            with local_cache() as cache:
                report = quantize_model(
                    model, samples, draft, demands, cache=cache, progress=progress
                )
    report.model, report.demands = files.name_of(model), as_flags(demands)
    return report


def tradeoff(
    model: StrPath,
    *,
    samples: StrPath | None = None,
    server: str | None = None,
    progress: Progress = quietly,
    **options: object,
) -> TradeoffReport:
    """Predict the fidelity that each size and each speed allows a model."""
    from quantsat.solver.options import TradeoffOptions

    model, samples = _existing(model, samples)
    demands = checked_options(TradeoffOptions, options)
    if server:
        with _connect(server) as client:
            return client.tradeoff(model, samples, demands, progress)
    from quantsat.app.cache import local_cache
    from quantsat.solver.flow import tradeoff_curve

    with local_cache() as cache:
        return tradeoff_curve(model, samples, demands, cache=cache, progress=progress)


def calibrate(
    program: StrPath,
    samples: StrPath,
    *,
    function: str | None = None,
    target: StrPath | None = None,
    progress: Progress = quietly,
) -> Module:
    """A StableHLO program with `quant.stats` for the ranges that the samples give its tensors."""
    from quantsat.app.cache import local_cache
    from quantsat.solver.flow import with_statistics
    from quantsat.solver.options import QuantizeOptions

    files.format_of(program := files.require(Path(program)), ("json", "mlir"))
    options = checked_options(QuantizeOptions, {"function": function, "target": target})
    with local_cache() as cache:
        samples = files.require(Path(samples))
        return with_statistics(program, samples, options, cache=cache, progress=progress)


def assign(table: Problem | Mapping[str, object], *, server: str | None = None) -> Assignment:
    """Solve a cost table, in the form that POST /v1/assignments takes."""
    from quantsat.solver.assignment import Problem

    return assign_checked(Problem.from_data(table), server)


def assign_checked(problem: Problem, server: str | None) -> Assignment:
    """The same for a table that was checked as it was read."""
    from quantsat.solver.assignment import solve

    if not server:
        with collector_paused():
            return solve(problem)
    with _connect(server) as client:
        return client.assign(problem)


def check(model: StrPath, target: StrPath = "onnxruntime") -> CheckReport:
    """List the ops of a quantized model that break a target's rules."""
    from quantsat.solver.backends.onnxruntime.check import check_model
    from quantsat.solver.targets import load_target

    return check_model(files.require(Path(model)), load_target(str(target)))


def profile(
    output: StrPath,
    target: StrPath = "onnxruntime",
    progress: Progress = quietly,
    *,
    threads: int = 1,
) -> None:
    """Time a target's kernels on this machine, and save them for the option `profile`."""
    from quantsat.solver.backends import backend_of
    from quantsat.solver.options import TradeoffOptions
    from quantsat.solver.profile.own import measure_profile
    from quantsat.solver.targets import load_target

    threads = checked_options(TradeoffOptions, {"threads": threads}).threads
    require_writable([Path(output)], [Path(target)])
    with staged(Path(output)) as draft:
        loaded = load_target(str(target))
        measure_profile(backend_of(loaded), loaded, threads, draft, progress)


def _existing(model: StrPath, samples: StrPath | None) -> tuple[Path, Path | None]:
    return files.require(Path(model)), None if samples is None else files.require(Path(samples))


def _connect(server: str) -> Client:
    from quantsat.app.client import Client

    return Client(server)
