"""The ranges that IR states itself: in constants, hint ops and clamps."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from quantsat.ir.attributes import as_floats, as_int, as_string
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.tensors import Array, constant_value, without_repeats
from quantsat.ir.types import ShapedType
from quantsat.solver.encode.grid import ChannelRanges, Range, clamp_of
from quantsat.solver.graph.build import is_float
from quantsat.solver.graph.model import ConstraintGraph

HINTS = frozenset({"quant.stats", "quant.stats_ref", "quant.coupled_ref"})


class DeclaredRanges:
    """Hint ops pass a value on unchanged, so what one of them says holds for the whole chain."""

    def __init__(self, module: Module, statistics: Mapping[str, Sequence[float]]) -> None:
        self._module = module
        self._statistics = statistics
        self._origins: dict[Value, Value] = {}
        self._channels: dict[Value, ChannelRanges] = {}
        self.not_finite: set[Value] = set()
        """Constants that hold infinity or NaN, which no integer can stand for."""
        self.missing_keys: list[Operation] = []
        stated: dict[Value, list[Range]] = {}
        for op in module.walk():
            if len(op.results) == 1 and is_float(op.result):
                stated.setdefault(self.origin(op.result), []).extend(self._stated_by(op))
        found = {value: _settled(value, ranges) for value, ranges in stated.items()}
        self.ranges = {
            value: range
            for value in [*found, *self._origins]
            if (range := found.get(self.origin(value)))
        }

    def origin(self, value: Value) -> Value:
        """The value that a chain of hint ops starts from."""
        chain: dict[Value, None] = {}
        while value not in self._origins and value not in chain and (op := value.producer):
            if op.name not in HINTS:
                break
            chain[value] = None
            value = op.operands[0]
        origin = self._origins.get(value, value)
        self._origins.update(dict.fromkeys(chain, origin))
        return origin

    def add_channel_ranges(self, graph: ConstraintGraph) -> None:
        """Give ranges by channel to each cluster that is one tensor and may be scaled so."""
        for site in graph.sites:
            for anchor in site.anchors:
                formats = (graph.target.formats.get(name) for name in anchor.formats)
                axes = [each.axis for each in formats if each and each.granularity == "channel"]
                if axes and len({*map(self.origin, anchor.cluster.values)}) == 1:
                    anchor.cluster.channels = self._channels_of(self.origin(anchor.value), axes[0])

    def _channels_of(self, value: Value, axis: int) -> ChannelRanges | None:
        array = constant_value(value.producer, self._module) if value.producer else None
        if value in self._channels or array is None or not -array.ndim <= axis < array.ndim:
            return self._channels.get(value)
        ranges = (_range_of(channel) for channel in np.moveaxis(array, axis, 0))
        return ChannelRanges(axis % array.ndim, tuple(ranges))

    def _stated_by(self, op: Operation) -> list[Range]:
        if (array := constant_value(op, self._module)) is not None:
            range = _range_of(array)
            if all(map(math.isfinite, range)):
                return [range]
            self.not_finite.add(op.result)
        elif op.name == "quant.stats":
            return [_checked(op, op.read("layerStats", as_floats)), *self._axis_ranges(op)]
        elif op.name == "quant.stats_ref":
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
        origin = self.origin(op.result)
        if ranges and (producer := origin.producer):
            ranges = [range.clamped_by(producer) for range in ranges]
        self._channels[origin] = ChannelRanges(axis, tuple(ranges))
        return ranges


def _range_of(array: Array) -> Range:
    distinct = without_repeats(array)
    return Range(float(distinct.min()), float(distinct.max())) if array.size else Range(0, 0)


def _checked(op: Operation, numbers: Sequence[float]) -> Range:
    if len(numbers) != 2:
        raise op.error(f"needs statistics of the form [min, max], not {len(numbers)} numbers")
    if not all(map(math.isfinite, numbers)):
        raise op.error(f"has statistics that are not finite: {list(numbers)}")
    if numbers[0] > numbers[1]:
        raise op.error(f"has statistics whose min {numbers[0]:g} is above their max {numbers[1]:g}")
    return Range(*numbers)


def _settled(value: Value, stated: list[Range]) -> Range | None:
    range = reduce(Range.union, stated) if stated else None
    if value.producer is None or not value.producer.name.startswith("fxpmath."):
        return range
    clamp = clamp_of(value.producer)
    if range:
        return range.cut(clamp)
    return clamp if all(map(math.isfinite, clamp)) else None
