"""Checks on the body of one function, which has all of `ARGUMENTS` and returns nothing.

A body is in the tests' shorthand, and may have a number as an operand, for an index constant.
"""

import re
from textwrap import dedent, indent

from quantsat.ir.core import Operation
from quantsat.ir.formats import mlir
from quantsat.ir.passes.hal import PASS
from tests.ir.shorthand import apply, build

ARGUMENTS = (
    "%device: !hal.device, %allocator: !hal.allocator, %commands: !hal.command_buffer, "
    "%kernel: !hal.executable, %a: !hal.buffer, %b: !hal.buffer, %view: !hal.buffer_view, "
    "%fence: !hal.fence, %tensor: tensor<?xi8>, %i: index, %j: index, %word: i32, %flag: i1, "
    "%other: !hal.device, %host: !util.buffer"
)
_OPERANDS = re.compile(r"^[^{:\n]*", re.MULTILINE)
_NUMBER = re.compile(r"(?<= )-?\d+\b")


def function(body):
    """The verified module."""
    numbers = dict.fromkeys(_NUMBER.findall(" ".join(_OPERANDS.findall(body))))
    lines = [f"%n{n} = arith.constant {{value = {n} : index}} : index" for n in numbers]
    lines.append(dedent(_OPERANDS.sub(lambda head: _NUMBER.sub(r"%n\g<0>", head[0]), body)))
    return build(f"func @f({ARGUMENTS})\n" + indent("\n".join([*lines, "func.return"]), "  "))


def canonicalize(module, **options):
    return apply(PASS, module, **options)


def names_of(patterns):
    return {each.__name__ for group in patterns.by_op_name().values() for each in group}


def becomes(before, after, **options):
    module = function(before)
    report = canonicalize(module, **options)
    assert report.changed
    assert _outline(module) == _outline(function(after)), mlir.write(module)
    return report


def stays(body, reason=None, **options):
    report = canonicalize(function(body), **options)
    assert not report.changed
    assert [reason in each.reason for each in report.skipped] == ([True] if reason else [])


def _outline(module):
    """The module without its names, and with each index constant written where it is used."""
    names = {}

    def is_number(op):
        return isinstance(op, Operation) and op.name == "arith.constant" and _is_index(op)

    def name(value):
        if is_number(getattr(value, "owner", None)):
            return value.owner.attribute("value")
        return names.setdefault(value, f"v{len(names)}")

    def lines(block, margin):
        yield f"{margin}{name(block)}({[name(argument) for argument in block.arguments]})"
        for op in block:
            if not is_number(op):
                results = [(name(result), result.type) for result in op.results]
                used = [name(each) for each in (*op.operands, *op.successors)]
                yield f"{margin}{results} {op.name} {used} {op.attributes | op.properties}"
            for region in op.regions:
                for nested in region.blocks:
                    yield from lines(nested, margin + "  ")

    return list(lines(module.body, ""))


def _is_index(op):
    return str(op.result.type) == "index"
