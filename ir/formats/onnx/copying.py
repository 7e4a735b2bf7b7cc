"""Copies of a model, whole or in part. They share only the bytes of resources with it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.formats.onnx import model
from quantsat.ir.types import Type


class Clone(NamedTuple):
    """A copy of a module, and the copy of each of its ops and values."""

    module: Module
    ops: dict[Operation, Operation]
    values: dict[Value, Value]


def clone(module: Module) -> Clone:
    copier = _Copier({})
    body = copier.block(module.body)
    return Clone(Module(body, dict(module.resources)), copier.ops, copier.values)


def extract(
    module: Module, ops: Iterable[Operation], inputs: Mapping[Value, Type], outputs: Sequence[Value]
) -> Module:
    """A model of just these ops of the main graph, which come in order.

    Every other value that they read must be among the inputs. Any constant may be one too.
    """
    arguments = {value: Value(type) for value, type in inputs.items()}
    copier = _Copier(arguments)
    block = Block(arguments.values(), map(copier.op, ops))
    block.append(Operation("func.return", [copier.values[value] for value in outputs]))
    attributes = {
        model.OPSETS: model.opsets_attribute(model.opsets(module)),
        model.INPUT_NAMES: model.strings(f"input {index}" for index in range(len(inputs))),
        model.OUTPUT_NAMES: model.strings(f"output {index}" for index in range(len(outputs))),
    }
    for name in model.FUNCTIONS, model.PREFIX + "ir_version":
        if text := model.main_function(module).attribute(name):
            attributes[name] = text
    return model.new_module(block, attributes, dict(module.resources))


class _Copier:
    def __init__(self, replacements: Mapping[Value, Value]) -> None:
        self.ops: dict[Operation, Operation] = {}
        self.values = dict(replacements)

    def block(self, block: Block) -> Block:
        return Block(self._define(block.arguments), map(self.op, block), block.label)

    def op(self, op: Operation) -> Operation:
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
