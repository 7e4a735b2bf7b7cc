"""For each op, the elements of its operands behind one element of a result."""

from collections.abc import Callable, Iterator

from quantsat.ir.affine import Constraint, Expression, constant
from quantsat.ir.core import CONSTANTS, Operation, Value
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.elementwise import is_elementwise
from quantsat.ir.dialects.shapes import check_broadcast, ranked_shape
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ZERO, Indexing
from quantsat.ir.types import MemRefType, ShapedType, Type, bit_width

Reads = Iterator[tuple[Value, Access]]
Rule = Callable[[Indexing, Operation, Access], Reads]

_RULES: dict[str, Rule] = {}
_MAX_SUMMED_SIZES = 64  # Past this a symbol takes over the sum, or a concatenate is quadratic.


def rule_for(op: Operation) -> Rule | None:
    if op.name in _RULES:
        return _RULES[op.name]
    if is_elementwise(op.name):
        return _elementwise
    if not op.regions and not any(is_tensor(each.type) for each in (*op.operands, *op.results)):
        return _scalars
    return None


def is_tensor(type: Type) -> bool:
    """Whether this is a shaped value, as opposed to memory."""
    return isinstance(type, ShapedType) and not isinstance(type, MemRefType)


def is_scalar(type: Type) -> bool:
    return bit_width(type) is not None


def _maps(*op_names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(op_names, rule))
        return rule

    return register


@_maps(*CONSTANTS, "stablehlo.iota", "tensor.dim", "tensor.empty", "tensor.splat")
def _scalars(_: Indexing, op: Operation, access: Access) -> Reads:
    """The op reads no element of a tensor, and a scalar can only be read whole."""
    for operand in op.operands:
        if is_scalar(operand.type):
            yield operand, access.at(())


@_maps("iree.load_input", "bufferization.to_tensor", "tensor.cast")
def _elementwise(_: Indexing, op: Operation, access: Access) -> Reads:
    for operand in op.operands:
        yield operand, _broadcast_to_result(op, operand, access)


def _broadcast_to_result(op: Operation, operand: Value, access: Access) -> Access:
    shape, result = ranked_shape(op, operand), ranked_shape(op, op.results[0])
    if shape == result:
        return access
    check_broadcast(op, operand)
    return _stretched(access, shape, list(range(len(result) - len(shape), len(result))))


def _stretched(access: Access, shape: tuple[int | None, ...], axes: list[int]) -> Access:
    pairs = zip(shape, axes, strict=True)
    return access.at(ZERO if size == 1 else access.index[axis] for size, axis in pairs)


@_maps("stablehlo.bitcast_convert")
def _bitcast(indexing: Indexing, op: Operation, access: Access) -> Reads:
    """Where the widths differ, the narrower side has one more dimension, for the parts."""
    (operand,), rank = op.operands, len(ranked_shape(op, op.operands[0]))
    parts = [_summed(indexing, op, axis) for axis in range(len(access.index), rank)]
    yield operand, access.at([*access.index[:rank], *parts])


@_maps("stablehlo.broadcast", "stablehlo.broadcast_in_dim")
def _broadcast(_: Indexing, op: Operation, access: Access) -> Reads:
    (operand,) = op.operands
    yield operand, _stretched(access, ranked_shape(op, operand), stablehlo.broadcast_dimensions(op))


@_maps("stablehlo.reshape")
def _reshape(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand,), symbols = op.operands, indexing.symbols
    sizes, target = symbols.sizes(op, op.result), symbols.sizes(op, operand)
    yield operand, indexing.reshape(op, access, sizes, target)


@_maps("stablehlo.transpose")
def _transpose(_: Indexing, op: Operation, access: Access) -> Reads:
    index = dict(zip(stablehlo.permutation(op), access.index, strict=True))
    yield op.operands[0], _ordered(access, index)


@_maps("stablehlo.reverse")
def _reverse(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand,), index = op.operands, list(access.index)
    for axis in stablehlo.reversed_dimensions(op):
        index[axis] = indexing.symbols.size(op, operand, axis) - 1 - index[axis]
    yield operand, access.at(index)


@_maps("stablehlo.slice")
def _slice(_: Indexing, op: Operation, access: Access) -> Reads:
    pairs = zip(access.index, stablehlo.slices(op), strict=True)
    yield op.operands[0], access.at(part * taken.step + taken.start for part, taken in pairs)


