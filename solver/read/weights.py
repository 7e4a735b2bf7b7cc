"""Which constants of a model are weights, and how each is laid out."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.interfaces import Linear, Trait, as_linear, has_trait, is_lookup
from quantsat.ir.tensors import Array, constant_value, known_value
from quantsat.solver.read.branches import is_branch
from quantsat.solver.read.values import is_float
from quantsat.solver.targets import Format

# Below these sizes, the nodes that unpack a constant take about as many bytes as they save.
_SMALLEST_WEIGHT = 512
_SMALLEST_VECTOR = 64
_FEWEST_PER_SCALE = 16
_MOST_COORDINATES = 4
_LARGEST_FLOAT16 = float(np.finfo(np.float16).max)


@dataclass(frozen=True, eq=False)
class Weight:
    value: Value
    array: Array
    axis: int | None
    """The axis whose slices each get a scale, or None for a single scale."""
    layer: Linear | None
    """The first layer that uses it."""
    is_decoding: bool = False
    """Whether it is a matrix of a decoding step, in a target that has formats for those."""

    @property
    def channels(self) -> int:
        return 1 if self.axis is None else int(self.array.shape[self.axis])

    @property
    def has_one_layer(self) -> bool:
        """Whether it can be rounded to suit its layer: any other user only looks rows up in it."""
        return (
            self.layer is not None
            and sum(not is_lookup(user) for user, _ in self.value.uses()) == 1
        )

    @property
    def is_table(self) -> bool:
        return any(is_lookup(user) and position == 0 for user, position in self.value.uses())

    @property
    def is_read_whole(self) -> bool:
        """Whether every run uses all of it, or else looks rows up. A slice of it may grow."""
        return all(
            has_trait(user, Trait.HOLDS_WEIGHTS)
            and (is_lookup(user) or not has_trait(user, Trait.READS_PART))
            for user in self.value.users
        )

    @property
    def block_axis(self) -> int:
        """The axis that blocks cut: a layer's input channels."""
        return 1 if self.axis == 0 else 0

    def matrix(self) -> Array:
        """The weights in float32, as [groups, channels of a group, the rest]."""
        return self.to_matrix(np.require(self.array, np.float32, ["C", "A"]))

    def to_matrix(self, array: Array) -> Array:
        moved = array if self.axis is None else np.moveaxis(array, self.axis, 0)
        groups = self.layer.groups if self.layer else 1
        return moved.reshape(groups, self.channels // groups, -1)

    def from_matrix(self, matrix: Array) -> Array:
        if self.axis is None:
            return matrix.reshape(self.array.shape)
        moved_shape = np.moveaxis(self.array, self.axis, 0).shape
        return np.ascontiguousarray(np.moveaxis(matrix.reshape(moved_shape), 0, self.axis))

    def blocks(self, format: Format) -> int:
        """How many scales each channel has."""
        size = format.block_size
        return math.ceil(self.array.shape[self.block_axis] / size) if size else 1

    def fits(self, format: Format) -> bool:
        if format.decoding or self.is_decoding:
            return format.decoding and self.is_decoding  # Their last block may be short.
        if format.encoding == "float":
            return fits_float16(self.array)
        if format.block_size:
            has_axis = self.layer is not None and not self.value.is_shared
            return has_axis and self.array.shape[self.block_axis] % format.block_size == 0
        return True


@dataclass(frozen=True)
class Constants:
    """The float constants that can be stored in fewer bytes."""

    weights: dict[Value, Weight]
    vectors: dict[Value, Array]
    """Biases and the like, for which only float16 is fine enough."""
    exact: dict[Value, str]
    """Those that must stay as they are, and why."""

    def replaceable(self, module: Module) -> dict[Value, Array]:
        """All that quantization may change: with the weights, their layers' biases."""
        arrays = {value: weight.array for value, weight in self.weights.items()} | self.vectors
        for weight in self.weights.values():
            bias = weight.layer.bias if weight.layer else None
            if bias and (array := known_value(bias, module)) is not None:
                arrays[bias] = array
        return arrays


def find_constants(
    module: Module, *, is_measured: bool, step: Container[Operation] = ()
) -> Constants:
    """Without measurements to tell what else is safe, only the usual ops' weights are touched.

    The matrices of the ops in `step` are for decoding.
    """
    found, frequencies = Constants({}, {}, {}), _frequencies(module)
    for op in module.walk():
        if op.name not in CONSTANTS or not is_float(value := op.result):
            continue
        array = constant_value(op, module)
        if array is None or not array.size or not _is_ordinary_float(array):
            continue
        if not (math.isfinite(array.min()) and math.isfinite(array.max())):
            found.exact[value] = "one of its constants holds infinity or NaN"
        elif value in frequencies:
            found.exact[value] = "it computes an angle, whose error grows with the position"
        elif array.size > 1 and any(map(is_branch, value.users)):
            found.exact[value] = "a side branch reads one of its constants"
        elif any(has_trait(user, Trait.OPAQUE) for user in value.users):
            continue
        elif weight := _as_weight(value, array, is_measured):
            is_decoding = _is_matrix(weight) and any(user in step for user in value.users)
            found.weights[value] = replace(weight, is_decoding=is_decoding)
        elif is_measured and array.size >= _SMALLEST_VECTOR and fits_float16(array):
            found.vectors[value] = array
    return found


def _is_matrix(weight: Weight) -> bool:
    """Whether all its users multiply by it or look its rows up, along the same axis."""
    layers = (as_linear(user) for user in weight.value.users if not is_lookup(user))
    is_plain = all(each and not each.window and each.axis == weight.axis for each in layers)
    return weight.layer is not None and is_plain and not (weight.is_table and weight.axis)


def _is_ordinary_float(array: Array) -> bool:
    return bool(array.dtype.kind == "f" or array.dtype == ml_dtypes.bfloat16)


def _frequencies(module: Module) -> set[Value]:
    """What goes into a sine or cosine, back to the layers that sum over many inputs.

    A position or a time multiplies it, and may be far larger in use than in any sample.
    """
    pending = [op.operands[0] for op in module.walk() if has_trait(op, Trait.PERIODIC)]
    found: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            op = value.producer
            if op and not has_trait(op, Trait.READS_SHAPE):
                layer = as_linear(op)
                pending += () if layer and layer.fan_in > _MOST_COORDINATES else op.operands
    return found


def fits_float16(array: Array) -> bool:
    """Whether float16 is smaller than the array's type, with room for a bias correction."""
    return array.itemsize > 2 and max(array.max(), -array.min()) < _LARGEST_FLOAT16 / 2


def _as_weight(value: Value, array: Array, is_measured: bool) -> Weight | None:
    uses = value.uses()
    if float(max(array.max(), -array.min())) > np.finfo(np.float32).max / 2:
        return None
    for user, position in uses:
        if position == 1 and (layer := as_linear(user)):
            return Weight(value, array, layer.axis, layer)
    is_held = all(has_trait(user, Trait.HOLDS_WEIGHTS) for user, _ in uses)
    is_bias = any(has_trait(user, Trait.BIASED) and position == 2 for user, position in uses)
    is_flat = max(array.shape, default=1) == array.size
    if is_bias or array.size < _SMALLEST_WEIGHT * (16 if is_flat else 1):
        return None
    if not (is_measured or (is_held and not is_flat)):
        return None
    if array.ndim > 1 and any(is_lookup(user) and position == 0 for user, position in uses):
        return Weight(value, array, 0, None)
    return Weight(value, array, _finest_axis(array), None)


def _finest_axis(array: Array) -> int | None:
    """For an op that is no layer, the axis whose scales leave the least rounding error."""
    magnitudes = np.abs(array, dtype=np.float32)

    def error(axis: int) -> float:
        others = tuple(other for other in range(array.ndim) if other != axis)
        return float(np.square(magnitudes.max(others), dtype=np.float64).mean())

    axes = [axis for axis, size in enumerate(array.shape) if array.size >= size * _FEWEST_PER_SCALE]
    return min(axes, key=error, default=None)
