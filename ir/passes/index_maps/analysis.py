"""Carries maps backwards through one function, from its outputs to its inputs."""

import math

from quantsat.ir.affine import Expression, constant, dimension, map_text
from quantsat.ir.attributes import as_ints
from quantsat.ir.core import CALLS, FEW_OPERANDS, RETURNS, Block, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, edges, first_passed, reverse_postorder
from quantsat.ir.dialects.functions import body, signature, unknown_exit
from quantsat.ir.dialects.shapes import is_unranked, shape_of
from quantsat.ir.errors import InputError
from quantsat.ir.passes.contract import Skipped
from quantsat.ir.passes.index_maps.access import Access, Domain
from quantsat.ir.passes.index_maps.brevity import Brevity
from quantsat.ir.passes.index_maps.calls import MAX_RESULTS, Summaries, Summary, summarize
from quantsat.ir.passes.index_maps.escapes import escaping
from quantsat.ir.passes.index_maps.flow import carried_by_loops
from quantsat.ir.passes.index_maps.indexing import ONE, ZERO, Indexing
from quantsat.ir.passes.index_maps.kinds import is_data, is_memory, is_scalar, is_tensor
from quantsat.ir.passes.index_maps.needs import Need, Needs
from quantsat.ir.passes.index_maps.report import (
    IndexMapsOptions,
    IndexMapsReport,
    OperandRead,
    Step,
    ValueMaps,
)
from quantsat.ir.passes.index_maps.rules import Rule, any_element, rule_for
from quantsat.ir.passes.index_maps.symbols import SymbolTable

_WORKLOAD = "iree.executable.workload"
_STORE = "iree.store_output"