@_maps("stablehlo.concatenate")
def _concatenate(indexing: Indexing, op: Operation, access: Access) -> Reads:
    axis, index = stablehlo.concatenated_dimension(op), list(access.index)
    for position, operand in enumerate(op.operands):
        size = indexing.symbols.size(op, operand, axis)
        inside = [Constraint(index[axis])] if position else []
        if position < len(op.operands) - 1:
            inside.append(Constraint(size - 1 - index[axis]))
        yield operand, indexing.where(access.at(index), inside)
        index[axis] -= size
        if size.terms and len(index[axis].terms) > _MAX_SUMMED_SIZES:
            index = list(indexing.symbols.abbreviate_index(access.at(index)).index)


@_maps("stablehlo.pad")
def _pad(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, filler), index, inside = op.operands, [], []
    for axis, (low, high, interior) in enumerate(stablehlo.paddings(op)):
        shifted = access.index[axis] - low
        quotient, remainder = indexing.divide(shifted, interior + 1)
        index.append(quotient)
        if low > 0:
            inside.append(Constraint(shifted))
        if high > 0:
            last = (indexing.symbols.size(op, operand, axis) - 1) * (interior + 1)
            inside.append(Constraint(last - shifted))
        if interior:
            inside.append(Constraint(remainder, is_equality=True))
    yield operand, indexing.where(access.at(index), inside)
    yield filler, access.at(())


@_maps("tensor.extract", "memref.load")
def _extract(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *indices), symbols, scalar = op.operands, indexing.symbols, access.at(())
    pairs = zip(indices, symbols.sizes(op, operand), strict=True)
    yield operand, access.at([symbols.data(source, scalar, size) for source, size in pairs])
    yield from ((source, scalar) for source in indices)


@_maps("stablehlo.dynamic_slice")
def _dynamic_slice(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *starts), symbols, scalar = op.operands, indexing.symbols, access.at(())
    index = list(access.index)
    for axis, size in enumerate(stablehlo.slice_sizes(op)):
        index[axis] += symbols.data(
            starts[axis], scalar, symbols.size(op, operand, axis) - size + 1
        )
    yield operand, access.at(index)
    yield from ((source, scalar) for source in starts)


@_maps("stablehlo.gather")
def _gather(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, indices), symbols, layout = op.operands, indexing.symbols, stablehlo.gather(op)
    batch = {axis: access.index[to] for axis, to in layout.batch.items()}
    index = [ZERO] * len(layout.sizes)
    for axis, to in layout.offsets.items():
        index[axis] += access.index[to]
    for axis, along in layout.batching.items():
        index[axis] += batch[along]
    components, rank = [], len(ranked_shape(op, indices))
    for component, axis in enumerate(layout.starts):
        components.append(access.at(batch.get(each, constant(component)) for each in range(rank)))
        end = symbols.size(op, operand, axis) - layout.sizes[axis] + 1
        index[axis] += symbols.data(indices, components[-1], end)
    yield operand, access.at(index)
    yield from ((indices, component) for component in components)


@_maps("stablehlo.reduce")
def _reduce(indexing: Indexing, op: Operation, access: Access) -> Reads:
    index, count = list(access.index), len(op.results)
    for axis in sorted(stablehlo.reduced_dimensions(op)):
        index.insert(axis, _summed(indexing, op, axis))
    # The body sees all inputs at once, so any result may depend on any of them.
    yield from ((operand, access.at(index)) for operand in op.operands[:count])
    yield from ((initial, access.at(())) for initial in op.operands[count:])


@_maps("stablehlo.dot", "stablehlo.dot_general", "fxpmath.real_matmul", "fxpmath.real_matmul_bias")
def _product(indexing: Indexing, op: Operation, access: Access) -> Reads:
    dimensions, parts = stablehlo.product(op), iter(access.index)
    left: dict[int, Expression] = {}
    right: dict[int, Expression] = {}
    for of_left, of_right in dimensions.batch:
        left[of_left] = right[of_right] = next(parts)
    for of_left, of_right in dimensions.contracted:
        left[of_left] = right[of_right] = _summed(indexing, op, of_left)
    left |= {axis: next(parts) for axis in dimensions.left_free}
    right |= {axis: next(parts) for axis in dimensions.right_free}
    yield op.operands[0], _ordered(access, left)
    yield op.operands[1], _ordered(access, right)
    yield from ((bias, _broadcast_to_result(op, bias, access)) for bias in op.operands[2:])


def _summed(indexing: Indexing, op: Operation, axis: int) -> Expression:
    """The symbol that runs along a reduced dimension of the op's first operand."""
    description = f"each index of dimension {axis} of %{op.operands[0].id}"
    size = indexing.symbols.size(op, op.operands[0], axis)
    return indexing.symbols.every(f"{description}, reduced into %{op.results[0].id}", size)


def _ordered(access: Access, index: dict[int, Expression]) -> Access:
    return access.at(index[axis] for axis in range(len(index)))
