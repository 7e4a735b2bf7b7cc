"""The flow's first and last steps: opening a model, running it as it came, and placing a result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from quantsat.solver.backend import Model
from quantsat.solver.backends import backend_of, export_in
from quantsat.solver.cache import Cache
from quantsat.solver.measure.data import Data
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.reference import Reference, measure_reference
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.progress import Progress
from quantsat.solver.read.program import Program
from quantsat.solver.read.weights import Constants, find_constants
from quantsat.solver.targets import Target


@contextmanager
def opened(
    path: Path,
    external_data: Mapping[str, Path] | None,
    target: Target,
    options: QuantizeOptions,
    cache: Path,
    progress: Progress,
) -> Iterator[Model]:
    progress("read", 0)
    with (
        # How BLAS splits a sum among threads changes its last bits, and so at times a weight.
        threadpool_limits(1, "blas"),
        np.errstate(all="ignore"),
        backend_of(target).open(model_in(path), external_data, target, options, cache) as model,
    ):
        yield model


def model_in(path: Path) -> Path:
    return export_in(path).model if path.is_dir() else path


def put_in_place(written: Path, source: Path, output: Path) -> None:
    if source.is_dir():
        export_in(source).copy_the_rest(written)
        written.chmod(source.stat().st_mode | 0o700)
        written.replace(output)
        return
    # A data file goes first, so that the model never names one that is not there yet.
    for file in sorted(written.iterdir(), reverse=True):
        file.replace(output.with_name(file.name))


def constants_of(program: Program, target: Target, *, is_measured: bool = True) -> Constants:
    step = program.decoding.step if program.decoding and target.decodes else ()
    return find_constants(program.module, is_measured=is_measured, step=step)


def cache_for(model: Model, given: Data, target: Target, root: Path, *purpose: str) -> Cache:
    rules, samples = target.model_dump_json(exclude={"latency"}), given.samples
    return Cache.for_content(
        root, model.digest, samples and samples.digest, given.state, rules, *purpose
    )


def measure_float(
    model: Model, given: Data, target: Target, cache: Cache, *, calibrates: bool = True
) -> FloatModel | str:
    """Or else why it cannot be measured."""
    if (samples := given.samples) is None:
        return "there are no samples"
    inspector = model.inspector(constants_of(model.program, target), cache)
    found = measure_reference(
        model.program,
        samples,
        model.original.load,
        inspector,
        cache,
        given.state,
        calibrates=calibrates,
    )
    return found if isinstance(found, str) else inspected(model, found, target, cache)


def inspected(model: Model, reference: Reference, target: Target, cache: Cache) -> FloatModel:
    inspector = model.inspector(constants := constants_of(model.program, target), cache)
    shapes = inspector.shapes(reference.samples.largest())
    return FloatModel(model.program, constants, reference, inspector, shapes)
