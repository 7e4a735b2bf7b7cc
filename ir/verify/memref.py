"""Rules for reading and writing memrefs and tensors."""

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.types import element_type
from quantsat.ir.verify.rules import (
    ANY,
    INDEX,
    MEMREF,
    TENSOR,
    Rule,
    expect_types,
    has_dynamic_sizes,
    op_rule,
    same_shape,
)


def _access(op: Operation, element: Value, container: Value, indices: list[Value]) -> None:
    if len(indices) != len(ranked_shape(op, container)):
        raise op.error(f"cannot index {container.type} with {len(indices)} indices")
    expect_types(op, "an element", [element], [element_type(container.type)])


def _load(op: Operation) -> None:
    _access(op, op.result, op.operands[0], op.operands[1:])


def _store(op: Operation) -> None:
    _access(op, op.operands[0], op.operands[1], op.operands[2:])


def _same_element(op: Operation) -> None:
    if element_type(op.operands[0].type) != element_type(op.result.type):
        raise op.error(f"cannot turn {op.operands[0].type} into {op.result.type}")


RULES: dict[str, Rule] = {
    "memref.alloc": op_rule([], [MEMREF], has_dynamic_sizes, more_operands=INDEX),
    "memref.alloca": op_rule([], [MEMREF], has_dynamic_sizes, more_operands=INDEX),
    "memref.dealloc": op_rule([MEMREF], []),
    "memref.copy": op_rule([MEMREF, MEMREF], []),
    "memref.load": op_rule([MEMREF], [ANY], _load, more_operands=INDEX),
    "memref.store": op_rule([ANY, MEMREF], [], _store, more_operands=INDEX),
    "tensor.extract": op_rule([TENSOR], [ANY], _load, more_operands=INDEX),
    "bufferization.to_tensor": op_rule([MEMREF], [TENSOR], same_shape, _same_element),
    "bufferization.to_buffer": op_rule([TENSOR], [MEMREF], same_shape, _same_element),
    "iree.load_input": op_rule([MEMREF], [ANY], same_shape),
    "iree.store_output": op_rule([ANY, MEMREF], []),
}
