"""The Python API, which `quantsat` exports and the CLI calls. docs/python.md is the guide.

Each function imports what it needs when it is called, so that a command loads no more than that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantsat.app import files
from quantsat.app.outputs import require_output_for, require_writable, staged
from quantsat.app.passes import Step, checked_options, run_steps
from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.solver.progress import Progress, quietly

if TYPE_CHECKING:
    from quantsat.app.client import Client
    from quantsat.solver.assignment import Assignment, Problem
    from quantsat.solver.check.report import CheckReport
    from quantsat.solver.metrics.own import OwnScore
    from quantsat.solver.report import ComparisonReport, QuantizationReport, TradeoffReport

StrPath = str | PathLike[str]
Samples = StrPath | Iterable[Mapping[str, Any]]
"""A file or a folder, or a dict of arrays by input name for each sample."""
Score = Callable[[dict[str, Any], dict[str, Any], int], float]
"""Of one sample's outputs, the float model's, and the sample's position. More is better."""


def load(path: StrPath) -> Module:
    """Read a .json, .mlir, .onnx or .tflite file."""
    return files.read_module(Path(path))[0]


def save(module: Module, path: StrPath) -> None:
    """Write a .json, .mlir, .onnx or .tflite file, whole or not at all."""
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
    samples: Samples | None = None,
    score: Score | None = None,
    max_score_drop: float | None = None,
    server: str | None = None,
    progress: Progress = quietly,
    **options: object,
) -> QuantizationReport:
    """Quantize a model. `output` is written only if every demand is met."""
    from quantsat.app.demands import as_flags
    from quantsat.app.references import files_in
    from quantsat.app.spooling import spooled
    from quantsat.solver.options import QuantizeOptions

    model, output = files.require(Path(model)), Path(output)
    own = _own_score(score, max_score_drop, server)
    with spooled(samples, options) as (path, options):
        demands = checked_options(QuantizeOptions, options)
        require_output_for(model, output, [path, *files_in(demands)])
        with staged(output) as draft:
            if server:
                with _connect(server) as client:
                    report = client.quantize(model, path, draft, demands, progress)
            else:
                from quantsat.app.cache import local_cache
                from quantsat.solver.flow import quantize_model

                with local_cache() as cache:
                    report = quantize_model(
                        model, path, draft, demands, cache=cache, progress=progress, score=own
                    )
    report.model, report.demands = files.name_of(model), as_flags(demands)
    return report


def compare(
    model: StrPath,
    quantized: StrPath,
    *,
    samples: Samples,
    score: Score | None = None,
    server: str | None = None,
    progress: Progress = quietly,
    **options: object,
) -> ComparisonReport:
    """Measure what any quantizer made of a float model."""
    from quantsat.app.demands import as_flags
    from quantsat.app.spooling import spooled
    from quantsat.solver.options import CompareOptions

    model, quantized = files.require(Path(model)), files.require(Path(quantized))
    own = _own_score(score, None, server)
    with spooled(samples, options) as (path, options):
        settings = checked_options(CompareOptions, options)
        if path is None:
            raise InputError("are needed to compare on", "samples")
        if server:
            with _connect(server) as client:
                report = client.compare(model, quantized, path, settings, progress)
        else:
            from quantsat.app.cache import local_cache
            from quantsat.solver.flow import compare_models

            with local_cache() as cache:
                report = compare_models(
                    model, quantized, path, settings, cache=cache, progress=progress, score=own
                )
    report.model, report.demands = files.name_of(model), as_flags(settings)
    return report


def tradeoff(
    model: StrPath,
    *,
    samples: Samples | None = None,
    server: str | None = None,
    progress: Progress = quietly,
    **options: object,
) -> TradeoffReport:
    """Predict the fidelity that each size and each speed allows a model."""
    from quantsat.app.spooling import spooled
    from quantsat.solver.options import TradeoffOptions

    model, demands = files.require(Path(model)), checked_options(TradeoffOptions, options)
    with spooled(samples, {}) as (path, _):
        if server:
            with _connect(server) as client:
                return client.tradeoff(model, path, demands, progress)
        from quantsat.app.cache import local_cache
        from quantsat.solver.flow import tradeoff_curve

        with local_cache() as cache:
            return tradeoff_curve(model, path, demands, cache=cache, progress=progress)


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
    from quantsat.solver.assignment import Problem, solve

    if server:
        return assign_remotely(Problem.from_data(table), server)
    from quantsat.solver.assignment.reading import read_data

    with collector_paused():
        columns = read_data(table)
        del table  # If the caller keeps no copy either, the solver can use its memory.
        return solve(columns)


def assign_remotely(problem: Problem, server: str) -> Assignment:
    with _connect(server) as client:
        return client.assign(problem)


def check(model: StrPath, target: StrPath | None = None) -> CheckReport:
    """List the ops of a quantized model that break a target's rules, by default its format's."""
    from quantsat.solver.backends import backend_of, target_for

    loaded = target_for(model := files.require(Path(model)), str(target) if target else None)
    return backend_of(loaded).check(model, loaded)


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


def _own_score(score: Score | None, max_drop: float | None, server: str | None) -> OwnScore | None:
    if score is None:
        if max_drop is not None:
            raise InputError("needs a function as score", "max_score_drop")
        return None
    if server or not callable(score):
        raise InputError("expected a function, which runs here and so takes no server", "score")
    if max_drop is not None and not (isinstance(max_drop, int | float) and max_drop > 0):
        raise InputError(f"expected a number above 0, found {max_drop!r}", "max_score_drop")
    from quantsat.solver.metrics.own import OwnScore

    return OwnScore(score, max_drop)


def _connect(server: str) -> Client:
    from quantsat.app.client import Client

    return Client(server)
