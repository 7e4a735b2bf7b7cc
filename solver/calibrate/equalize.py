"""Cross-layer equalization: scaling a tensor's channels to like sizes, at no cost in time.

One scale for a whole tensor wastes its steps on the small channels. Between convolutions that only
ReLU, pooling and sums separate, a channel can be scaled up in the weights that make it and down in
those that read it, and the float model computes the same.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import Linear, Trait, channel_factors, has_trait, homogeneous_in
from quantsat.ir.tensors import Array, known_value, set_constant
from quantsat.ir.types import F32, NoneType, element_type
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.observe import input_channels
from quantsat.solver.calibrate.observers import Channels
from quantsat.solver.calibrate.smoothing import input_error, smoothings
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.read.values import declared_shape
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format

_BYTE = Format(bits=8)
# How much of plain rounding's error in the weights is left once it is compensated.
_LEFT_BY_COMPENSATION = 0.5
_MOST_SAMPLES = 32
_USUAL_CREST = 10  # The peak of an ordinary channel over its root mean square.


@dataclass(frozen=True)
class Group:
    """Tensors whose channels can only be scaled together."""

    name: str
    makers: Mapping[Value, int]
    """The constants that the tensors grow in step with, each with its axis of channels."""
    readers: list[Weight]
    """Of the layers that take them as input."""
    factors: Sequence[Value] = ()
    """The vectors that any other user multiplies them by, and so can restore them with."""


def equalize(
    model: FloatModel, axis: int, unseen: Container[Value], cache: Cache, bits: int = 8
) -> bool:
    """Change the weights of each group where that lowers its readers' error. True if any did.

    `axis` is where the dialect's images have their channels, and `bits` is what they will have.
    """
    return rescale(model, list(_groups(model, axis)), unseen, cache, "equalization", bits)


def rescale(
    model: FloatModel,
    groups: list[Group],
    unseen: Container[Value],
    cache: Cache,
    entry: str,
    bits: int = 8,
) -> bool:
    """The same for any groups. The cache keeps their divisors under `entry`."""
    groups = [
        group
        for group in groups
        if not any(_layer(weight).input in unseen for weight in group.readers)
    ]
    if not groups:
        return False
    chosen = cache.get(entry, dict[str, Array], lambda: _choose_divisors(model, groups, bits))
    scaled: dict[Value, Array] = {}

    def scale(value: Value, factors: Array) -> None:
        array = scaled.get(value, known_value(value, model.program.module))
        assert array is not None
        scaled[value] = array * factors.astype(array.dtype)

    for group in groups:
        if (divisors := chosen.get(group.name)) is None:
            continue
        for value, axis in group.makers.items():
            scale(value, 1 / divisors.reshape(-1, *[1] * (len(declared_shape(value)) - 1 - axis)))
        for weight in group.readers:
            scale(weight.value, _by_input(weight, divisors))
        for value in group.factors:
            scale(value, divisors)
    for value, array in scaled.items():
        set_constant(value, array, model.program.module)
    return bool(scaled)


def _groups(model: FloatModel, axis: int) -> Iterator[Group]:
    module, block = model.program.module, model.program.entry

    def weights_of(op: Operation | None) -> Weight | None:
        """Of a layer that has its channels where images do, and shares its weights with none."""
        if not (op and op.block is block and len(op.operands) > 1):
            return None
        weight = model.constants.weights.get(op.operands[1])
        is_alike = weight and weight.layer and weight.layer.channel_axis == axis
        return weight if is_alike and not op.operands[1].is_shared else None

    def passed_on(op: Operation | None) -> Sequence[int]:
        """The operands whose channels the op keeps as they are scaled."""
        if not (op and len(op.results) == 1 and op.block is block):
            return ()
        if has_trait(op, Trait.BIASED) or channel_factors(op):
            return ()
        positions = homogeneous_in(op, module)
        shapes = [
            model.shapes.get(v, ()) for v in (op.result, *(op.operands[i] for i in positions))
        ]
        # Broadcasting lines axes up from the last.
        return positions if len({(len(s[axis:]), s[axis:][:1]) for s in shapes}) == 1 else ()

    joined: nx.Graph[Value] = nx.Graph()
    for op in block:
        if weights_of(op):
            joined.add_node(op.result)
        joined.add_edges_from((op.operands[position], op.result) for position in passed_on(op))
    for component in nx.connected_components(joined):
        values = sorted(component, key=lambda value: value.id)
        makers = [weights_of(value.producer) for value in values if not passed_on(value.producer)]
        uses = [(op, at) for value in values for op, at in value.uses() if at not in passed_on(op)]
        factors = {op: each for op, at in uses if at == 0 and (each := channel_factors(op))}
        readers = [weights_of(op) if at == 0 else None for op, at in uses if op not in factors]
        is_plain = all(
            value in model.shapes and element_type(value.type) == F32 for value in values
        )
        if not (is_plain and readers and all(makers) and all(readers)):
            continue
        weights = list(filter(None, makers))
        if all(_scales_its_result(_layer(each), module) for each in weights):
            axes = {each.value: _layer(each).axis for each in weights}
            axes |= {bias: 0 for each in weights if (bias := _layer(each).bias)}
            yield Group(values[0].id, axes, list(filter(None, readers)), list(factors.values()))


def _scales_its_result(layer: Linear, module: Module) -> bool:
    biases = [each for each in layer.op.operands[2:] if not isinstance(each.type, NoneType)]
    return bool(homogeneous_in(layer.op, module)) and biases in ([], [layer.bias])


def _choose_divisors(model: FloatModel, groups: list[Group], bits: int) -> dict[str, Array]:
    """For each group that gains from it, what to divide each channel by."""
    layers = (_layer(weight) for group in groups for weight in group.readers)
    seen = input_channels(model, layers, _MOST_SAMPLES)
    chosen = {}
    for group in groups:
        readers = [
            _Reader(each, channels, Format(bits=bits))
            for each in group.readers
            if (channels := seen.get(_layer(each).input)) and np.isfinite(channels.power).all()
        ]
        if len(readers) < len(group.readers):
            continue
        # A product's inputs have outliers in a few rows, which would make every channel look rare.
        is_image = any(each.array.ndim > 2 for each in group.readers)
        extents = (_likely_extents(r.channels) if is_image else r.channels.extents for r in readers)
        inputs = np.max(list(extents), axis=0)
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
    """A layer's relative error from rounding its input and its weights."""

    def __init__(self, weight: Weight, channels: Channels, format: Format) -> None:
        self.channels, self._format = channels, format
        matrix, columns = weight.matrix(), _layer(weight).channels_by_column
        matrix = matrix.take(np.argsort(columns, kind="stable"), 2)
        by_input = matrix.reshape(*matrix.shape[:2], columns.max() + 1, -1)
        self._taps = by_input.shape[3]
        self._largest = np.abs(by_input).max(3)
        self._powers = np.square(by_input).sum((1, 3), dtype=np.float64).ravel()
        # Each channel of a depthwise convolution has its own scale, so its size costs nothing.
        is_depthwise = by_input.shape[2] == 1
        self.extents = np.ones(len(self._powers)) if is_depthwise else self._largest.max(1).ravel()

    def noise(self, divisors: Array) -> float:
        by_group = divisors.reshape(len(self._largest), 1, -1)
        steps = (self._largest * by_group).max(2) / _BYTE.storage_range[1]
        inputs = (self.channels.power.reshape(by_group.shape) / np.square(by_group)).sum(2)
        weights = float((np.square(steps) / 12 * inputs).sum()) * self._taps
        error = input_error(self.channels, self._powers, self._format, divisors)
        signal = float(self._powers @ self.channels.power)
        return (error + _LEFT_BY_COMPENSATION * weights) / signal if signal else 0.0


def _by_input(weight: Weight, factors: Array) -> Array:
    """One factor for each input channel, in a shape that multiplies a layer's weights."""
    layer = _layer(weight)
    by_column = factors.reshape(layer.groups, 1, -1)[:, :, layer.channels_by_column]
    return weight.from_matrix(by_column.repeat(weight.channels // layer.groups, axis=1))


def _layer(weight: Weight) -> Linear:
    assert weight.layer is not None
    return weight.layer
