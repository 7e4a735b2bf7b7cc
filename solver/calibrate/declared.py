"""The ranges that IR states itself: in constants, hint ops and clamps."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from quantsat.ir.attributes import as_floats, as_int, as_string
from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.dialects.shapes import rank_of
from quantsat.ir.interfaces import Trait, has_trait, output_axis
from quantsat.ir.tensors import (
    MAX_LISTED_ELEMENTS,
    Array,
    constant_value,
    has_elements,
    without_repeats,
)
from quantsat.ir.types import FloatType, ShapedType, TensorType, element_type
from quantsat.solver.graph.model import Anchor, Cluster, ConstraintGraph
from quantsat.solver.graph.propagate import SUMS
from quantsat.solver.ranges import UNBOUNDED, ChannelRanges, Range, clamp_of
from quantsat.solver.read.hints import HINTS, Origins
from quantsat.solver.read.values import is_float
from quantsat.solver.targets import Format

EXPRESSED_TYPES = frozenset(map(FloatType, ("f16", "bf16", "f32", "f64")))


class DeclaredRanges:
    """A hint's range holds for its whole chain of hints, and for the value at the chain's start."""

    def __init__(self, module: Module, statistics: Mapping[str, Sequence[float]]) -> None:
        self._module = module
        self._statistics = statistics
        self._channels: dict[Value, ChannelRanges] = {}
        self.origins = Origins()
        self.missing_keys: list[Operation] = []
        self.ranges: dict[Value, Range] = {}
        self.fallbacks: dict[Value, Range] = {}
        """The ranges that may stand for coupled values that have none."""
        stated: dict[Value, list[Range]] = {}
        hinted = []
        for op in module.walk():
            if len(op.results) == 1 and is_float(op.result):
                stated.setdefault(self.origins(op.result), []).extend(self._stated_by(op))
                if op.name in HINTS:
                    hinted.append(op.result)
        for value, ranges in stated.items():
            self._settle(value, reduce(Range.union, ranges) if ranges else None)
        for value in hinted:
            if range := self.ranges.get(self.origins(value)):
                self.ranges[value] = range

    def add_prepared(self) -> None:
        """Give ranges to the constants and rearranged tensors that have been added since."""
        for op in self._module.walk():
            if len(op.results) == 1 and is_float(op.result) and op.result not in self.ranges:
                is_moved = has_trait(op, Trait.REARRANGES)
                self._settle(op.result, self.ranges.get(op.operands[0]) if is_moved else None)

    def add_channel_ranges(self, graph: ConstraintGraph) -> None:
        """Give ranges by channel to each cluster that is one tensor and may be scaled so."""
        formats = graph.target.formats.items()
        by_channel = {name: each for name, each in formats if each.granularity == "channel"}
        axes: dict[Cluster, int] = {}
        for anchor in graph.anchors_taking(by_channel.keys()) if by_channel else ():
            format = by_channel[next(filter(by_channel.__contains__, anchor.formats))]
            if (axis := channel_axis(anchor, format)) != format.axis or anchor.cluster not in axes:
                axes[anchor.cluster] = axis
        for cluster, axis in axes.items():
            if len(tensors := {*map(self.origins, cluster.values)}) == 1:
                cluster.channels = self._channels_of(tensors.pop(), axis)

    def _settle(self, value: Value, stated: Range | None) -> None:
        range = fallback = stated
        if (op := value.producer) and op.name in CONSTANTS:
            own = _range_of(readable_value(op, self._module))
            range = own.union(stated) if stated else own
        elif op and op.name.startswith("fxpmath."):
            clamp = clamp_of(op)
            if stated:
                range = stated.cut(clamp)
            elif clamp.is_finite:
                range = clamp
            # A sum is coupled to its operands, which its clamp must not narrow.
            fallback = stated if op.name in SUMS else range
        if range:
            self.ranges[value] = range
        if fallback:
            self.fallbacks[value] = fallback

    def _channels_of(self, value: Value, axis: int) -> ChannelRanges | None:
        if not isinstance(value.type, TensorType) or not value.type.shape:
            return None
        stated = self._channels.get(value)
        array = readable_value(value.producer, self._module) if value.producer else None
        if array is None:
            return stated
        is_vast_splat = array.size > MAX_LISTED_ELEMENTS and not any(array.strides)
        if not -array.ndim <= axis < array.ndim or not array.size or is_vast_splat:
            return None
        axis %= array.ndim
        own = ChannelRanges(axis, tuple(map(_range_of, np.moveaxis(array, axis, 0))))
        return _merged(own, stated)

    def _stated_by(self, op: Operation) -> list[Range]:
        if op.name == "quant.stats":
            return [_checked(op, op.read("layerStats", as_floats)), *self._axis_ranges(op)]
        if op.name == "quant.stats_ref":
            if (key := op.read("statsKey", as_string)) in self._statistics:
                return [_checked(op, self._statistics[key])]
            self.missing_keys.append(op)
        return []

    def _axis_ranges(self, op: Operation) -> list[Range]:
        if op.attribute("axisStats") is None:
            return []
        numbers, axis = op.read("axisStats", as_floats), op.read("axis", as_int)
        ranges = [_checked(op, numbers[at : at + 2]) for at in range(0, len(numbers), 2)]
        shape = op.result.type.shape if isinstance(op.result.type, ShapedType) else ()
        if shape is not None and not (
            0 <= axis < len(shape) and shape[axis] in (None, len(ranges))
        ):
            raise op.error(f"has {len(ranges)} ranges for axis {axis} of {op.result.type}")
        if ranges:
            origin = self.origins(op.result)
            producer = origin.producer
            is_clamped = producer and producer.name.startswith("fxpmath.")
            clamp = clamp_of(producer) if producer and is_clamped else UNBOUNDED
            channels = ChannelRanges(axis, tuple(range.cut(clamp) for range in ranges))
            self._channels[origin] = _merged(channels, self._channels.get(origin))
        return ranges


def channel_axis(anchor: Anchor, format: Format) -> int:
    """An op says which way its weights' channels run. For any other tensor, the format does."""
    is_weight = anchor.kind == "operand" and anchor.index == 1
    axis = output_axis(anchor.site.op, rank_of(anchor.value)) if is_weight and anchor.site else None
    return format.axis if axis is None else axis


