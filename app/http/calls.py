"""The calls that are answered at once. Each runs in a child process, from bytes to bytes."""

import gc
import re
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from pydantic import BaseModel

from quantsat.app.blobs import Blob, BlobStore
from quantsat.app.files import located
from quantsat.app.http.schemas import (
    MlirText,
    ModuleBody,
    PassRequest,
    PipelineRequest,
    PipelineResponse,
    ProblemBody,
    parse_module_body,
    pass_bodies,
)
from quantsat.app.inputs import parse_json
from quantsat.app.passes import PASSES, Step, find_pass, run_steps
from quantsat.app.references import blobs_in, with_files
from quantsat.app.settings import Settings
from quantsat.ir.core import Module
from quantsat.ir.errors import LimitError
from quantsat.ir.formats import json, mlir
from quantsat.ir.formats.json.schema import ModuleJson, OperationJson
from quantsat.ir.formats.text import decode
from quantsat.ir.passes.contract import PassReport
from quantsat.solver.assignment import Assignment, solve
from quantsat.solver.progress import Progress

_LINE_WITH_OP = re.compile(r'^[ \t]*(?:%[^=\n]*=[ \t]*)?"[^"\n]*"\(', re.MULTILINE)


class _Access:
    """What one request may reach on the server."""

    def __init__(self, owner: str, settings: Settings, scratch: Path) -> None:
        self._owner = owner
        self._settings = settings
        self._scratch = scratch

    @cached_property
    def _blobs(self) -> BlobStore:
        return BlobStore(self._settings)

    def build(self, data: ModuleJson) -> Module:
        self._limit_ops(_count_ops(data.ops or []))
        return json.from_wire(data, lambda digest: self._blobs.read(Blob(self._owner, digest)))

    def parse(self, text: str) -> Module:
        # Counting lines finds most programs that are too large without parsing them.
        self._limit_ops(sum(1 for _ in _LINE_WITH_OP.finditer(text)))
        module = mlir.read(text)
        self._limit_ops(sum(1 for _ in module.walk()))
        return module

    def run(self, module: Module, steps: Sequence[Step]) -> list[PassReport]:
        if not any(blobs_in(step.options) for step in steps):
            return run_steps(module, steps)
        with TemporaryDirectory(dir=self._scratch) as folder, chdir(folder):

            def copy_out(digest: str, name: str) -> Path:
                copy = Path(f"{digest[:12]}-{name}")
                return self._blobs.copy_out(Blob(self._owner, digest), copy)

            return run_steps(
                module, [Step(step.name, with_files(step.options, copy_out)) for step in steps]
            )

    def _limit_ops(self, count: int) -> None:
        if count > self._settings.max_ops:
            raise LimitError(f"the module is past the limit of {self._settings.max_ops:,} ops")


def _count_ops(ops: list[OperationJson]) -> int:
    regions = (region for op in ops if op.regions for region in op.regions)
    return len(ops) + sum(_count_ops(block.ops) for region in regions for block in region.blocks)


@dataclass(frozen=True)
class Call:
    """`run` takes the body's text. `request` and `response` are there for the schema alone."""

    path: str
    summary: str
    request: type[BaseModel]
    response: type[BaseModel]
    run: Callable[[str, _Access], object]


def _parse(body: str, access: _Access) -> object:
    module = access.parse(parse_json(MlirText, body).text)
    access.run(module, [])
    return {"module": json.to_wire(module)}


def _print(body: str, access: _Access) -> object:
    module = access.build(parse_module_body(ModuleBody, body).module)
    access.run(module, [])
    return {"text": mlir.write(module)}


def _run_pass(name: str, kind: type[PassRequest], body: str, access: _Access) -> object:
    request = parse_module_body(kind, body)
    module = access.build(request.module)
    (report,) = access.run(module, [Step(name, request.options)])
    return {"module": json.to_wire(module, lines=True), "report": report}


def _run_pipeline(body: str, access: _Access) -> object:
    request, steps = parse_module_body(PipelineRequest, body), []
    for index, step in enumerate(request.passes):
        with located(f"passes.{index}"):
            steps.append(Step.of(step.name, step.options))
    module = access.build(request.module)
    reports = access.run(module, steps)
    return {"module": json.to_wire(module, lines=True), "reports": reports}


def _assign(body: str, access: _Access) -> object:
    from quantsat.solver.assignment.reading import read_json  # It loads numpy.

    return solve(read_json(body)).model_dump()


def _pass_call(name: str) -> Call:
    request, response = pass_bodies(name)
    run = partial(_run_pass, name, request)
    return Call(f"/v1/passes/{name}", find_pass(name).summary, request, response, run)


# By operation id.
CALLS = {
    **{name.replace("-", "_"): _pass_call(name) for name in PASSES},
    "run_pipeline": Call(
        "/v1/pipeline", "Run several passes", PipelineRequest, PipelineResponse, _run_pipeline
    ),
    "parse_mlir": Call("/v1/parse", "Turn MLIR text into a module", MlirText, ModuleBody, _parse),
    "print_mlir": Call("/v1/print", "Turn a module into MLIR text", ModuleBody, MlirText, _print),
    "solve_assignment": Call(
        "/v1/assignments", "Solve a cost table", ProblemBody, Assignment, _assign
    ),
}


def answer(
    name: str, body: bytes | Path, owner: str, settings: Settings, scratch: Path, progress: Progress
) -> bytes:
    gc.disable()  # for good: the child collects after each answer has gone out
    text = decode(body if isinstance(body, bytes) else body.read_bytes())
    return msgspec.json.encode(CALLS[name].run(text, _Access(owner, settings, scratch)))
