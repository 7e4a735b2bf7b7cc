"""An ONNX model that is measured in ONNX Runtime, and verified and timed in OpenVINO."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.core import Value
from quantsat.ir.errors import InputError
from quantsat.ir.interfaces import Shape
from quantsat.solver.backend import Counterpart, Result
from quantsat.solver.backends.onnxruntime.model import OnnxModel
from quantsat.solver.backends.onnxruntime.saved import SavedModel
from quantsat.solver.backends.onnxruntime.source import Source
from quantsat.solver.backends.openvino import runtime
from quantsat.solver.backends.openvino.smoothing import add_factors, smooth
from quantsat.solver.cache import Cache, digest_of
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.legality import Request
from quantsat.solver.measure.drift import LayerResults
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Runner
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.targets import Target


@dataclass
class _File:
    onnx: SavedModel
    outputs: Sequence[str]

    @property
    def bytes(self) -> int:
        return self.onnx.bytes

    @property
    def digest(self) -> str:
        return self.onnx.digest

    def load(self) -> Runner:
        return runtime.Compiled(self.onnx.path, self.outputs)

    def load_for_timing(self, threads: int) -> Runner:
        return runtime.Compiled(self.onnx.path, self.outputs, threads)

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        return runtime.SETUP, runtime.LOAD, [str(self.onnx.path), str(threads)]


@dataclass
class _Result(_File):
    as_onnx: Result

    @property
    def needs(self) -> str:
        return "openvino>={}.{}".format(*runtime.release().split("."))

    def require_valid(self) -> None:
        self.as_onnx.require_valid()


@dataclass
class _Counterpart(_Result):
    as_onnx: Counterpart

    def layers(self, feeds: Sequence[Feed]) -> Iterable[LayerResults]:
        return self.as_onnx.layers(feeds)


class OpenVinoModel(OnnxModel):
    def __init__(self, source: Source, target: Target, options: QuantizeOptions) -> None:
        if options.runtime_version:
            raise InputError(
                "is for ONNX Runtime; OpenVINO is used as installed", "runtime_version"
            )
        if target.folds_constants:
            raise InputError(f"the target '{target.name}' is plain QDQ, so it folds no constants")
        super().__init__(source, target, options)
        if self._draws:
            raise InputError("the model draws random numbers, so no two runs in OpenVINO agree")
        self.original = _File(SavedModel(source.path, source.bytes), self.program.output_names)
        self.digest = digest_of(self.digest, runtime.release())
        self._factors = add_factors(self.program)

    def why_illegal(self, request: Request, shapes: Mapping[Value, Shape]) -> str | None:
        if request.format.is_dynamic or request.format.block_size:
            return "plain QDQ has fixed scales, and no blocks"
        is_weights_alone = request.weight and request.layer and request.input is None
        if request.weight and is_weights_alone and request.weight.array.dtype == "f4":
            return None
        return super().why_illegal(request, shapes)

    def equalize(self, model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
        changes = (
            smooth(model, self._factors, unseen, cache),
            super().equalize(model, unseen, cache),
        )
        return any(changes)

    def write(self, encoding: Encoding, path: Path) -> Result:
        result = super().write(encoding, path)
        return _Result(SavedModel(path, result.bytes), self.program.output_names, result)

    @contextmanager
    def counterpart(
        self, path: Path, external_data: Mapping[str, Path] | None
    ) -> Iterator[Counterpart]:
        with super().counterpart(path, external_data) as other:
            assert isinstance(other, SavedModel)
            yield _Counterpart(other, self.program.output_names, other)
