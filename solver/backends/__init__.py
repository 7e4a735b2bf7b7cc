"""Back ends: each folder holds all that one runtime needs, and exports it as `BACKEND`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from quantsat.ir.errors import InputError
from quantsat.solver.targets import Target, load_target

if TYPE_CHECKING:
    from quantsat.solver.backend import Backend

DEFAULT_TARGETS = {"onnx": "onnxruntime", "mlir": "iree", "json": "iree"}
"""For each format of model. A target takes the format if it has this one's back end."""


def backend_of(target: Target) -> "Backend":
    """Runtimes are slow to import, and some are optional, so each is loaded when it is needed."""
    backend: Backend = import_module(f"{__name__}.{target.backend}.backend").BACKEND
    return backend


def target_for(model: Path, name: str | None) -> Target:
    format = model.suffix[1:].lower()
    default = load_target(DEFAULT_TARGETS.get(format, DEFAULT_TARGETS["onnx"]))
    target = load_target(name) if name else default
    if target.backend != default.backend:
        raise InputError(
            f"the target '{target.name}' cannot run a .{format} model; use '{default.name}', or "
            "a target that extends it"
        )
    return target
