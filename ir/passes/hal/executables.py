"""Patterns for an executable's constant blocks, which the host runs in order before it loads it."""

from quantsat.ir.attributes import list_attribute
from quantsat.ir.core import Block, Operation, Value
from quantsat.ir.dialects.functions import body, signature
from quantsat.ir.dialects.hal_executables import CONSTANT_BLOCK, constant_blocks, exits, keys
from quantsat.ir.passes.hal.rewriter import HalRewriter
from quantsat.ir.rewrite import Patterns
from quantsat.ir.types import FunctionType

PATTERNS = Patterns[HalRewriter]()


@PATTERNS.rewrites("hal.executable.variant")
def merge_constant_blocks(op: Operation, rewriter: HalRewriter) -> bool:
    """The first block goes on with the code of each other one, and returns all their values."""
    if len(blocks := constant_blocks(op)) < 2 or not _are_plain(blocks, op, rewriter):
        return False
    first, *others = blocks
    entry, region, exit = body(first)[0], first.regions[0], _sole_exit(first, rewriter)
    names, values = keys(first), list(exit.operands)
    for other in others:
        last = _sole_exit(other, rewriter)
        (start, *rest), other.regions[0].blocks = body(other), []
        for device in start.arguments:
            if not entry.arguments:
                entry.arguments.append(Value(device.type, device.id, device.location))
                entry.arguments[0].owner = entry
            rewriter.replace_value(device, entry.arguments[0])
        for nested in start:
            rewriter.insert(nested.detach(), exit)
        for block in rest:
            block.region = region
            region.blocks.append(block)
        names += keys(other)
        values += last.operands
        rewriter.erase(exit)
        rewriter.erase(other)
        exit = last
    rewriter.reset_operands(exit, values)
    return _restate(first, names, rewriter)


@PATTERNS.rewrites(CONSTANT_BLOCK)
def drop_unused_device(op: Operation, rewriter: HalRewriter) -> bool:
    entry = body(op)[0]
    if not entry.arguments or entry.arguments[0].users or not _are_plain([op], op, rewriter):
        return False
    entry.arguments = []
    return _restate(op, keys(op), rewriter)


@PATTERNS.rewrites(CONSTANT_BLOCK)
def drop_repeated_keys(op: Operation, rewriter: HalRewriter) -> bool:
    """A key names one constant, and its first value counts."""
    firsts: dict[str, int] = {}
    for position, key in enumerate(names := keys(op)):
        firsts.setdefault(key, position)
    if len(firsts) == len(names) or not _are_plain([op], op, rewriter):
        return False
    for exit in exits(op):
        rewriter.reset_operands(exit, [exit.operands[position] for position in firsts.values()])
    return _restate(op, list(firsts), rewriter)


def _are_plain(blocks: list[Operation], op: Operation, rewriter: HalRewriter) -> bool:
    if not all(map(exits, blocks)):
        return rewriter.decline(op, "a constant block never returns")
    if any(each.attribute("arg_attrs") or each.attribute("res_attrs") for each in blocks):
        return rewriter.decline(op, "a constant block's arguments or results have attributes")
    return True


def _sole_exit(op: Operation, rewriter: HalRewriter) -> Operation:
    """The block's one `hal.return`. If it has several, they branch to a new one."""
    if len(found := exits(op)) == 1:
        return found[0]
    results = [Value(type) for type in signature(op).results]
    exit = Operation("hal.return", results, location=found[0].location)
    rewriter.branch_instead(found, block := Block(results, [exit]))
    block.region = op.regions[0]
    block.region.blocks.append(block)
    return exit


def _restate(op: Operation, names: list[str], rewriter: HalRewriter) -> bool:
    """Bring the op's keys and type in line with its body."""
    ends = body(op)[0].arguments, exits(op)[0].operands
    type = FunctionType(*(tuple([value.type for value in values]) for values in ends))
    op.set_attribute("function_type", type.text)
    op.set_attribute("keys", list_attribute(names))
    return rewriter.changed(op)
