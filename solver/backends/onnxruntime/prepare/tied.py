"""Output layers that share their weights with an embedding table."""

import numpy as np

from quantsat.ir.attributes import as_ints, int_attribute
from quantsat.ir.core import Module, Operation
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.interfaces import constant_shape, is_lookup
from quantsat.ir.interfaces.onnx import MATMUL
from quantsat.solver.read.aliases import add_aliases


def untie_products(module: Module) -> None:
    """Make each product with a transposed weight a Gemm, which reads the weight as it is stored."""
    for op in [op for op in module.walk() if _is_transposed_table(op)]:
        _store_as_table(op, module)
    products = [op for op in module.walk() if _reads_transposed_weight(op)]
    for op in products:
        _make_gemm(op, module)
    if products:
        onnx.infer_types(module)


def _reads_transposed_weight(op: Operation) -> bool:
    return op.name == MATMUL and _transposes_weight(op.operands[1].producer)


def _transposes_weight(op: Operation | None) -> bool:
    return (
        op is not None
        and op.name == "onnx.Transpose"
        and len(constant_shape(op.operands[0]) or ()) == 2
        and op.read("perm", as_ints, [1, 0]) == [1, 0]
    )


def _is_transposed_table(op: Operation) -> bool:
    return _transposes_weight(op) and bool(op.result.users) and all(map(is_lookup, op.result.users))


def _store_as_table(transpose: Operation, module: Module) -> None:
    """An exporter may store the output layer's matrix, and transpose that for the lookups."""
    matrix, array = transpose.operands[0], onnx.known_value(transpose.operands[0], module)
    assert matrix.producer is not None and array is not None
    table = matrix.producer.insert_before(onnx.constant(module, array.T, matrix.id)).result
    transpose.result.replace_uses(table)
    transpose.erase()
    nodes = NodeBuilder(module)
    for user, position in matrix.uses():
        user.set_operand(position, nodes.before(user).add("Transpose", table))
    matrix.producer.erase()


def _make_gemm(op: Operation, module: Module) -> None:
    """Gemm takes only matrices, so the input is flattened and the result gets its shape back."""
    input, transpose = op.operands[0], op.operands[1].producer
    assert transpose is not None
    weight, nodes = transpose.operands[0], NodeBuilder(module).before(op)
    channels = (constant_shape(weight) or ())[:1]
    rows = nodes.add("Flatten", input, axis=int_attribute(-1))
    product = nodes.add("Gemm", rows, weight, transB=int_attribute(1))
    leading = nodes.add("Slice", nodes.add("Shape", input), np.array([0]), np.array([-1]))
    new_shape = nodes.add("Concat", leading, np.array(channels), axis=int_attribute(0))
    op.result.replace_uses(nodes.add("Reshape", product, new_shape))
    assert product.producer is not None
    product.producer.location = op.place
    add_aliases(product.producer, op.name, op.result.id)
    op.erase()
    if not transpose.result.users:
        transpose.erase()
