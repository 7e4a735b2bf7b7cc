"""Back ends: each folder holds all that one runtime needs.

Its module `backend` exports `BACKEND`, and `in_place`, if it has one, exports `LOWERING`.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from quantsat.ir.errors import InputError
from quantsat.solver.targets import Target, load_target

if TYPE_CHECKING:
    from quantsat.solver.backend import Backend, Lowering
    from quantsat.solver.backends.onnxruntime.exports import Export

DEFAULT_TARGETS = {"onnx": "onnxruntime", "mlir": "iree", "json": "iree", "tflite": "litert"}
"""For each format of model."""
_READS_LIKE = {"openvino": "onnxruntime"}
"""Each back end that no format defaults to, and the one whose formats it takes."""


def backend_of(target: Target) -> "Backend":
    """Runtimes are slow to import, and some are optional, so each is loaded when it is needed."""
    backend: Backend = import_module(f"{__name__}.{target.backends[0]}.backend").BACKEND
    return backend


def lowering_of(target: Target) -> "Lowering | None":
    """None if IR with statistics just gets quantized types, with no runtime loaded for it."""
    name = f"{__name__}.{target.backends[0]}.in_place"
    lowering: Lowering | None = import_module(name).LOWERING if find_spec(name) else None
    return lowering


def target_for(model: Path, name: str | None) -> Target:
    """The target, with just its back end for the model's format."""
    format = _format_of(model)
    default = load_target(DEFAULT_TARGETS[format])
    target = load_target(name) if name else default
    able = [each for each in target.backends if _READS_LIKE.get(each, each) == default.backend]
    if not able:
        raise InputError(
            f"the target '{target.name}' cannot run a .{format} model; use '{default.name}', or "
            "a target that extends it"
        )
    return target.model_copy(update={"backend": able[0]})


def output_formats(model: Path) -> tuple[str, ...]:
    """The formats that a model can leave in: those of its back end."""
    own = DEFAULT_TARGETS[_format_of(model)]
    return tuple(format for format, target in DEFAULT_TARGETS.items() if target == own)


def export_in(folder: Path) -> "Export":
    from quantsat.solver.backends.onnxruntime.exports import Export  # slow to import

    return Export.of(folder)


def _format_of(model: Path) -> str:
    format = model.suffix[1:].lower()
    return format if format in DEFAULT_TARGETS and not model.is_dir() else "onnx"
