"""Rules for ops that move elements to other places, or put others around them."""

from quantsat.ir.affine import Constraint, Expression
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects import stablehlo, tensor
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ZERO, Indexing, Reads
from quantsat.ir.passes.index_maps.rules.registry import maps

_MAX_SUMMED_SIZES = 64  # Past this a symbol takes over the sum, or a concatenate is quadratic.


@maps("stablehlo.reshape", "stablehlo.dynamic_reshape", "tensor.reshape", "flow.tensor.reshape")
def _reshape(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *shape), sizes = op.operands, indexing.symbols.sizes
    yield operand, indexing.reshape(op, access, sizes(op.result), sizes(operand))
    yield from indexing.whole(shape, access)


@maps("tensor.collapse_shape")
def _collapse(indexing: Indexing, op: Operation, access: Access) -> Reads:
    operand, index = op.operands[0], list[Expression]()
    sizes, joined = indexing.symbols.sizes(operand), indexing.symbols.sizes(op.result)
    for axis, group in enumerate(tensor.reassociation(op, op.result, operand)):
        target = [sizes[each] for each in group]
        index += indexing.reshape_index(op, [access.index[axis]], [joined[axis]], target)
    yield operand, access.at(index or [ZERO] * len(sizes))


@maps("tensor.expand_shape")
def _expand(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *shape), index = op.operands, list[Expression]()
    sizes, joined = indexing.symbols.sizes(op.result), indexing.symbols.sizes(operand)
    for axis, group in enumerate(tensor.reassociation(op, operand, op.result)):
        parts = [access.index[each] for each in group]
        index += indexing.reshape_index(op, parts, [sizes[each] for each in group], [joined[axis]])
    yield operand, access.at(index)
    yield from indexing.whole(shape, access)


@maps("stablehlo.transpose")
def _transpose(_: Indexing, op: Operation, access: Access) -> Reads:
    index = dict(zip(stablehlo.permutation(op), access.index, strict=True))
    yield op.operands[0], access.at(index[axis] for axis in range(len(index)))


@maps("stablehlo.reverse")
def _reverse(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand,), index = op.operands, list(access.index)
    for axis in stablehlo.reversed_dimensions(op):
        index[axis] = indexing.symbols.size(operand, axis) - 1 - index[axis]
    yield operand, access.at(index)


@maps("stablehlo.concatenate", "tensor.concat")
def _concatenate(indexing: Indexing, op: Operation, access: Access) -> Reads:
    axis, index = stablehlo.concatenated_dimension(op), list(access.index)
    for position, operand in enumerate(op.operands):
        size = indexing.symbols.size(operand, axis)
        inside = [Constraint(index[axis])] if position else []
        if position < len(op.operands) - 1:
            inside.append(Constraint(size - 1 - index[axis]))
        yield operand, indexing.where(access.at(index), inside)
        index[axis] -= size
        if size.terms and len(index[axis].terms) > _MAX_SUMMED_SIZES:
            index = list(indexing.symbols.abbreviate_index(access.at(index)).index)


@maps("stablehlo.pad")
def _pad(indexing: Indexing, op: Operation, access: Access) -> Reads:
    operand, filler = op.operands
    yield operand, indexing.unpad(access, operand, stablehlo.paddings(op))
    yield filler, access.at(())


@maps("tensor.pad")
def _pad_by_region(indexing: Indexing, op: Operation, access: Access) -> Reads:
    def amount(entry: int | Value, axis: int) -> int | Expression:
        if isinstance(entry, int):
            return entry
        return indexing.scalar(entry, access, indexing.symbols.size(op.result, axis) + 1)

    operand, *amounts = op.operands
    paddings = [
        (amount(low, axis), amount(high, axis), 0)
        for axis, (low, high) in enumerate(tensor.paddings(op))
    ]
    yield operand, indexing.unpad(access, operand, paddings)
    yield from indexing.whole([*amounts, *indexing.captured(op)], access)
