"""A quantized model as a check sees it: operators on encoded tensors. A back end reads them."""

from dataclasses import dataclass
from typing import Literal

from quantsat.ir.core import Operation
from quantsat.ir.tensors import Array
from quantsat.ir.types import Type


@dataclass(frozen=True)
class Encoding:
    """How a tensor's real numbers are stored. What the model does not tell is None."""

    storage: Type
    scale: Array | None = None
    zero_point: Array | None = None
    axis: int | None = None  # the axis along which the scale varies, if it does
    block_size: int | None = None
    scale_from: Literal["range", "runtime", "runtime-rows", "runtime-blocks"] = "range"
    is_constant: bool = False
    extremes: tuple[int, int] | None = None  # of a constant's stored integers
    rank: int | None = None  # of a constant


@dataclass(frozen=True)
class Operator:
    """An op as the target's rules name it, with its real operands and results by position.

    The encoding of a float is None. Operands that are not real numbers, such as shapes, are absent.
    """

    op: Operation
    name: str
    operands: dict[int, Encoding | None]
    results: dict[int, Encoding | None]
    is_integer: bool = False  # True if it cannot fall back to float, as a QDQ group can