def readable_value(op: Operation, module: Module) -> Array | None:
    """A float constant's value, unless it is sparse, elided or of a type that is not quantized."""
    if op.name not in CONSTANTS or not has_elements(op.attribute("value") or "", module.resources):
        return None
    return constant_value(op, module) if element_type(op.result.type) in EXPRESSED_TYPES else None


def _range_of(array: Array | None) -> Range:
    if array is None:
        return UNBOUNDED
    distinct = without_repeats(array)
    with np.errstate(invalid="ignore"):
        range = Range(float(distinct.min()), float(distinct.max())) if array.size else Range(0, 0)
    return range if range.is_finite else UNBOUNDED


def _merged(channels: ChannelRanges, other: ChannelRanges | None) -> ChannelRanges:
    if other is None or (other.axis, len(other.ranges)) != (channels.axis, len(channels.ranges)):
        return channels
    return ChannelRanges(channels.axis, tuple(map(Range.union, channels.ranges, other.ranges)))


def _checked(op: Operation, numbers: Sequence[float]) -> Range:
    if len(numbers) != 2:
        raise op.error(f"needs statistics of the form [min, max], not {len(numbers)} numbers")
    if not all(map(math.isfinite, numbers)):
        raise op.error(f"has statistics that are not finite: {list(numbers)}")
    if numbers[0] > numbers[1]:
        raise op.error(f"has statistics whose min {numbers[0]:g} is above their max {numbers[1]:g}")
    return Range(*numbers)
