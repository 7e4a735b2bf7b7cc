"""rematerialize-constants: a dispatch region gets its own copy of each small constant."""

import math
from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Ge

from quantsat.ir.attributes import int_attribute, list_attribute
from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.dialects import dispatch, tensor
from quantsat.ir.dialects.segments import SEGMENT_SIZES, segment_sizes
from quantsat.ir.passes.contract import Options, Pass, PassReport, Skipped
from quantsat.ir.types import INDEX, ShapedType, bit_width

_REGIONS = frozenset({dispatch.LEGACY_REGION, dispatch.WORKGROUPS, dispatch.REGION})


@dataclass(frozen=True, kw_only=True)
class ConstantsOptions(Options):
    max_bytes: Annotated[int, Ge(0)] = 1024
    """The largest shaped constant to copy, by its full shape. Scalars are always copied."""
    blocking_ops: list[str] = field(
        default_factory=lambda: ["stablehlo.dot", "stablehlo.dot_general", "stablehlo.convolution"]
    )
    """A region that holds one of these is left alone: a library kernel may replace it whole."""


@dataclass(kw_only=True)
class ConstantsReport(PassReport):
    regions: int = 0
    """Regions that changed."""
    copied: int = 0
    """Copies of constants that were made."""
    removed: int = 0
    """Constants that went because the copies left them without users."""


def rematerialize(module: Module, options: ConstantsOptions) -> ConstantsReport:
    return _Rematerialization(module, options).run()


class _Rematerialization:
    def __init__(self, module: Module, options: ConstantsOptions) -> None:
        self.options, self.report = options, ConstantsReport()
        self.blocking = frozenset(options.blocking_ops)
        ops = list(module.walk())
        self.regions = [op for op in ops if op.name in _REGIONS]
        self.constants = {
            op.results[0]: position
            for position, op in enumerate(ops)
            if op.name in CONSTANTS and len(op.results) == 1 and not op.operands
        }
        """The value of each constant, with its place in the program."""

    def run(self) -> ConstantsReport:
        # Outer regions come first, so that an inner one sees the copies in the one around it.
        for region in self.regions:
            self._rewrite(region)
        self.report.changed = self.report.regions > 0
        return self.report

    def _rewrite(self, region: Operation) -> None:
        entry = region.regions[0].blocks[0]
        inside = [op for block in region.regions[0].blocks for op in block.walk()]
        passed, captured = self._passed(region), self._captured(inside)
        if not passed and not captured:
            return
        if blocker := next((op for op in inside if op.name in self.blocking), None):
            self._skip(region, f"the region holds '{blocker.name}', a blocking op")
            return
        small = {
            each
            for each in dict.fromkeys([*passed.values(), *captured])
            if self._fits(region, each)
        }
        captured = [constant for constant in captured if constant in small]
        passed = {argument: constant for argument, constant in passed.items() if constant in small}
        if not passed and not captured:
            return
        originals = sorted({*passed.values(), *captured}, key=self.constants.__getitem__)
        copies = {each: entry.prepend(self._copy(each)).result for each in reversed(originals)}
        _redirect(inside, copies, passed)
        _drop_arguments(region, passed)
        for original in originals:
            if not original.users and original.producer:
                original.producer.erase()
                self.report.removed += 1
        self.report.regions += 1

    def _passed(self, region: Operation) -> dict[Value, Value]:
        """The block arguments that stand for constants and that the region could do without."""
        if region.name == dispatch.REGION:
            return {}
        arguments, tied = region.operands[1:], set()
        if region.name == dispatch.WORKGROUPS:
            operands = dispatch.workgroups(region)
            arguments, tied = operands.arguments, set(operands.tied)
        passed = {}
        pairs = zip(arguments, region.regions[0].blocks[0].arguments, strict=False)
        for position, (outer, inner) in enumerate(pairs):
            if outer not in self.constants:
                continue
            if position in tied:
                self._skip(region, f"argument {position} is tied to a result")
            elif inner.type != outer.type and (user := _other_use(inner, outer)):
                self._skip(region, f"argument {position} is used by '{user.name}', not just loaded")
            else:
                passed[inner] = outer
        return passed

    def _captured(self, inside: list[Operation]) -> list[Value]:
        own = set(inside)
        used = (each for op in inside for each in op.operands if each in self.constants)
        return [constant for constant in dict.fromkeys(used) if constant.owner not in own]

    def _fits(self, region: Operation, constant: Value) -> bool:
        type, limit = constant.type, self.options.max_bytes
        if not isinstance(type, ShapedType):
            return True
        shape, bits = type.static_shape, bit_width(type.element)
        if shape is not None and bits is not None and math.prod(shape) * bits <= 8 * limit:
            return True
        size = "of unknown size" if shape is None or bits is None else f"over {limit} bytes"
        self._skip(region, f"a constant of {type} is {size}")
        return False

    def _copy(self, constant: Value) -> Operation:
        original = constant.producer
        assert original is not None
        copy = Operation(
            original.name,
            results=[Value(constant.type)],
            attributes=dict(original.attributes),
            properties=dict(original.properties),
            location=original.location,
        )
        self.constants[copy.result] = self.constants[constant]
        self.report.copied += 1
        return copy

    def _skip(self, region: Operation, reason: str) -> None:
        self.report.skipped.append(Skipped(location=region.place, reason=reason))


