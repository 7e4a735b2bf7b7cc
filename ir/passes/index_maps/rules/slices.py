"""Rules for ops that take a box of elements out of a tensor, or put one in."""

from collections.abc import Sequence
from typing import NamedTuple

from quantsat.ir.affine import Constraint, Expression, constant
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects import stablehlo, tensor
from quantsat.ir.dialects.shapes import expect_shape, rank_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ONE, ZERO, Indexing, Reads
from quantsat.ir.passes.index_maps.rules.registry import maps


class _Span(NamedTuple):
    """Where the new elements go along one dimension."""

    start: Expression
    size: Expression
    stride: int = 1


@maps("stablehlo.slice")
def _slice(_: Indexing, op: Operation, access: Access) -> Reads:
    pairs = zip(access.index, stablehlo.slices(op), strict=True)
    yield op.operands[0], access.at(part * taken.step + taken.start for part, taken in pairs)


@maps("stablehlo.dynamic_slice")
def _dynamic_slice(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *starts), index = op.operands, list(access.index)
    for axis, size in enumerate(stablehlo.slice_sizes(op)):
        end = indexing.symbols.size(operand, axis) - size + 1
        index[axis] += indexing.scalar(starts[axis], access, end)
    yield operand, access.at(index)
    yield from ((start, access.at(())) for start in starts)


@maps("stablehlo.real_dynamic_slice", operands=4)
def _real_dynamic_slice(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *bounds), symbols, index = op.operands, indexing.symbols, []
    expect_shape(op, operand, [None] * len(access.index))
    for vector in bounds:
        expect_shape(op, vector, [len(access.index)])
    for axis, size in enumerate(symbols.sizes(operand)):
        entry = access.at([constant(axis)])
        start, stride = (symbols.data(bounds[n], entry, size) for n in (0, 2))
        index.append(start + access.index[axis] * stride)
    yield operand, access.at(index)
    yield from indexing.whole(bounds, access)


@maps("tensor.extract_slice")
def _extract_slice(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *bounds), window = op.operands, tensor.window(op)
    parts = dict(zip(tensor.kept_axes(op, operand, op.result), access.index, strict=True))
    index = []
    for axis, size in enumerate(indexing.symbols.sizes(operand)):
        start = indexing.scalar(window.offsets[axis], access, size)
        index.append(start + parts.get(axis, ZERO) * _stride(op, window, axis))
    yield operand, access.at(index)
    yield from indexing.whole(bounds, access)


@maps("stablehlo.dynamic_update_slice", operands=2)
def _dynamic_update_slice(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (target, update, *starts), sizes = op.operands, indexing.symbols.sizes
    if not len(starts) == rank_of(target) == rank_of(update):
        raise op.error("needs a start index for each dimension")
    spans = []
    for start, whole, size in zip(starts, sizes(target), sizes(update), strict=True):
        first = ZERO if whole == size else indexing.scalar(start, access, whole - size + 1)
        spans.append(_Span(first, size))
    yield from _overwritten(indexing, op, access, target, update, spans, range(len(spans)))


@maps("tensor.insert_slice", operands=2)
def _insert_slice(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (update, target, *_), window = op.operands, tensor.window(op)
    kept = tensor.kept_axes(op, target, update)
    sizes = dict(zip(kept, indexing.symbols.sizes(update), strict=True))
    spans = []
    for axis, whole in enumerate(indexing.symbols.sizes(target)):
        start = indexing.scalar(window.offsets[axis], access, whole)
        spans.append(_Span(start, sizes.get(axis, ONE), _stride(op, window, axis)))
    yield from _overwritten(indexing, op, access, target, update, spans, kept)


@maps("tensor.insert", operands=2)
def _insert(indexing: Indexing, op: Operation, access: Access) -> Reads:
    element, target, *indices = op.operands
    if len(indices) != rank_of(target) or rank_of(element):
        raise op.error("needs a scalar, and an index for each dimension")
    pairs = zip(indices, indexing.symbols.sizes(target), strict=True)
    spans = [_Span(indexing.scalar(index, access, size), ONE) for index, size in pairs]
    yield from _overwritten(indexing, op, access, target, element, spans, ())


def _stride(op: Operation, window: tensor.Window, axis: int) -> int:
    if isinstance(stride := window.strides[axis], Value) or stride < 1:
        raise op.error("has a stride that is not a positive constant")
    return stride


def _overwritten(
    indexing: Indexing,
    op: Operation,
    access: Access,
    target: Value,
    update: Value,
    spans: Sequence[_Span],
    kept: Sequence[int],
) -> Reads:
    """The reads of an op whose first two operands are these, and whose others place the update."""
    expect_shape(op, target, [None] * len(access.index))
    index, sides, steps = [], [], []
    for axis, (start, size, stride) in enumerate(spans):
        shifted, last = access.index[axis] - start, (size - 1) * stride
        quotient, remainder = indexing.divide(shifted, stride)
        index.append(quotient)
        if start != ZERO:
            sides.append(Constraint(shifted))
        if start + last + 1 != indexing.symbols.size(target, axis):
            sides.append(Constraint(last - shifted))
        if stride > 1:
            steps.append(Constraint(remainder, is_equality=True))
    yield update, indexing.where(access.at(index[axis] for axis in kept), sides + steps)
    # A condition is a conjunction, so it can say "outside the box" only if that has one side.
    if len(sides) > 1 or steps:
        yield target, access
    elif sides:
        yield target, indexing.where(access, [Constraint(sides[0].expression * -1 - 1)])
    yield from indexing.whole(op.operands[2:], access)
