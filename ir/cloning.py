"""Copies of a module, or of some of its ops. They share only the bytes of resources with it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from quantsat.ir.core import Block, Module, Operation, Region, Value


class Clone(NamedTuple):
    """A copy of a module, and the copy of each of its ops and values."""

    module: Module
    ops: dict[Operation, Operation]
    values: dict[Value, Value]


def clone(module: Module) -> Clone:
    copier = Cloner({})
    body = copier.block(module.body)
    return Clone(Module(body, dict(module.resources)), copier.ops, copier.values)


class Cloner:
    """Copies ops in order. Regions may have one block each, so that uses follow definitions."""

    def __init__(self, replacements: Mapping[Value, Value]) -> None:
        self.ops: dict[Operation, Operation] = {}
        self.values = dict(replacements)

    def block(self, block: Block) -> Block:
        return Block(self._define(block.arguments), map(self.op, block), block.label)

    def op(self, op: Operation) -> Operation:
        if op.successors:
            raise op.error("branches between blocks; only structured control flow can be quantized")
        self.ops[op] = Operation(
            op.name,
            [self.values[value] for value in op.operands],
            self._define(op.results),
            dict(op.attributes),
            properties=dict(op.properties),
            regions=[Region(map(self.block, region.blocks)) for region in op.regions],
            location=op.location,
        )
        return self.ops[op]

    def _define(self, values: Sequence[Value]) -> list[Value]:
        copies = [Value(value.type, value.id) for value in values]
        for value, copy in zip(values, copies, strict=True):
            self.values.setdefault(value, copy)
        return copies
