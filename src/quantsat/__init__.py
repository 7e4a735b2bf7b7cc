"""Quantization by constraint solving, and compiler passes over one IR."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quantsat.app.api import (
        assign,
        calibrate,
        check,
        compare,
        load,
        profile,
        quantize,
        run_pass,
        run_pipeline,
        save,
        tradeoff,
    )
    from quantsat.app.errors import ServiceError
    from quantsat.ir.core import Module
    from quantsat.ir.errors import InputError, LimitError, QuantsatError
    from quantsat.solver.errors import ConflictError, WorkLimitError

__all__ = [
    "ConflictError",
    "InputError",
    "LimitError",
    "Module",
    "QuantsatError",
    "ServiceError",
    "WorkLimitError",
    "assign",
    "calibrate",
    "check",
    "compare",
    "load",
    "profile",
    "quantize",
    "run_pass",
    "run_pipeline",
    "save",
    "tradeoff",
]

_HOMES = ("ir.errors", "solver.errors", "app.errors", "app.api")


def _find(name: str) -> object:
    """Import a name on first use, so that importing a part of the package loads only that."""
    if name not in __all__:
        raise AttributeError(f"module 'quantsat' has no attribute {name!r}")
    modules = (import_module(f"quantsat.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or type checkers would accept any name
    __getattr__ = _find
