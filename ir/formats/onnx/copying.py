"""A part of a model as a model of its own."""

from collections.abc import Iterable, Mapping, Sequence

from quantsat.ir.cloning import Cloner
from quantsat.ir.core import Block, Module, Operation, Value
from quantsat.ir.formats.onnx import model
from quantsat.ir.types import Type


def extract(
    module: Module, ops: Iterable[Operation], inputs: Mapping[Value, Type], outputs: Sequence[Value]
) -> Module:
    """A model of just these ops of the main graph, which come in order.

    Every other value that they read must be among the inputs. Any constant may be one too.
    """
    arguments = {value: Value(type) for value, type in inputs.items()}
    copier = Cloner(arguments)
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
