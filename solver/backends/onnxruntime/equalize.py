"""Cross-layer equalization: scaling a tensor's channels to like sizes, at no cost in time.

One scale for a whole tensor wastes its steps on the small channels. Between convolutions that only
ReLU, pooling and sums separate, a channel can be scaled up in the weights that make it and down in
those that read it, and the float model computes the same.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass

import networkx as nx
import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import Linear
from quantsat.ir.interfaces.onnx import CONV
from quantsat.ir.tensors import Array, set_constant
from quantsat.ir.types import F32, element_type
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.observe import observe, whole_tensor
from quantsat.solver.calibrate.observers import ChannelObserver, Channels
from quantsat.solver.calibrate.smoothing import input_error, smoothings
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format

# Each of these gives s * f(x) for s * x, channel by channel, where s is positive.
_HOMOGENEOUS = {
    f"onnx.{name}"
    for name in ("Add", "AveragePool", "GlobalAveragePool", "LeakyRelu", "MaxPool", "Relu")
}
_BYTE = Format(bits=8)
# How much of plain rounding's error in the weights is left once it is compensated.
_LEFT_BY_COMPENSATION = 0.5
_MOST_SAMPLES = 48
_USUAL_CREST = 10  # The peak of an ordinary channel over its root mean square.


@dataclass(frozen=True)
class _Group:
    """Tensors whose channels can only be scaled together."""

    name: str
    makers: list[Weight]
    """Of the convolutions that compute the tensors."""
    readers: list[Weight]
    """Of the convolutions that take them as input."""


def equalize(model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
    """Change the weights of each group where that lowers its readers' error. True if any did."""
    groups = [
        group
        for group in _groups(model)
        if not any(_layer(weight).input in unseen for weight in group.readers)
    ]
    if not groups:
        return False
    chosen = cache.get("equalization", dict[str, Array], lambda: _choose_divisors(model, groups))
    scaled: dict[Value, Array] = {}

    def scale(value: Value, factors: Array) -> None:
        array = scaled.get(value, onnx.known_value(value, model.program.module))
        assert array is not None
        scaled[value] = array * factors.astype(array.dtype)

    for group in groups:
        if (divisors := chosen.get(group.name)) is None:
            continue
        for weight in group.makers:
            scale(weight.value, 1 / divisors.reshape(-1, *[1] * (weight.array.ndim - 1)))
            if bias := _layer(weight).bias:
                scale(bias, 1 / divisors)
        for weight in group.readers:
            scale(weight.value, _by_input(weight, divisors))
    for value, array in scaled.items():
        set_constant(value, array, model.program.module)
    return bool(scaled)


def _groups(model: FloatModel) -> Iterator[_Group]:
    block = onnx.main_block(model.program.module)

    def convolution(op: Operation | None) -> Weight | None:
        weight = model.constants.weights.get(op.operands[1]) if op and op.name == CONV else None
        is_own = weight and weight.layer and not weight.value.is_shared
        return weight if op and is_own and op.block is block else None

    def passes_on(op: Operation | None) -> bool:
        if not (op and op.name in _HOMOGENEOUS and len(op.results) == 1 and op.block is block):
            return False
        shapes = [model.shapes.get(value, ()) for value in (*op.operands, op.result)]
        return len({(len(shape), shape[1:2]) for shape in shapes}) == 1

    joined: nx.Graph[Value] = nx.Graph()
    for op in block:
        if convolution(op):
            joined.add_node(op.result)
        elif passes_on(op):
            joined.add_edges_from((value, op.result) for value in op.operands)
    for component in nx.connected_components(joined):
        values = sorted(component, key=lambda value: value.id)
        makers = [convolution(value.producer) for value in values if not passes_on(value.producer)]
        uses = [use for value in values for use in value.uses() if not passes_on(use[0])]
        readers = [convolution(user) if position == 0 else None for user, position in uses]
        is_plain = all(
            value in model.shapes and element_type(value.type) == F32 for value in values
        )
        if not (is_plain and readers and all(makers) and all(readers)):
            continue
        group = _Group(values[0].id, list(filter(None, makers)), list(filter(None, readers)))
        if all(_layer(each).bias is onnx.operand(_layer(each).op, 2) for each in group.makers):
            yield group


def _choose_divisors(model: FloatModel, groups: list[_Group]) -> dict[str, Array]:
    """For each group that gains from it, what to divide each channel by."""
    seen = {
        _layer(weight).input: ChannelObserver(1) for group in groups for weight in group.readers
    }
    indices = model.reference.split.calibration[:_MOST_SAMPLES]
    observe(model, [whole_tensor(*item) for item in seen.items()], indices)
    chosen = {}
    for group in groups:
        readers = [
            _Reader(each, channels)
            for each in group.readers
            if (channels := seen[_layer(each).input].channels())
            and np.isfinite(channels.power).all()
        ]
        if len(readers) < len(group.readers):
            continue
        inputs = np.max([_likely_extents(each.channels) for each in readers], axis=0)
        unchanged, *tried = smoothings(inputs, np.max([each.extents for each in readers], axis=0))
        best = min(
            unchanged, *tried, key=lambda divisors: sum(each.noise(divisors) for each in readers)
        )
        if best is not unchanged:
            chosen[group.name] = best
    return chosen


def _likely_extents(channels: Channels) -> Array:
    """A channel that is seldom active has not shown how large it gets, so it counts as larger.

    How seldom shows in how far its peak is above its usual size.
    """
    extents, is_alive = channels.extents, channels.power > 0
    if not is_alive.any():
        return extents
    crests = extents[is_alive] / np.sqrt(channels.power[is_alive])
    likely = np.full_like(extents, extents.max())
    likely[is_alive] = extents[is_alive] * np.maximum(crests / _USUAL_CREST, 1) ** 2
    return np.asarray(np.minimum(likely, extents.max()))


class _Reader:
    """A convolution's relative error from rounding its input and its weights."""

    def __init__(self, weight: Weight, channels: Channels) -> None:
        self.channels = channels
        matrix = weight.matrix()
        by_input = matrix.reshape(*matrix.shape[:2], weight.array.shape[1], -1)
        self._taps = by_input.shape[3]
        self._largest = np.abs(by_input).max(3)
        self._powers = np.square(by_input).sum((1, 3), dtype=np.float64).ravel()
        # Each channel of a depthwise convolution has its own scale, so its size costs nothing.
        is_depthwise = weight.array.shape[1] == 1
        self.extents = np.ones(len(self._powers)) if is_depthwise else self._largest.max(1).ravel()

    def noise(self, divisors: Array) -> float:
        by_group = divisors.reshape(len(self._largest), 1, -1)
        steps = (self._largest * by_group).max(2) / _BYTE.storage_range[1]
        inputs = (self.channels.power.reshape(by_group.shape) / np.square(by_group)).sum(2)
        weights = float((np.square(steps) / 12 * inputs).sum()) * self._taps
        error = input_error(self.channels, self._powers, _BYTE, divisors)
        signal = float(self._powers @ self.channels.power)
        return (error + _LEFT_BY_COMPENSATION * weights) / signal if signal else 0.0


def _by_input(weight: Weight, factors: Array) -> Array:
    """One factor for each input channel, in a shape that multiplies a convolution's weights."""
    groups = _layer(weight).groups
    by_output = factors.reshape(groups, -1).repeat(weight.channels // groups, axis=0)
    return by_output.reshape(by_output.shape + (1,) * (weight.array.ndim - 2))


def _layer(weight: Weight) -> Linear:
    assert weight.layer is not None
    return weight.layer
