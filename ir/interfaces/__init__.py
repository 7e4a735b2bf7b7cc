"""Op interfaces: quantization asks an op what it is, and never matches its name."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces.fxpmath import FxpMath
from quantsat.ir.interfaces.kinds import Dialect, Linear, Shape, Trait, Work, constant_shape
from quantsat.ir.interfaces.onnx import Onnx
from quantsat.ir.interfaces.stablehlo import StableHlo
from quantsat.ir.interfaces.tfl import Tfl

__all__ = [
    "Linear",
    "Shape",
    "Trait",
    "Work",
    "as_linear",
    "channel_factors",
    "clamp_bounds",
    "constant_shape",
    "has_trait",
    "homogeneous_in",
    "is_lookup",
    "output_axis",
    "work_of",
]

_DIALECTS: dict[str, Dialect] = {
    "fxpmath": FxpMath(),
    "onnx": Onnx(),
    "stablehlo": StableHlo(),
    "chlo": StableHlo(),
    "tfl": Tfl(),
}
_UNKNOWN = Dialect()


def has_trait(op: Operation, trait: Trait) -> bool:
    return trait in _traits(op.name)


def as_linear(op: Operation) -> Linear | None:
    return _dialect(op.name).linear(op)


def output_axis(op: Operation, rank: int, name: str | None = None) -> int | None:
    """With a `name`, for an op that has the weights and attributes of the op of that name."""
    return _dialect(op.name).output_axis(name or op.name, op, rank)


def homogeneous_in(op: Operation, module: Module) -> Sequence[int]:
    return _dialect(op.name).homogeneous_in(op, module)


def channel_factors(op: Operation) -> Value | None:
    return _dialect(op.name).channel_factors(op)


def is_lookup(op: Operation) -> bool:
    return _dialect(op.name).is_lookup(op)


def clamp_bounds(op: Operation, module: Module) -> tuple[float, float] | None:
    return _dialect(op.name).clamp(op, module)


def work_of(op: Operation, shape_of: Callable[[Value], Shape]) -> Work | None:
    return _dialect(op.name).work(op, shape_of)


def _dialect(name: str) -> Dialect:
    return _DIALECTS.get(name.partition(".")[0], _UNKNOWN)


@lru_cache(maxsize=1024)
def _traits(name: str) -> Trait:
    return _dialect(name).traits(name)
