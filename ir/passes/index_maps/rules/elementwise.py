"""Rules for ops that read the result's own index, stretch an operand to it, or ignore it."""

from collections.abc import Sequence

from quantsat.ir.attributes import as_ints
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.shapes import check_broadcast, expect_shape, rank_of, shape_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ZERO, Indexing, Reads
from quantsat.ir.passes.index_maps.rules.registry import maps, maps_each_result


def any_element(indexing: Indexing, op: Operation, _: int, access: Access) -> Reads:
    """What holds for every op."""
    return indexing.whole([*op.operands, *indexing.captured(op)], access)


@maps_each_result("iree.load_input", "bufferization.to_tensor", "tensor.cast", "tensor.bitcast")
def same_element(_: Indexing, op: Operation, position: int, access: Access) -> Reads:
    for result in op.results[1:]:
        expect_shape(op, result, shape_of(op.results[0].type))
    for operand in op.operands:
        yield operand, broadcast_to_result(op, operand, access)


@maps_each_result(
    "bufferization.materialize_in_destination",
    "flow.tensor.barrier",
    "flow.tensor.clone",
    "flow.tensor.tie_shape",
    "flow.tensor.transfer",
    "hal.tensor.alias",
    "hal.tensor.barrier",
    "hal.tensor.transients",
    "sdy.sharding_constraint",
    "stablehlo.optimization_barrier",
    "util.optimization_barrier",
)
def _pass_on(_: Indexing, op: Operation, position: int, access: Access) -> Reads:
    """Each result is the operand at its own position."""
    if position >= len(op.operands) or op.operands[position].type != op.results[position].type:
        raise op.error("needs an operand of each result's type")
    yield op.operands[position], access


@maps("chlo.constant_like", "memref.dim", "stablehlo.get_dimension_size", "tensor.dim")
def _shape_only(indexing: Indexing, op: Operation, access: Access) -> Reads:
    yield from indexing.whole(op.operands[1:], access)


@maps("stablehlo.dynamic_iota")
def _sized_by_operand(indexing: Indexing, op: Operation, access: Access) -> Reads:
    yield from indexing.whole(op.operands, access)


@maps("stablehlo.bitcast_convert")
def _bitcast(indexing: Indexing, op: Operation, access: Access) -> Reads:
    """Where the widths differ, the narrower side has one more dimension, for the parts."""
    (operand,), rank = op.operands, rank_of(op.operands[0])
    parts = [indexing.reduced(op, operand, axis) for axis in range(len(access.index), rank)]
    yield operand, access.at([*access.index[:rank], *parts])


@maps("stablehlo.broadcast", "stablehlo.broadcast_in_dim")
def _broadcast(_: Indexing, op: Operation, access: Access) -> Reads:
    (operand,) = op.operands
    yield operand, _stretched(access, operand, stablehlo.broadcast_dimensions(op))


@maps("stablehlo.dynamic_broadcast_in_dim", operands=2)
def _dynamic_broadcast(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, *shape), axes = op.operands, stablehlo.broadcast_dimensions(op)
    kept = op.read("known_nonexpanding_dimensions", as_ints, list[int]())
    yield operand, _stretched_at_run_time(indexing, access, operand, axes, kept)
    yield from indexing.whole(shape, access)


def broadcasting(indexing: Indexing, op: Operation, _: int, access: Access) -> Reads:
    """CHLO aligns the last dimensions, unless it is told where those of the lower rank go."""
    if len(op.results) != 1:
        raise op.error("needs 1 result")
    rank, given = len(access.index), op.read("broadcast_dimensions", as_ints, list[int]())
    for operand in op.operands:
        own = rank_of(operand)
        axes = given if own == len(given) < rank else range(rank - own, rank)
        if not all(0 <= axis < rank for axis in axes):
            raise op.error(f"cannot broadcast {operand.type} to {op.result.type}")
        yield operand, _stretched_at_run_time(indexing, access, operand, axes)


def broadcast_to_result(op: Operation, operand: Value, access: Access) -> Access:
    if shape_of(operand.type) == shape_of(op.results[0].type):
        return access
    check_broadcast(op, operand)
    rank = len(access.index)
    return _stretched(access, operand, range(rank - rank_of(operand), rank))


def _stretched(access: Access, operand: Value, axes: Sequence[int]) -> Access:
    pairs = zip(shape_of(operand.type) or (), axes, strict=True)
    return access.at(ZERO if size == 1 else access.index[axis] for size, axis in pairs)


def _stretched_at_run_time(
    indexing: Indexing,
    access: Access,
    operand: Value,
    axes: Sequence[int],
    kept: Sequence[int] = (),
) -> Access:
    """A dynamic size is either 1 or the result's, and the remainder is right for both."""
    pairs = zip(
        _stretched(access, operand, axes).index, indexing.symbols.sizes(operand), strict=True
    )
    return access.at(
        part % size if size.terms and axis not in kept else part
        for axis, (part, size) in enumerate(pairs)
    )
