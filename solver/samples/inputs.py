"""Fitting a user's array to a model's input, or saying why it does not fit."""

from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import OpaqueType, TensorType
from quantsat.solver.read.program import Program


@dataclass(frozen=True)
class ModelInput:
    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    default: Array | None = field(default=None, compare=False)
    """What the model takes if it is given nothing."""

    @property
    def batch_size(self) -> int | None:
        """The leading dimension, if there is one and it is fixed."""
        return self.shape[0] if self.shape else None

    @property
    def has_free_batch(self) -> bool:
        return bool(self.shape) and self.batch_size is None

    def is_one_value(self, shape: tuple[int, ...]) -> bool:
        """Whether a stacked file's array has no sample index, and so serves every sample."""
        if not shape:
            return not self.shape
        return self.batch_size is not None and _matches(shape, self.shape)

    def fit(self, array: Array, place: str, *, is_row: bool) -> Array:
        """One sample in the input's type and rank. It may be one row of a fixed batch."""
        if self.shape is None:
            return self._cast(array[np.newaxis] if is_row else array, place)
        if _matches(array.shape, self.shape):
            return self._cast(array, place)
        if self.shape and self.batch_size != 0:
            for row in array[np.newaxis], array:
                if _matches(row.shape, (1, *self.shape[1:])):
                    return self._cast(row, place)
        wanted = ", ".join("?" if size is None else str(size) for size in self.shape)
        found = f"{list(array.shape)}{' after the sample index' if is_row else ''}"
        raise InputError(f"input '{self.name}' takes the shape [{wanted}], not {found}", place)

    def _cast(self, array: Array, place: str) -> Array:
        if _kind(array.dtype) != _kind(self.dtype):
            raise InputError(
                f"input '{self.name}' takes {self.dtype.name}, not {array.dtype.name}", place
            )
        if self.dtype.kind == "U":
            return np.array(array.tolist(), np.str_)
        with np.errstate(all="ignore"):
            cast = array.astype(self.dtype, order="C", copy=False)
            is_integer = _kind(self.dtype) == "integer"
            # Minus infinity is how a mask that is added to scores hides one.
            good = cast == array if is_integer else np.isfinite(cast) | (array == -np.inf)
        if not good.all():
            index = tuple(int(i) for i in np.unravel_index(good.argmin(), good.shape))
            value = array[index]
            if np.isfinite(value):
                problem = f"{value}, which {self.dtype.name} cannot hold,"
            else:
                problem = "NaN" if np.isnan(value) else "infinity"
            raise InputError(f"input '{self.name}' has {problem} at {list(index)}", place)
        return cast


def model_inputs(program: Program) -> list[ModelInput]:
    inputs = []
    for name, value in program.inputs.items():
        if not isinstance(value.type, TensorType):
            raise InputError(f"input '{name}' is not a tensor, so samples cannot feed it")
        element = value.type.element
        dtype = np.dtype(np.str_) if isinstance(element, OpaqueType) else numpy_dtype(element)
        inputs.append(ModelInput(name, value.type.shape, dtype, program.defaults.get(name)))
    if not inputs:
        raise InputError("the model has no inputs, so it takes no samples")
    return inputs


def _matches(shape: tuple[int, ...], pattern: tuple[int | None, ...] | None) -> bool:
    if pattern is None or len(shape) != len(pattern):
        return False
    return all(wanted in (None, size) for size, wanted in zip(shape, pattern, strict=True))


def _kind(dtype: np.dtype[Any]) -> str:
    """Casts stay within a kind: integers for a float input are most often unscaled pixels."""
    if dtype.kind in "biu":
        return "integer"
    return "f" if dtype == ml_dtypes.bfloat16 else dtype.kind
