"""Carries maps backwards through one function, from its outputs to its inputs."""

import math
from collections.abc import Hashable, Iterator

from quantsat.ir.affine import Expression, constant, dimension, map_text
from quantsat.ir.attributes import as_ints
from quantsat.ir.core import RETURNS, Block, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, edges, first_passed, reverse_postorder
from quantsat.ir.dialects.functions import body
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.passes.contract import Skipped
from quantsat.ir.passes.index_maps.access import Access, Domain
from quantsat.ir.passes.index_maps.indexing import LARGEST_NUMBER, ONE, ZERO, Indexing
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

MAX_MAP_LENGTH = 20_000
MAX_SHORT_LENGTH = 1_000
"""For a condition, and for a map once it has been abbreviated, so that reports stay small."""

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
        self.abbreviations: set[int] = set()
        self.covered: set[Value] = set()
        self.past_limit: set[Value] = set()  # Those with too many maps, and all that feeds them.
        self.everyone = Access((), ())  # All work items, for a map that does not depend on which.

    def run(self) -> None:
        self._start()
        if self.accesses and len(self.blocks) > 1:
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
        return Access(domain, self.indexing.reshape(op, _ids(domain)[::-1], domain[::-1], sizes))

    def _workload(self) -> list[int]:
        workload = self.function.read(_WORKLOAD, as_ints)
        if not 1 <= len(workload) <= 3 or min(workload) < 0:
            raise self.function.error(f"needs the sizes [x, y, z] as '{_WORKLOAD}'")
        return workload

    def _cover_loops(self) -> None:
        """A loop may move the elements of what it carries anywhere, so all of that is needed."""
        position = {block: index for index, block in enumerate(self.blocks)}
        sources: dict[Value, list[Value]] = {}
        carried = []
        for block in self.blocks:
            branch = block.last
            assert branch is not None
            if branch.name in BRANCHES:
                for condition in branch.operands[: first_passed(branch)]:
                    self._need(branch, condition, self.everyone)
                for target, passed in edges(branch):
                    for argument, value in zip(target.arguments, passed, strict=True):
                        sources.setdefault(argument, []).append(value)
                        if position[target] <= position[block]:
                            carried.append((branch, argument))
            elif branch.successors and any(is_tensor(each.type) for each in branch.operands):
                raise branch.error("has no rule for index maps")
        live, stack = set(self.accesses), list(self.accesses)
        while stack:
            value = stack.pop()
            op = value.producer
            found = [*op.operands, *_captured(op)] if op else sources.get(value, [])
            stack += set(found) - live
            live.update(found)
        for branch, argument in carried:
            if argument in live and (is_tensor(argument.type) or is_scalar(argument.type)):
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
        for value in _captured(op):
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
        if any(each is not access and self._is_overgrown(each) for _, each in reads):
            short = self.symbols.abbreviate_index(access)
            self.abbreviations.update(*[part.symbols for part in {*short.index} - {*access.index}])
            reads = list(rule(self.indexing, op, short))
        operands = [
            OperandRead(value=operand.id, read=self._need(op, operand, each, access).read)
            for operand, each in reads
        ]
        return Step(
            function=self.name,
            op=op.name,
            location=op.place,
            result=result.id,
            read=access.read,
            operands=operands,
        )

    def _is_overgrown(self, access: Access) -> bool:
        intact = all(self.abbreviations.isdisjoint(part.symbols) for part in access.index)
        return len(access.read.map) > (MAX_MAP_LENGTH if intact else MAX_SHORT_LENGTH) or any(
            abs(number) > LARGEST_NUMBER
            for part in access.index
            for number in (part.offset, *[factor for _, factor in part.terms[:1]])
        )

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
        if len(access.read.condition) > MAX_SHORT_LENGTH:
            access = self.symbols.abbreviate_condition(access)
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
            accesses = self.accesses[value].values()
            maps = {access.read.map: access for access in accesses}
            self.report.values.append(
                ValueMaps(
                    function=self.name,
                    value=value.id,
                    maps=list(maps),
                    reads=[access.read for access in accesses],
                    offsets=self._offsets(op, value, list(accesses)),
                )
            )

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


def _captured(op: Operation) -> Iterator[Value]:
    """The values from outside that the op's regions use."""
    for nested in op.walk() if op.regions else ():
        for operand in nested.operands if nested is not op else ():
            block = operand.owner if isinstance(operand.owner, Block) else operand.owner.block
            if block and op.block and block.region is op.block.region:
                yield operand
