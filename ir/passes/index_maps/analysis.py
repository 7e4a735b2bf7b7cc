"""Carries maps backwards through one function, from its outputs to its inputs."""

import math
from collections.abc import Hashable

from quantsat.ir.affine import Expression, constant, dimension, map_text
from quantsat.ir.attributes import as_ints
from quantsat.ir.core import RETURNS, Block, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, edges, first_passed, reverse_postorder
from quantsat.ir.dialects.functions import body
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.passes.contract import Skipped
from quantsat.ir.passes.index_maps.access import Access, Domain
from quantsat.ir.passes.index_maps.brevity import Brevity
from quantsat.ir.passes.index_maps.flow import captured, carried_by_loops
from quantsat.ir.passes.index_maps.indexing import ONE, ZERO, Indexing
from quantsat.ir.passes.index_maps.report import (
    IndexMapsOptions,
    IndexMapsReport,
    OperandRead,
    Step,
    ValueMaps,
)
from quantsat.ir.passes.index_maps.rules import Rule, is_scalar, is_tensor, rule_for
from quantsat.ir.passes.index_maps.symbols import SymbolTable
from quantsat.ir.types import MemRefType

_WORKLOAD = "iree.executable.workload"
_STORE = "iree.store_output"


class Analysis:
    def __init__(
        self, function: Operation, name: str, options: IndexMapsOptions, report: IndexMapsReport
    ) -> None:
        self.function, self.name, self.options, self.report = function, name, options, report
        self.blocks = reverse_postorder(body(function)[:1])
        self.symbols = SymbolTable(name, report.symbols)
        self.indexing = Indexing(self.symbols, options.simplify)
        self.accesses: dict[Value, dict[Hashable, Access]] = {}
        self.brevity = Brevity(self.symbols)
        self.covered: set[Value] = set()
        """The values whose one map reaches all their elements, and so needs no others."""
        self.past_limit: set[Value] = set()
        """The values with too many maps, and all that feeds them."""
        self.everyone = Access((), ())
        """All work items, for a map that does not depend on which."""

    def run(self) -> None:
        self._start()
        if self.accesses and len(self.blocks) > 1:
            self._need_branch_conditions()
            self._cover_loops()
        # Backwards, each value is reached after all its users, so one visit is enough.
        steps = []
        for block in reversed(self.blocks):
            steps += [self._visit(op) for op in reversed(list(block))]
        self.report.steps += [step for of_op in reversed(steps) for step in of_op]
        for block in body(self.function):
            self._record(block)

    def _start(self) -> None:
        """Give each output its first map."""
        domains = set()
        for op in (op for block in self.blocks for op in block):
            if op.name in RETURNS or op.name == _STORE:
                for value in op.operands:
                    if op.name == _STORE or is_tensor(value.type) or is_scalar(value.type):
                        access = self._own_elements(op, value)
                        self._need(op, value, access)
                        domains.add(access.domain)
            elif op.regions and any(nested.name == _STORE for nested in op.walk()):
                raise op.error(f"has no rule for index maps, and holds an '{_STORE}'")
        if len(domains := domains - {()}) == 1:
            self.everyone = Access(domains.pop(), ())

    def _own_elements(self, op: Operation, value: Value) -> Access:
        """The element of an output that each work item computes."""
        sizes = self.symbols.sizes(op, value)
        if self.function.attribute(_WORKLOAD) is None:
            return Access(sizes, _ids(sizes))
        domain = tuple(map(constant, self._workload()))
        if is_scalar(value.type):
            return Access(domain, ())
        items, elements = (math.prod(size.high for size in each) for each in (domain, sizes))
        if items != elements and not any(size.terms for size in sizes):
            raise op.error(
                f"has a workload of {items} items for {value.type}, which differs in size"
            )
        return self.indexing.reshape(op, Access(domain, _ids(domain)[::-1]), domain[::-1], sizes)

    def _workload(self) -> list[int]:
        workload = self.function.read(_WORKLOAD, as_ints)
        if not 1 <= len(workload) <= 3 or min(workload) < 0:
            raise self.function.error(f"needs the sizes [x, y, z] as '{_WORKLOAD}'")
        return workload

    def _need_branch_conditions(self) -> None:
        for branch in (block.last for block in self.blocks if block.last):
            if branch.name in BRANCHES:
                for condition in branch.operands[: first_passed(branch)]:
                    self._need(branch, condition, self.everyone)
            elif branch.successors and any(is_tensor(each.type) for each in branch.operands):
                raise branch.error("has no rule for index maps")

    def _cover_loops(self) -> None:
        """A loop may move the elements of what it carries anywhere, so all of that is needed."""
        for branch, argument in carried_by_loops(self.blocks, self.accesses):
            if is_tensor(argument.type) or is_scalar(argument.type):
                self._cover(branch, argument)

    def _visit(self, op: Operation) -> list[Step]:
        if op.name in BRANCHES:
            for target, passed in edges(op):
                for argument, value in zip(target.arguments, passed, strict=True):
                    for access in list(self.accesses.get(argument, {}).values()):
                        self._need(op, value, access)
            return []
        # Memory is where maps end: who wrote it is not this analysis's concern.
        needed = [
            r for r in op.results if r in self.accesses and not isinstance(r.type, MemRefType)
        ]
        if not needed:
            if op.name not in RETURNS and op.name != _STORE and rule_for(op) is None:
                self._skip(op.place, f"'{op.name}' has no rule, and no output depends on it")
            return []
        if (rule := rule_for(op)) is None:
            raise op.error("has no rule for index maps")
        for value in captured(op):
            self._cover(op, value)
        if not self.past_limit.isdisjoint(needed):
            self.past_limit.update(op.operands)
        return [
            self._step(op, rule, result, access)
            for result in needed
            for access in self.accesses[result].values()
        ]

    def _step(self, op: Operation, rule: Rule, result: Value, access: Access) -> Step:
        reads = list(rule(self.indexing, op, access))
        if any(self.brevity.is_overgrown(each, access) for _, each in reads):
            reads = list(rule(self.indexing, op, self.brevity.abbreviated(access)))
        operands = [
            OperandRead(operand.id, self._need(op, operand, each, access).read)
            for operand, each in reads
        ]
        return Step(self.name, op.name, op.place, result.id, access.read, operands)

    def _need(
        self, op: Operation, value: Value, access: Access, origin: Access | None = None
    ) -> Access:
        """Note that `op` reads `value` in this way, and give the access in its final form."""
        if access is not origin:
            access = self._tidy(op, value, access)
        if value not in self.covered:
            known = self.accesses.setdefault(value, {})
            known[access.key] = access
            if len(known) > (1 if value in self.past_limit else self.options.max_maps):
                self.past_limit.add(value)
                self._cover(op, value)
        return access

    def _tidy(self, op: Operation, value: Value, access: Access) -> Access:
        access = self.brevity.with_short_condition(access)
        if self.options.simplify and ONE in access.domain:
            # An input of size 1 is 0, so a map that has 0 in its place may be the identity.
            shape, ids = ranked_shape(op, value), _ids(access.domain)
            if list(shape) == [size.high for size in access.domain] and all(
                part == own or (size, part) == (1, ZERO)
                for part, own, size in zip(access.index, ids, shape, strict=True)
            ):
                return access.at(ids)
        return access

    def _cover(self, op: Operation, value: Value) -> None:
        """Give a value the one map that reaches all its elements."""
        whole = self.everyone.at(
            self.symbols.every(f"each index of dimension {axis} of %{value.id}", size)
            for axis, size in enumerate(self.symbols.sizes(op, value))
        )
        self.accesses[value] = {whole.key: whole}
        self.covered.add(value)

    def _record(self, block: Block) -> None:
        definitions = [(self.function, argument) for argument in block.arguments]
        definitions += [(op, result) for op in block for result in op.results]
        for op, value in definitions:
            if value not in self.accesses:
                if is_tensor(value.type):
                    self._skip(op.place, f"no output needs an element of %{value.id}")
                continue
            accesses = list(self.accesses[value].values())
            reads = [access.read for access in accesses]
            maps = list(dict.fromkeys([read.map for read in reads]))
            offsets = self._offsets(op, value, accesses)
            self.report.values.append(ValueMaps(self.name, value.id, maps, reads, offsets))

    def _offsets(self, op: Operation, value: Value, accesses: list[Access]) -> list[str]:
        if not isinstance(value.type, MemRefType):
            return []
        offsets: dict[str, str] = {}
        for access in accesses:
            if (offset := self.indexing.linear_offset(op, value, access.index)) is None:
                self._skip(op.place, f"%{value.id} has no linear offset: its layout is not strided")
                return []
            offsets[access.read.map] = map_text(len(access.domain), [offset])
        return list(offsets.values())

    def _skip(self, place: str, reason: str) -> None:
        self.report.skipped.append(Skipped(location=place, reason=reason))


def _ids(domain: Domain) -> list[Expression]:
    return [dimension(position, size.high) for position, size in enumerate(domain)]