def _other_use(handle: Value, constant: Value) -> Operation | None:
    """A user of the handle that cannot work on the constant instead."""
    for user in handle.users:
        if user.name not in dispatch.LOADS or user.operands[0] is not handle:
            return user
        if not tensor.window(user).sizes and user.result.type != constant.type:
            return user
    return None


def _redirect(
    inside: list[Operation], copies: dict[Value, Value], passed: dict[Value, Value]
) -> None:
    """Make the ops of a region use the copies, whichever way they reached the constants."""
    replacements, whole_loads = dict(copies), []
    for argument, constant in passed.items():
        copy = copies[constant]
        if argument.type == constant.type:
            replacements[argument] = copy
            continue
        for load in list(argument.users):
            if _loads_whole(load, copy):
                replacements[load.result] = copy
                whole_loads.append(load)
            else:
                _turn_into_slice(load, copy)
    for op in inside:
        if not replacements.keys().isdisjoint(op.operands):
            op.set_operands([replacements.get(operand, operand) for operand in op.operands])
    for load in whole_loads:
        load.erase()


def _loads_whole(load: Operation, constant: Value) -> bool:
    window = tensor.window(load)
    return (
        load.result.type == constant.type
        and all(offset == 0 for offset in window.offsets)
        and all(stride == 1 for stride in window.strides)
    )


def _turn_into_slice(load: Operation, constant: Value) -> None:
    window = tensor.window(load)
    groups = [[constant]] + [
        [entry for entry in entries if isinstance(entry, Value)]
        for entries in (window.offsets, window.sizes, window.strides)
    ]
    load.name = "tensor.extract_slice"
    load.set_operands([value for group in groups for value in group])
    load.set_attribute(SEGMENT_SIZES, segment_sizes(groups))


def _drop_arguments(region: Operation, dropped: dict[Value, Value]) -> None:
    """Remove these block arguments and the operands behind them."""
    if not dropped:
        return
    entry = region.regions[0].blocks[0]
    kept = [position for position, each in enumerate(entry.arguments) if each not in dropped]
    entry.arguments = [entry.arguments[position] for position in kept]
    if region.name == dispatch.LEGACY_REGION:
        region.set_operands([region.operands[0], *(region.operands[1 + each] for each in kept)])
        return
    old = dispatch.workgroups(region)
    arguments = [old.arguments[position] for position in kept if position < len(old.arguments)]
    groups = [old.workload, arguments, old.argument_dims, old.result_dims]
    region.set_operands([value for group in groups for value in group])
    region.set_attribute(SEGMENT_SIZES, segment_sizes(groups))
    renumbered = {before: after for after, before in enumerate(kept)}
    if (tied := [renumbered.get(position, -1) for position in old.tied]) != old.tied:
        region.set_attribute("tied_operands", list_attribute(int_attribute(n, INDEX) for n in tied))


PASS = Pass(
    "Copy small constants into the dispatch regions that use them.",
    ConstantsOptions,
    ConstantsReport,
    rematerialize,
)
