"""memref-calling-convention: values cross function and block boundaries in memrefs."""

from collections.abc import Sequence
from dataclasses import dataclass

from quantsat.ir.core import CALLS, FUNCTIONS, RETURNS, Block, Module, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, first_passed
from quantsat.ir.dialects.functions import Symbols, body, function_name, signature
from quantsat.ir.passes.contract import Options, Pass, PassReport, Skipped
from quantsat.ir.passes.memref.aliasing import (
    exclusive,
    exposed_arguments,
    functions_with_other_memory,
    may_be_overwritten,
)
from quantsat.ir.passes.memref.boxes import box, box_type, boxed_signature, unbox
from quantsat.ir.passes.memref.builder import Builder
from quantsat.ir.passes.memref.fixed import fixed_blocks, fixed_signatures
from quantsat.ir.passes.memref.reuse import reusable_boxes
from quantsat.ir.passes.memref.thunks import add_thunks
from quantsat.ir.types import FunctionType, MemRefType, TensorType, Type

_CAST = "builtin.unrealized_conversion_cast"


@dataclass(frozen=True, kw_only=True)
class MemrefOptions(Options):
    """This pass has no options."""


@dataclass(kw_only=True)
class MemrefReport(PassReport):
    signatures: int = 0
    """Functions whose signature changed."""
    unboxed: int = 0
    """Arguments and call results that are now read out of a memref."""
    boxed: int = 0
    """New boxes."""
    reused: int = 0
    """Operands that were passed in a box that they already had."""
    copied: int = 0
    """Tensors that are copied into or out of a box, as their memory may be shared."""


def convert(module: Module, _: MemrefOptions) -> MemrefReport:
    ops = list(module.walk())
    obstacles = fixed_signatures(ops)
    for thunk in add_thunks(ops, obstacles):
        ops += thunk.walk()
    return _Conversion(ops, obstacles).run()


