"""memref-calling-convention: values cross function and block boundaries in memrefs."""

from collections.abc import Sequence

from quantsat.ir.core import CALLS, FUNCTIONS, RETURNS, Block, Module, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, edges, first_passed
from quantsat.ir.dialects.functions import body, function_name, signature
from quantsat.ir.passes.contract import Options, Pass, PassReport, Skipped
from quantsat.ir.passes.memref.boxes import box, box_type, boxed_signature, unbox
from quantsat.ir.passes.memref.reuse import reusable_boxes
from quantsat.ir.types import FunctionType, MemRefType, Type

_CALLS = CALLS | {"func.call_indirect"}
_PASS_FUNCTIONS_ON = FUNCTIONS | _CALLS | RETURNS | BRANCHES | {"func.constant", "arith.select"}


class MemrefOptions(Options):
    """This pass has no options."""


class MemrefReport(PassReport):
    signatures: int = 0
    """Functions whose signature changed."""
    unboxed: int = 0
    """Arguments and call results that are now read out of a memref."""
    boxed: int = 0
    """New boxes."""
    reused: int = 0
    """Operands that were passed in a box that they already had."""


def convert(module: Module, _: MemrefOptions) -> MemrefReport:
    return _Conversion(module).run()


class _Conversion:
    def __init__(self, module: Module) -> None:
        self.ops = list(module.walk())
        self.report = MemrefReport()
        self.boxes = reusable_boxes(self.ops)
        """The box of each value that has one wherever the value is in scope."""
        self.local_boxes: dict[tuple[Block | None, Value], Value] = {}
        self.received: dict[Value, Value] = {}
        """Each argument or call result that became a box, by the value read out of it."""
        self.reused: list[Value] = []

    def run(self) -> MemrefReport:
        # All receivers come first, so the order of blocks and functions does not matter.
        for op in self.ops:
            self._convert_function_values(op)
            if op.name in FUNCTIONS:
                self._convert_function(op)
            elif op.name in _CALLS:
                op.results = self._receive(op, op.results)
        self.boxes |= self.received
        for op in self.ops:
            if op.name in _CALLS or op.name in RETURNS:
                op.set_operands([self._send(op, operand) for operand in op.operands])
            elif op.name in BRANCHES:
                self._convert_branch(op)
        for value, memref in reversed(self.received.items()):
            if value.users:
                self._unbox(value, memref)
        for value in dict.fromkeys(self.reused):
            if not value.users and value not in self.received and value.producer:
                value.producer.erase()
        self.report.reused = len(self.reused)
        self.report.changed |= bool(self.received or self.report.signatures)
        return self.report

    def _convert_function(self, function: Operation) -> None:
        old, blocks = signature(function), body(function)
        if (new := boxed_signature(old)) != old:
            function.set_attribute("function_type", new.text)
            self.report.signatures += 1
        unknown_branches = [b.last for b in blocks if b.last and b.last.name not in BRANCHES]
        pinned = {target: op for op in unknown_branches for target in op.successors}
        types = [*old.inputs, *old.results]
        for block in blocks:
            if block not in pinned:
                types += [argument.type for argument in block.arguments]
                block.arguments = self._receive(block, block.arguments)
            elif block.arguments:
                reason = (
                    f"'{pinned[block].name}' is an unknown branch, so its target keeps its types"
                )
                self._skip(pinned[block], reason)
        for type in dict.fromkeys(filter(_has_no_memref_form, types)):
            self._skip(function, f"@{function_name(function)} keeps {type}: it has no memref form")

    def _convert_function_values(self, op: Operation) -> None:
        """Every function now has the new signature, so every value that holds one does too."""
        values = list(op.results)
        for region in op.regions:
            values += [argument for block in region.blocks for argument in block.arguments]
        for value in values:
            if isinstance(value.type, FunctionType) and boxed_signature(value.type) != value.type:
                value.type = boxed_signature(value.type)
                self.report.changed = True
                for holder in dict.fromkeys([op, *value.users]):
                    if not _passes_functions_on(holder):
                        self._skip(holder, f"'{holder.name}' is unknown, and now gets {value.type}")

    def _receive(self, owner: Operation | Block, values: Sequence[Value]) -> list[Value]:
        """Put a box in each value's place. The users keep the value, which `_unbox` defines."""
        received = []
        for value in values:
            if type := box_type(value.type):
                memref = self.received[value] = Value(type, value.id, value.location)
                memref.owner, value.id, value.location = owner, "", None
            received.append(self.received.get(value, value))
        return received

    def _convert_branch(self, branch: Operation) -> None:
        operands = branch.operands[: first_passed(branch)]
        for target, passed in edges(branch):
            operands += [
                value if value.type == argument.type else self._send(branch, value)
                for value, argument in zip(passed, target.arguments, strict=True)
            ]
        branch.set_operands(operands)

    def _send(self, op: Operation, value: Value) -> Value:
        """The value as `op` must pass it."""
        if box_type(value.type) is None:
            return value
        if memref := self.boxes.get(value) or self.local_boxes.get((op.block, value)):
            self.reused.append(value)
            return memref
        ops, memref = box(value, op.location)
        for each in ops:
            op.insert_before(each)
        self.local_boxes[op.block, value] = memref
        self.report.boxed += 1
        self.report.changed = True
        return memref

    def _unbox(self, value: Value, memref: Value) -> None:
        owner = memref.owner
        if isinstance(owner, Block):
            function = owner.region.owner if owner.region else None
            location = memref.location or (function.location if function else None)
            insert = owner.prepend
        else:
            location, insert = owner.location, owner.insert_after
        for op in reversed(unbox(memref, value, location)):
            insert(op)
        self.report.unboxed += 1

    def _skip(self, op: Operation, reason: str) -> None:
        self.report.skipped.append(Skipped(location=op.place, reason=reason))


def _has_no_memref_form(type: Type) -> bool:
    return not isinstance(type, MemRefType | FunctionType) and box_type(type) is None


def _passes_functions_on(op: Operation) -> bool:
    return op.name in _PASS_FUNCTIONS_ON or op.name.startswith("scf.")


PASS = Pass(
    "Pass function and block arguments and results as memrefs.",
    MemrefOptions,
    MemrefReport,
    convert,
)