class Analysis:
    def __init__(
        self,
        function: Operation,
        symbols: SymbolTable,
        summaries: Summaries,
        options: IndexMapsOptions,
        report: IndexMapsReport,
    ) -> None:
        self.function, self.symbols, self.summaries = function, symbols, summaries
        self.options, self.report = options, report
        self.has_workload = function.attribute(_WORKLOAD) is not None
        self.blocks = reverse_postorder(body(function)[:1])
        self.indexing = Indexing(symbols, options.simplify)
        self.brevity = Brevity(symbols)
        self.needs = Needs(symbols, options.max_maps)

    def run(self, is_called: bool) -> Summary | None:
        """Fill in the report. Gives a summary if one is wanted and the function can have one."""
        count = len(signature(self.function).results)
        wants_summary = is_called and count <= MAX_RESULTS and not self.has_workload
        outputs = self._start(count if wants_summary else 0)
        if outputs and len(self.blocks) > 1:
            self._follow_control(outputs)
        # Backwards, each value is reached after all its users, so one visit is enough.
        steps = []
        for block in reversed(self.blocks):
            steps += [self._visit(op) for op in reversed(list(block))]
        self.report.steps += [step for of_op in reversed(steps) for step in of_op]
        for block in body(self.function):
            self._record(block)
        if wants_summary and not unknown_exit(self.function):
            return summarize(self.function, self.needs, self.options.max_maps)
        return None

    def _start(self, told_apart: int) -> int:
        """Give each output its first map, and return the set of all outputs.

        The first `told_apart` results have a bit each, and all other outputs share the next.
        """
        seeds: list[tuple[Value, Access, int]] = []
        others = 1 << told_apart
        for op in (op for block in self.blocks for op in block):
            if op.name in RETURNS:
                seeds += [
                    (value, self._own_elements(op, value), 1 << min(position, told_apart))
                    for position, value in enumerate(op.operands)
                    if is_data(value)
                ]
            elif op.name == _STORE:
                seeds += [(value, self._own_elements(op, value), others) for value in op.operands]
            elif not op.successors:
                for value in escaping(op, self.summaries):
                    seeds.append((value, self._escaping_elements(value), others))
        if len(domains := {access.domain for _, access, _ in seeds}) == 1:
            self.needs.everyone = Access(domains.pop(), ())
        outputs = 0
        for value, access, output in seeds:
            self.needs.add(value, self._tidy(value, access), output)
            outputs |= output
        return outputs

    def _own_elements(self, op: Operation, value: Value) -> Access:
        """The element of an output that each work item computes."""
        sizes = self.symbols.sizes(value)
        if not self.has_workload:
            return Access(sizes, _ids(sizes))
        domain = self._workload()
        if is_scalar(value) or is_unranked(value.type):
            return Access(domain, ())
        items, elements = (math.prod(size.high for size in each) for each in (domain, sizes))
        if items != elements and not any(size.terms for size in sizes):
            raise op.error(
                f"has a workload of {items} items for {value.type}, which differs in size"
            )
        return self.indexing.reshape(op, Access(domain, _ids(domain)[::-1]), domain[::-1], sizes)

    def _escaping_elements(self, value: Value) -> Access:
        """A workload does not say how such an output is shared out, so all of it is needed."""
        if not self.has_workload:
            return self._own_elements(self.function, value)
        ((_, whole),) = self.indexing.whole([value], Access(self._workload(), ()))
        return whole

    def _workload(self) -> Domain:
        workload = self.function.read(_WORKLOAD, as_ints)
        if not 1 <= len(workload) <= 3 or min(workload) < 0:
            raise self.function.error(f"needs the sizes [x, y, z] as '{_WORKLOAD}'")
        return tuple(map(constant, workload))

    def _follow_control(self, outputs: int) -> None:
        """All outputs need what decides a branch, and all of what a loop may move about."""
        for branch in (block.last for block in self.blocks if block.last):
            if branch.successors:
                end = first_passed(branch) if branch.name in BRANCHES else None
                for value in [*branch.operands[:end], *self.indexing.captured(branch)]:
                    self.needs.cover(value, outputs)
        for argument in carried_by_loops(self.blocks, self.needs.by_value):
            if not is_memory(argument):
                self.needs.cover(argument, outputs)

    def _visit(self, op: Operation) -> list[Step]:
        needs = self.needs
        if op.name in BRANCHES:
            for target, passed in edges(op):
                for argument, value in zip(target.arguments, passed, strict=True):
                    for access, outputs in list(needs.of(argument)):
                        needs.add(value, self._tidy(value, access), outputs)
            return []
        # Memory is where maps end. What was written to it counted as an output.
        needed = {
            position: result
            for position, result in enumerate(op.results)
            if result in needs.by_value and not is_memory(result)
        }
        if not needed:
            if op.results and all(map(is_data, op.results)) and self._rule(op) is None:
                self._skip(op.place, f"'{op.name}' has no rule, and no output depends on it")
            return []
        if not needs.past_limit.isdisjoint(needed.values()):
            needs.past_limit.update(op.operands)
        try:
            if rule := self._rule(op):
                return self._steps(op, rule, needed)
            obstacle = f"'{op.name}' has no exact rule"
        except InputError as error:
            obstacle = error.message
        self._skip(op.place, f"{obstacle}, so it may read any element of its operands")
        sources = [*op.operands, *self.indexing.captured(op)]
        if min(len(needed), len(sources)) <= FEW_OPERANDS:
            return self._steps(op, any_element, needed)
        outputs = needs.outputs_of(needed.values())
        for source in sources:  # Listing each of them for each result would be quadratic.
            needs.cover(source, outputs)
        return []

    def _rule(self, op: Operation) -> Rule | None:
        if op.name not in CALLS:
            return rule_for(op)
        # A summary does not say what went into a handle.
        summary = self.summaries[op]
        return summary.apply if summary and all(map(is_data, op.results)) else None

    def _steps(self, op: Operation, rule: Rule, results: dict[int, Value]) -> list[Step]:
        return [
            self._step(op, rule, position, need)
            for position, result in results.items()
            for need in self.needs.of(result)
        ]

    def _step(self, op: Operation, rule: Rule, position: int, need: Need) -> Step:
        access, outputs = need
        reads = list(rule(self.indexing, op, position, access))
        if any(self.brevity.is_overgrown(each, access) for _, each in reads):
            reads = list(rule(self.indexing, op, position, self.brevity.abbreviated(access)))
        operands = []
        for operand, each in reads:
            if each is not access:
                each = self._tidy(operand, each)
            self.needs.add(operand, each, outputs)
            operands.append(OperandRead(operand.id, each.read))
        result = op.results[position].id
        return Step(self.symbols.function, op.name, op.place, result, access.read, operands)

    def _tidy(self, value: Value, access: Access) -> Access:
        access = self.brevity.with_short_condition(access)
        if self.options.simplify and ONE in access.domain:
            # An input of size 1 is 0, so a map that has 0 in its place may be the identity.
            shape, ids = shape_of(value.type) or (), _ids(access.domain)
            if list(shape) == [size.high for size in access.domain] and all(
                part == own or (size, part) == (1, ZERO)
                for part, own, size in zip(access.index, ids, shape, strict=True)
            ):
                return access.at(ids)
        return access

    def _record(self, block: Block) -> None:
        definitions = [(self.function, argument) for argument in block.arguments]
        definitions += [(op, result) for op in block for result in op.results]
        for op, value in definitions:
            if not (accesses := [access for access, _ in self.needs.of(value)]):
                if is_tensor(value):
                    self._skip(op.place, f"no output needs an element of %{value.id}")
                continue
            reads = [access.read for access in accesses]
            maps = list(dict.fromkeys([read.map for read in reads]))
            offsets = self._offsets(op, value, accesses) if is_memory(value) else []
            entry = ValueMaps(self.symbols.function, value.id, maps, reads, offsets)
            self.report.values.append(entry)

    def _offsets(self, op: Operation, memref: Value, accesses: list[Access]) -> list[str]:
        offsets: dict[str, str] = {}
        for access in accesses:
            if (offset := self.indexing.linear_offset(op, memref, access.index)) is None:
                reason = f"%{memref.id} has no linear offset: its layout is not strided"
                self._skip(op.place, reason)
                return []
            offsets[access.read.map] = map_text(len(access.domain), [offset])
        return list(offsets.values())

    def _skip(self, place: str, reason: str) -> None:
        self.report.skipped.append(Skipped(location=place, reason=reason))


def _ids(domain: Domain) -> list[Expression]:
    return [dimension(position, size.high) for position, size in enumerate(domain)]
