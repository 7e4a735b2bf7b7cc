"""Folding the constant expressions that stand between a stored weight and its user."""

import math
from collections.abc import Iterable

import networkx as nx

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import constant, infer_types, known_value, main_block
from quantsat.ir.formats.onnx.evaluation import evaluate
from quantsat.ir.formats.onnx.model import CONSTANT, NO_VALUE
from quantsat.ir.tensors import Array, type_of
from quantsat.ir.types import IntegerType, TensorType, bit_width, element_type

_DEQUANTIZE = "onnx.DequantizeLinear"
_FOLDED = frozenset(
    f"onnx.{op_type}"
    for op_type in """
    Abs Add And Cast Ceil Clip Concat ConstantOfShape DequantizeLinear Div Einsum Equal Exp Expand
    Flatten Floor Gather Gemm Greater Less Log MatMul Max Min Mul Neg Not Or Pad Pow QuantizeLinear
    Range Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Round Shape Sigmoid Size Slice Softmax Split Sqrt Squeeze Sub Sum
    Tanh Tile Transpose Trilu Unsqueeze Where
    """.split()  # noqa: SIM905
)
_LAYERS = frozenset(
    f"onnx.{op_type}" for op_type in ("Conv", "ConvTranspose", "Gather", "Gemm", "MatMul")
)
_SMALL_ELEMENTS = 32  # A constant this small takes about as many bytes as a node.
_MAX_ROUNDS = 4


def fold_expressions(module: Module) -> None:
    """Only ops whose sizes are known are folded, and each round makes more sizes known."""
    for _ in range(_MAX_ROUNDS):
        ready, waiting = _constant_ops(module)
        if not waiting and all(_is_integer(value) for op in ready for value in op.results):
            return  # No weight is hidden, so spare the time that the evaluator takes to load.
        progress = False
        for expression in _expressions(ready):
            if _fold(expression, module):
                progress = True
            elif len(expression) > 1:
                progress |= sum(_fold([op], module) for op in expression) > 0
        if not (progress and waiting):
            return
        infer_types(module)


def _constant_ops(module: Module) -> tuple[list[Operation], bool]:
    """The ops that read only constants, in order, and whether any was left out for its size."""
    ready: dict[Operation, None] = {}
    waiting = False
    for op in main_block(module).walk():
        if op.name in _FOLDED and all(_is_stored(v) or v.producer in ready for v in op.operands):
            if all(
                isinstance(v.type, TensorType) and v.type.static_shape is not None
                for v in op.results
            ):
                ready[op] = None
            else:
                waiting = True
    return list(ready), waiting


def _expressions(ops: list[Operation]) -> list[list[Operation]]:
    """Ops that share a weight or a result pay off together, as three slices of one matrix do."""
    sets = nx.utils.UnionFind(ops)
    for op in ops:
        linked = (v for v in op.operands if not _is_stored(v) or _elements(v) > _SMALL_ELEMENTS)
        sets.union(op, *(value.producer for value in linked if value.producer))
    expressions: dict[object, list[Operation]] = {}
    for op in ops:
        expressions.setdefault(sets[op], []).append(op)
    return list(expressions.values())


def _fold(ops: list[Operation], module: Module) -> bool:
    inside = set(ops)
    sources = {value for op in ops for value in op.operands if value.producer not in inside}
    results = [v for op in ops for v in op.results if not inside.issuperset(v.users)]
    if not all(map(_is_stored, sources)) or not _pays(inside, sources, results):
        return False
    arrays: dict[Value, Array | None] = {value: known_value(value, module) for value in sources}
    for op in ops:
        computed = evaluate(op, module, [arrays[value] for value in op.operands])
        if computed is None or list(map(type_of, computed)) != [v.type for v in op.results]:
            return False
        arrays.update(zip(op.results, computed, strict=True))
    for value in results:
        array = arrays[value]
        assert value.producer is not None and array is not None
        value.replace_uses(value.producer.insert_before(constant(module, array, value.id)).result)
    for op in ops:
        op.erase()
    return True


def _pays(ops: set[Operation], sources: set[Value], results: list[Value]) -> bool:
    """Whether the file will be no larger, once its weights are quantized.

    So a tied weight keeps its Transpose, and a mask made from its shape is never stored.
    """
    if any(0 < _width(value) < 8 and _width(value) != 1 for value in sources):
        return False
    freed = [value for value in sources if ops.issuperset(value.users)]
    slack = _SMALL_ELEMENTS * len(ops)
    largest = max(_elements(value) for op in ops for value in op.results)
    if largest > sum(map(_elements, sources)) + slack:
        return False
    if sum(map(_elements, results)) > sum(map(_elements, freed)) + slack:
        return False
    widens = _bits(results) > _bits(freed) + 64 * slack
    if widens or any(op.name == _DEQUANTIZE for op in ops):
        return all(_is_float_layer(user) for v in results for user in v.users if user not in ops)
    return True


def _is_float_layer(op: Operation) -> bool:
    """Whether an op's weight will be quantized anew, because the op is in no QDQ group yet."""
    if op.name == "onnx.Transpose":
        return all(user.name != op.name and _is_float_layer(user) for user in op.result.users)
    if op.name not in _LAYERS or any(u.name == "onnx.QuantizeLinear" for u in op.result.users):
        return False
    producers = (value.producer for value in op.operands)
    return all(not p or p.name != _DEQUANTIZE or _is_stored(p.operands[0]) for p in producers)


def _is_stored(value: Value) -> bool:
    op = value.producer
    return op is not None and (
        op.name == NO_VALUE or (op.name == CONSTANT and op.attribute("value") is not None)
    )


def _is_integer(value: Value) -> bool:
    return isinstance(element_type(value.type), IntegerType)


def _elements(value: Value) -> int:
    return math.prod(value.type.static_shape or ()) if isinstance(value.type, TensorType) else 0


def _width(value: Value) -> int:
    return bit_width(element_type(value.type)) or 0


def _bits(values: Iterable[Value]) -> int:
    return sum(_elements(value) * _width(value) for value in values)