class _Conversion:
    def __init__(self, ops: list[Operation], obstacles: dict[Operation, str]) -> None:
        self.ops, self.obstacles = ops, obstacles
        self.report, self.symbols = MemrefReport(), Symbols()
        self.fixed_blocks = fixed_blocks(ops)
        self.with_other_memory = functions_with_other_memory(ops)
        self.exposed = exposed_arguments(ops)
        self.signatures: dict[Operation | None, FunctionType] = {}
        self.boxes = reusable_boxes(self.ops)
        """The box of each value that has one wherever the value is in scope."""
        self.local_boxes: dict[tuple[Block | None, Value], Value] = {}
        self.received: dict[Value, Value] = {}
        """Each argument or call result that became a box, by the value read out of it."""
        self.retyped: dict[Value, Type] = {}
        """The old type of each function value whose signature changed."""
        self.reused: list[Value] = []

    def run(self) -> MemrefReport:
        # All receivers come before any sender, so the order of blocks and functions is free.
        for op in self.ops:
            if op.name in FUNCTIONS:
                self._convert_function(op)
        for op in self.ops:
            self._convert_results(op)
        self.boxes |= {v: memref for v, memref in self.received.items() if v not in self.exposed}
        for op in self.ops:
            types = self._operand_types(op)
            if types != [operand.type for operand in op.operands]:
                pairs = zip(op.operands, types, strict=True)
                op.set_operands([self._send(op, operand, type) for operand, type in pairs])
                self.report.changed = True
        used = {value: memref for value, memref in self.received.items() if value.users}
        unaliased = exclusive(used, self.with_other_memory)
        for value, memref in reversed(used.items()):
            is_shared = isinstance(value.type, TensorType) and value not in unaliased
            self._unbox(value, memref, copy=is_shared)
        for value in dict.fromkeys(self.reused):
            if not value.users and value not in self.received and value.producer:
                value.producer.erase()
        self.report.reused = len(self.reused)
        self.report.changed |= bool(self.received or self.retyped or self.report.signatures)
        return self.report

    def _convert_function(self, function: Operation) -> None:
        name, old, blocks = function_name(function), signature(function), body(function)
        new = boxed_signature(old)
        if obstacle := self.obstacles.get(function):
            self._skip(function, f"@{name} keeps its signature: {obstacle}")
            new, blocks = old, blocks[1:]
        elif new != old:
            function.set_attribute("function_type", new.text)
            self.report.signatures += 1
        self.signatures[function] = new
        types = [*old.inputs, *old.results]
        for block in blocks:
            if block not in self.fixed_blocks:
                types += [argument.type for argument in block.arguments]
                block.arguments = self._receive(block, block.arguments)
            elif block.arguments:
                branch = self.fixed_blocks[block]
                self._skip(branch, f"the target of the unknown '{branch.name}' keeps its types")
        for type in dict.fromkeys(filter(_has_no_memref_form, types)):
            self._skip(function, f"@{name} keeps {type}: it has no memref form")

    def _convert_results(self, op: Operation) -> None:
        if op.name == "func.call_indirect" or (op.name in CALLS and self._callee_converts(op)):
            op.results = self._receive(op, op.results)
        elif _only_holds_values(op):
            self._retype(op.results)
            for region in op.regions:
                for block in region.blocks:
                    self._retype(block.arguments)

    def _callee_converts(self, op: Operation) -> bool:
        type = self.signatures[self.symbols.callee(op)]
        return type == boxed_signature(type)

    def _receive(self, owner: Operation | Block, values: Sequence[Value]) -> list[Value]:
        """Put a box in each value's place. The users keep the value, which `_unbox` defines."""
        self._retype(values)
        for value in values:
            if type := box_type(value.type):
                memref = self.received[value] = Value(type, value.id, value.location)
                memref.owner, value.id, value.location = owner, "", None
        return [self.received.get(value, value) for value in values]

    def _retype(self, values: Sequence[Value]) -> None:
        for value in values:
            if (type := _as_held(value.type)) != value.type:
                self.retyped[value], value.type = value.type, type

    def _operand_types(self, op: Operation) -> list[Type]:
        """The types that an op must take from now on."""
        if op.name in CALLS:
            return list(self.signatures[self.symbols.callee(op)].inputs)
        if op.name in RETURNS and op.parent in self.signatures:
            return list(self.signatures[op.parent].results)
        if op.name == "func.call_indirect":
            callee = _as_held(op.operands[0].type)
            assert isinstance(callee, FunctionType)
            return [callee, *callee.inputs]
        if op.name in BRANCHES:
            arguments = [argument for target in op.successors for argument in target.arguments]
            return [value.type for value in op.operands[: first_passed(op)] + arguments]
        if _only_holds_values(op):
            return [_as_held(operand.type) for operand in op.operands]
        return [self.retyped.get(operand, operand.type) for operand in op.operands]

    def _send(self, op: Operation, value: Value, type: Type) -> Value:
        """The value in the type that `op` takes."""
        if value.type == type:
            return value
        if isinstance(type, FunctionType):
            self._skip(op, f"a function value crosses an unknown op, so it is cast to {type}")
            cast = Operation(_CAST, [value], [Value(type)], location=op.location)
            return op.insert_before(cast).result
        if memref := self.boxes.get(value) or self.local_boxes.get((op.block, value)):
            self.reused.append(value)
            return memref
        copy = isinstance(value.type, TensorType) and may_be_overwritten(value, op)
        memref = box(builder := Builder(op.location), value, copy)
        for each in builder.ops:
            op.insert_before(each)
        self.local_boxes[op.block, value] = memref
        self.report.boxed += 1
        self.report.copied += copy
        return memref

    def _unbox(self, value: Value, memref: Value, copy: bool) -> None:
        owner = memref.owner
        if isinstance(owner, Block):
            function = owner.region.owner if owner.region else None
            location = memref.location or (function.location if function else None)
            insert = owner.prepend
        else:
            location, insert = owner.location, owner.insert_after
        unbox(builder := Builder(location), memref, value, copy)
        for op in reversed(builder.ops):
            insert(op)
        self.report.unboxed += 1
        self.report.copied += copy

    def _skip(self, op: Operation, reason: str) -> None:
        self.report.skipped.append(Skipped(location=op.place, reason=reason))


def _has_no_memref_form(type: Type) -> bool:
    return not isinstance(type, MemRefType | FunctionType) and box_type(type) is None


def _only_holds_values(op: Operation) -> bool:
    """Whether an op passes function values on without calling them, whatever their signature."""
    return op.name in ("func.constant", "arith.select") or op.name.startswith("scf.")


def _as_held(type: Type) -> Type:
    return boxed_signature(type) if isinstance(type, FunctionType) else type


PASS = Pass(
    "Pass function and block arguments and results as memrefs.",
    MemrefOptions,
    MemrefReport,
    convert,
)
