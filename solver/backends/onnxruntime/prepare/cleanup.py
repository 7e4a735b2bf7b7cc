"""Removing what a model does not need."""

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Module, Operation
from quantsat.ir.formats.onnx import data_type, known_value, main_block, operand
from quantsat.ir.formats.onnx.model import CONSTANT, YIELD, domain_and_type
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.types import TensorType


def bypass_copies(module: Module) -> None:
    for op in list(main_block(module).walk()):
        if op.name == "onnx.CastLike":
            _cast_to_known_type(op)
        elif op.name == "onnx.Identity" or _is_idle_dropout(op, module):
            source, copy = op.operands[0], op.results[0]
            # The copy's type is the source's, plus whatever the model declares for it.
            if source.producer and source.producer.name != CONSTANT and copy.type != UNKNOWN:
                source.type = copy.type
            copy.replace_uses(source)
            op.erase()


def _cast_to_known_type(op: Operation) -> None:
    """CastLike makes a weight seem to depend on an activation."""
    if isinstance(like := op.operands[1].type, TensorType):
        op.name = "onnx.Cast"
        op.attributes["to"] = int_attribute(data_type(like.element))
        op.set_operands(op.operands[:1])


def _is_idle_dropout(op: Operation, module: Module) -> bool:
    if op.name != "onnx.Dropout" or any(mask.users for mask in op.results[1:]):
        return False
    if (training := operand(op, 2)) is None:
        return True
    return (flag := known_value(training, module)) is not None and not flag.any()


def remove_dead_ops(module: Module) -> None:
    """A custom op stays even if nothing reads it, since it may have effects."""
    block = main_block(module)
    for op in reversed(list(block.walk())):
        if op is block.last or op.name == YIELD or any(value.users for value in op.results):
            continue
        if not any(domain_and_type(nested)[0] for nested in op.walk()):
            op.erase()
