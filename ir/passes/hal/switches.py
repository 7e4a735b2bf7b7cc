"""Patterns for `hal.device.switch`, in which the first case whose condition matches runs."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from quantsat.ir.attributes import list_attribute
from quantsat.ir.core import FUNCTIONS, Block, Operation, Region, Value
from quantsat.ir.dialects.functions import terminators
from quantsat.ir.dialects.hal_conditions import ALWAYS, AnyOf, Condition, parse_conditions
from quantsat.ir.passes.hal.conditions import alternatives, decided, may_overlap, simplified, size
from quantsat.ir.passes.hal.rewriter import HalRewriter
from quantsat.ir.rewrite import Patterns

PATTERNS = Patterns[HalRewriter]()

SWITCH = "hal.device.switch"
MAX_COMPARED_TESTS = 500
"""In a switch with more tests than this, any two are taken to overlap: there are too many pairs."""

_HOLDERS_OF_BRANCHES = FUNCTIONS | {SWITCH, "util.initializer"}
_parse_conditions = lru_cache(maxsize=256)(parse_conditions)


class Case(NamedTuple):
    condition: Condition
    body: Region


@PATTERNS.rewrites(SWITCH)
def decide_device_id(op: Operation, rewriter: HalRewriter) -> bool:
    if (device_id := rewriter.device_id) is None:
        return False
    cases = [Case(decided(condition, device_id), body) for condition, body in _cases(op)]
    return _update(op, cases, rewriter)


@PATTERNS.rewrites(SWITCH)
def simplify_conditions(op: Operation, rewriter: HalRewriter) -> bool:
    cases = [Case(simplified(condition), body) for condition, body in _cases(op)]
    return _update(op, cases, rewriter)


@PATTERNS.rewrites(SWITCH)
def drop_unreachable_cases(op: Operation, rewriter: HalRewriter) -> bool:
    """A case never runs if earlier cases take every device that it could."""
    kept: list[Case] = []
    taken: set[Hashable] = set()
    for case in _cases(op):
        ways = alternatives(case.condition)
        if ALWAYS not in taken and not ways <= taken:
            kept.append(case)
            taken |= ways
    if op.results and not kept:
        rewriter.decline(op, "no case can match, so this switch aborts")
    return _update(op, kept, rewriter)


@PATTERNS.rewrites(SWITCH)
def inline_certain_case(op: Operation, rewriter: HalRewriter) -> bool:
    if not op.regions or _cases(op)[0].condition != ALWAYS:
        return False
    entry, *others = op.regions[0].blocks
    if not others:
        *body, exit = entry
        for nested in body:
            op.insert_before(nested.detach())
        return rewriter.replace(op, exit.operands)
    if op.parent is None or op.parent.name not in _HOLDERS_OF_BRANCHES:
        return rewriter.decline(op, "its body has branches, which the op around it may not allow")
    # Splitting a block moves all that follows the switch, so the last switch goes first.
    return not rewriter.postpone(op) and _inline_blocks(op, rewriter)


@PATTERNS.rewrites(SWITCH)
def drop_empty_cases(op: Operation, rewriter: HalRewriter) -> bool:
    """Matching no case does nothing too, but a later case must not get the device instead."""
    if op.results:
        return False
    cases, later = _cases(op), list[Case]()
    comparable = _is_comparable(cases)
    for case in reversed(cases):
        first = case.body.blocks[0].first
        if not first or first.name != "hal.return":
            later.append(case)
        elif later and not (comparable and _is_apart(case, later)):
            rewriter.decline(op, "an empty case keeps its devices from a later case")
            later.append(case)
    return _update(op, later[::-1], rewriter)


@PATTERNS.rewrites(SWITCH)
def merge_equal_cases(op: Operation, rewriter: HalRewriter) -> bool:
    """A case joins an earlier one with its body, unless one between could take its devices."""
    cases = _cases(op)
    if len(cases) < 2:
        return False
    comparable = _is_comparable(cases)
    groups: list[list[Case]] = []
    latest: dict[Hashable, int] = {}
    for case in cases:
        index = latest.get(body := _fingerprint(case.body, {}))
        if index is not None and (
            index == len(groups) - 1
            or (comparable and all(_is_apart(case, group) for group in groups[index + 1 :]))
        ):
            groups[index].append(case)
            continue
        if index is not None:
            rewriter.decline(op, "a case between two equal ones could take the device first")
        latest[body] = len(groups)
        groups.append([case])
    merged = [
        Case(simplified(AnyOf(tuple(case.condition for case in group))), group[0].body)
        for group in groups
    ]
    return _update(op, merged, rewriter)


def _cases(op: Operation) -> list[Case]:
    return list(map(Case, op.read("conditions", _parse_conditions), op.regions))


def _update(op: Operation, cases: list[Case], rewriter: HalRewriter) -> bool:
    """Give the switch these cases, if it does not have them already."""
    if cases == _cases(op):
        return False
    kept = {case.body for case in cases}
    for region in op.regions:
        if region not in kept:
            rewriter.discard(region)
    op.regions = [case.body for case in cases]
    op.set_attribute("conditions", list_attribute(str(case.condition) for case in cases))
    rewriter.note_unused(op)
    return rewriter.changed(op)


def _is_comparable(cases: Sequence[Case]) -> bool:
    return sum(size(case.condition) for case in cases) <= MAX_COMPARED_TESTS


def _is_apart(case: Case, others: Sequence[Case]) -> bool:
    return not any(may_overlap(case.condition, other.condition) for other in others)


def _fingerprint(region: Region, numbers: dict[object, int]) -> Hashable:
    """Equal for regions that differ only in their own names and locations."""
    for block in region.blocks:
        for local in block, *block.arguments, *(result for op in block for result in op.results):
            numbers[local] = len(numbers)
    return tuple(
        (
            tuple(argument.type for argument in block.arguments),
            *(
                (
                    op.name,
                    tuple(numbers.get(used, used) for used in (*op.operands, *op.successors)),
                    tuple(result.type for result in op.results),
                    frozenset((op.attributes | op.properties).items()),
                    tuple(_fingerprint(nested, numbers) for nested in op.regions),
                )
                for op in block
            ),
        )
        for block in region.blocks
    )


def _inline_blocks(op: Operation, rewriter: HalRewriter) -> bool:
    """Split the block at the switch, and let the body's exits branch to the second half."""
    assert op.block is not None and op.block.region is not None
    head, outer, body = op.block, op.block.region, op.regions[0]
    rest = Block(Value(result.type, result.id) for result in op.results)
    while op.next:
        rest.append(op.next.detach())
    rewriter.branch_instead(terminators(op, ["hal.return"]), rest)
    entry, *others = body.blocks
    for nested in entry:
        op.insert_before(nested.detach())
    body.blocks = []
    position = outer.blocks.index(head) + 1
    outer.blocks[position:position] = [*others, rest]
    for block in *others, rest:
        block.region = outer
    return rewriter.replace(op, rest.arguments)
