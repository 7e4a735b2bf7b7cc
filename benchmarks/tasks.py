"""The tasks, their inputs, and how each interface is asked to do them."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import onnx

import quantsat
from benchmarks.inputs import cost_tables, hal, iree, models, programs
from benchmarks.measure import Usage, launch, run_tool
from benchmarks.service import Service
from quantsat.app.passes import PASSES

INTERFACES = ("http", "cli", "python")
GRAPHS = ("wide", "deep", "shared", "constants")
SHAPES = (*GRAPHS, "iree", "nested", "calls", "fences")
WARM_UP_OPS = 10

_PYTHON_CALL = Path(__file__).with_name("python_call.py")

Content = str | cost_tables.Table | onnx.ModelProto
Inputs = dict[str, Callable[[int], Content]]


@dataclass(frozen=True)
class Task:
    name: str
    inputs: Mapping[str, Callable[[int], Content]]
    """For each shape, what makes an input of so many ops."""
    reads: str = "mlir"
    writes: str = "mlir"
    sizes: Sequence[int] = (100, 10_000, 100_000)
    interfaces: Sequence[str] = INTERFACES


def shaped(generate: Callable[[int, str], Content], shapes: Sequence[str] = GRAPHS) -> Inputs:
    return {shape: partial(lambda shape, ops: generate(ops, shape), shape) for shape in shapes}


def _compiled(stage: str) -> Inputs:
    return {"iree": partial(iree.output, stage=stage)}


_HAL = shaped(hal.commands) | {"nested": hal.nested}
_CALLS: Inputs = {"nested": programs.nested_calls, "calls": programs.many_calls}
_MODELS = shaped(models.perceptron)
_TABLES = shaped(cost_tables.table, ("wide", "deep", "shared"))

TASKS = {
    task.name: task
    for task in (
        Task("hal-canonicalize", _HAL | _compiled("hal") | {"fences": hal.fences}),
        Task("memref-calling-convention", shaped(programs.calls) | _compiled("abi") | _CALLS),
        Task("index-maps", shaped(programs.layouts) | _compiled("stablehlo") | _CALLS),
        Task("rematerialize-constants", shaped(programs.regions) | _compiled("dispatch-creation")),
        Task("infer-quantized-types", shaped(programs.statistics)),
        Task("parse", _HAL | _compiled("stream"), writes="json"),
        Task("print", _HAL | _compiled("stream"), reads="json"),
        Task("read-onnx", _MODELS, "onnx", "json", interfaces=("cli", "python")),
        Task("write-onnx", _MODELS, "json", "onnx", interfaces=("cli", "python")),
        Task("assign", _TABLES, "json", "json"),
        # At 100,000 ops one run would take several minutes.
        Task("quantize", _MODELS, "onnx", "onnx", sizes=(100, 10_000)),
    )
}


@dataclass
class Case:
    """One task on one input. Files are in the task's formats, but a pass over HTTP takes JSON."""

    task: Task
    shape: str
    ops: int
    folder: Path

    def __post_init__(self) -> None:
        self.source = self._write_input("input", self.ops)
        self.output = self.folder / f"output.{self.task.writes}"

    def http(self, service: Service) -> Usage:
        if self.task.name != "quantize":
            return service.usage(partial(service.post, *self.request))
        samples = _new_samples(self.source)
        return service.usage(
            lambda: quantsat.quantize(self.source, self.output, samples=samples, server=service.url)
        )

    def cli(self) -> Usage:
        words: Sequence[object]
        if self.task.name == "quantize":
            words = "quantize", "--samples", _new_samples(self.source)
        elif self.task.name in PASSES:
            words = "opt", "--pass", self.task.name
        else:
            words = ["assign" if self.task.name == "assign" else "opt"]
        return run_tool("quantsat", *words, self.source, "-o", self.output)

    def python(self) -> Usage:
        return self._call_python()[0]

    def work(self) -> Usage:
        """What the Python call itself costs: processor time, and the memory that it adds."""
        return self._call_python()[1]

    @cached_property
    def request(self) -> tuple[str, bytes]:
        """The route and the body."""
        if self.task.name == "assign":
            return "/v1/assignments", self.source.read_bytes()
        if self.task.name == "parse":
            return "/v1/parse", json.dumps({"text": self.source.read_text()}).encode()
        route = "/v1/print" if self.task.name == "print" else f"/v1/passes/{self.task.name}"
        return route, b'{"module":%b}' % _converted(self.source, "json").read_bytes()

    def _call_python(self) -> tuple[Usage, Usage]:
        sources = self._warm_up, self.source
        if self.task.name == "quantize":
            for source in sources:
                _new_samples(source)
        whole, printed = launch(
            sys.executable, "-P", _PYTHON_CALL, self.task.name, *sources, self.output
        )
        seconds, processor_seconds, bytes_before = map(float, printed.split())
        added = whole.peak_bytes - bytes_before
        return Usage(seconds, whole.peak_bytes), Usage(processor_seconds, added)

    @cached_property
    def _warm_up(self) -> Path:
        return self._write_input("warm-up", WARM_UP_OPS)

    def _write_input(self, stem: str, ops: int) -> Path:
        content = self.task.inputs[self.shape](ops)
        if isinstance(content, onnx.ModelProto):
            onnx.save(content, path := self.folder / f"{stem}.onnx")
        elif isinstance(content, str):
            (path := self.folder / f"{stem}.mlir").write_text(content)
        else:
            path = self.folder / f"{stem}.json"
            path.write_text(json.dumps(content, separators=(",", ":")))
        return _converted(path, self.task.reads)


def _converted(path: Path, format: str) -> Path:
    if (result := path.with_suffix(f".{format}")) != path:
        run_tool("quantsat", "opt", path, "-o", result)
    return result


def _new_samples(model: Path) -> Path:
    """Samples that no run has had, so that neither a cached analysis nor an old job answers."""
    models.write_samples(path := model.with_suffix(".npz"))
    return path
