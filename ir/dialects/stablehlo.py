"""The attributes of StableHLO's data-movement ops and products.

Each reader checks what it reads against the op's shapes, so its callers can index freely.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from quantsat.ir.attributes import as_dict, as_int, as_ints
from quantsat.ir.core import Operation
from quantsat.ir.dialects.shapes import compatible, expect_shape, ranked_shape
from quantsat.ir.types import Shape


@dataclass(frozen=True)
class Product:
    """A result has the batch dimensions, then the left's free ones, then the right's."""

    batch: list[tuple[int, int]]
    contracted: list[tuple[int, int]]
    left_free: list[int]
    right_free: list[int]


@dataclass(frozen=True)
class Gather:
    """What each dimension of a gather's operand and indices follows."""

    sizes: list[int]
    offsets: dict[int, int]
    """Operand dimension to the result dimension that runs along its slice."""
    starts: list[int]
    """For each component of an index vector, the operand dimension that it starts."""
    batching: dict[int, int]
    """Operand dimension to the dimension of the indices that it moves with."""
    batch: dict[int, int]
    """Dimension of the indices to result dimension. That of the index vector is absent."""


def permutation(op: Operation) -> list[int]:
    shape = _operand_shape(op)
    axes = _axes(op, "permutation", _each_dimension(op, "permutation"), len(shape))
    expect_shape(op, op.result, [shape[axis] for axis in axes])
    return axes


def broadcast_dimensions(op: Operation) -> list[int]:
    """The result dimension of each operand dimension, for each kind of broadcast."""
    shape, result = _operand_shape(op), ranked_shape(op, op.result)
    if op.name == "stablehlo.broadcast":
        expect_shape(op, op.result, [*op.read("broadcast_sizes", as_ints), *shape])
        return list(range(len(result) - len(shape), len(result)))
    name = "broadcast_dimensions"
    axes = _axes(op, name, _each_dimension(op, name), len(result))
    for size, axis in zip(shape, axes, strict=True):
        if size != 1 and not compatible([size], [result[axis]]):
            raise op.error(f"cannot broadcast a size of {size} to {result[axis]}")
    return axes


def reversed_dimensions(op: Operation) -> list[int]:
    shape = _operand_shape(op)
    expect_shape(op, op.result, shape)
    return _axes(op, "dimensions", op.read("dimensions", as_ints), len(shape))


def slices(op: Operation) -> list[range]:
    names = ("start_indices", "limit_indices", "strides")
    bounds = list(zip(*(_each_dimension(op, name) for name in names), strict=True))
    for size, (start, limit, stride) in zip(_operand_shape(op), bounds, strict=True):
        if not 0 <= start <= limit <= (limit if size is None else size) or stride < 1:
            raise op.error(f"cannot take [{start}:{limit}:{stride}] of a size of {size}")
    expect_shape(op, op.result, [-((start - limit) // stride) for start, limit, stride in bounds])
    return [range(*each) for each in bounds]


def concatenated_dimension(op: Operation) -> int:
    result = ranked_shape(op, op.result)
    name = "dim" if op.name == "tensor.concat" else "dimension"
    (axis,) = _axes(op, name, [op.read(name, as_int)], len(result))
    total: int | None = 0
    for operand in op.operands:
        expect_shape(op, operand, [*result[:axis], None, *result[axis + 1 :]])
        size = ranked_shape(op, operand)[axis]
        total = None if total is None or size is None else total + size
    expect_shape(op, op.result, [*result[:axis], total, *result[axis + 1 :]])
    return axis


def paddings(op: Operation) -> list[tuple[int, int, int]]:
    """Low, high and interior padding by dimension. The first two may be negative."""
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    amounts = list(zip(*(_each_dimension(op, name) for name in names), strict=True))
    if any(interior < 0 for _, _, interior in amounts):
        raise op.error("has negative interior padding")
    expect_shape(op, op.operands[1], ())
    padded = [
        None if size is None else low + size + max(size - 1, 0) * interior + high
        for size, (low, high, interior) in zip(_operand_shape(op), amounts, strict=True)
    ]
    expect_shape(op, op.result, padded)
    return amounts


def slice_sizes(op: Operation) -> list[int]:
    """The window of a `dynamic_slice` or a `gather`."""
    sizes = _each_dimension(op, "slice_sizes")
    for size, whole in zip(sizes, _operand_shape(op), strict=True):
        if size < 0 or (whole is not None and size > whole):
            raise op.error(f"cannot take {size} elements of {whole}")
    return sizes


def reduced_dimensions(op: Operation) -> list[int]:
    shape, count = _operand_shape(op), len(op.results)
    if len(op.operands) != 2 * count:
        raise op.error("needs an input and an initial value for each result")
    axes = _axes(op, "dimensions", op.read("dimensions", as_ints), len(shape))
    for input, initial, result in zip(op.operands, op.operands[count:], op.results, strict=False):
        expect_shape(op, input, shape)
        expect_shape(op, initial, ())
        expect_shape(op, result, [shape[axis] for axis in _others(len(shape), axes)])
    return axes


def product(op: Operation) -> Product:
    """The dimensions of a `dot_general`, a `dot` or an `fxpmath` matmul."""
    left, right = (ranked_shape(op, operand) for operand in op.operands[:2])
    if op.name == "stablehlo.dot_general":
        fields = op.read("dot_dimension_numbers", _fields)
        left_batch, right_batch, left_sum, right_sum = (
            fields.get(f"{side}_{kind}_dimensions", [])
            for kind in ("batching", "contracting")
            for side in ("lhs", "rhs")
        )
    else:
        left_batch = right_batch = list(range(len(right) - 2))
        left_sum, right_sum = [len(left) - 1], [len(left_batch)]
    lefts = _axes(op, "left dimensions", left_batch + left_sum, len(left))
    rights = _axes(op, "right dimensions", right_batch + right_sum, len(right))
    if len(left_batch) != len(right_batch) or not compatible(
        [left[axis] for axis in lefts], [right[axis] for axis in rights]
    ):
        raise op.error(f"cannot multiply {op.operands[0].type} by {op.operands[1].type}")
    left_free, right_free = _others(len(left), lefts), _others(len(right), rights)
    sizes = [left[axis] for axis in left_batch + left_free] + [right[axis] for axis in right_free]
    expect_shape(op, op.result, sizes)
    batch = list(zip(left_batch, right_batch, strict=True))
    return Product(batch, list(zip(left_sum, right_sum, strict=True)), left_free, right_free)


def gather(op: Operation) -> Gather:
    fields, sizes = op.read("dimension_numbers", _fields), slice_sizes(op)
    indices, result = ranked_shape(op, op.operands[1]), ranked_shape(op, op.result)

    def axes(name: str, rank: int) -> list[int]:
        return _axes(op, name, fields.get(name, []), rank)

    starts, batching = (
        axes("start_index_map", len(sizes)),
        axes("operand_batching_dims", len(sizes)),
    )
    along = _others(len(sizes), axes("collapsed_slice_dims", len(sizes)) + batching)
    offsets = axes("offset_dims", len(result))
    vector, *_ = axes("index_vector_dim", len(indices) + 1) or [0]
    try:
        layout = Gather(
            sizes,
            dict(zip(along, offsets, strict=True)),
            starts,
            dict(zip(batching, axes("start_indices_batching_dims", len(indices)), strict=True)),
            dict(zip(_others(len(indices), [vector]), _others(len(result), offsets), strict=True)),
        )
    except ValueError:
        raise op.error("has 'dimension_numbers' that do not fit its ranks") from None
    if vector in layout.batching.values() or not compatible([(*indices, 1)[vector]], [len(starts)]):
        raise op.error("has an 'index_vector_dim' that does not fit its indices")
    expected = {to: indices[axis] for axis, to in layout.batch.items()}
    expected |= {to: sizes[axis] for axis, to in layout.offsets.items()}
    expect_shape(op, op.result, [expected[axis] for axis in range(len(result))])
    return layout


def _operand_shape(op: Operation) -> Shape:
    return ranked_shape(op, op.operands[0])


def _each_dimension(op: Operation, name: str) -> list[int]:
    numbers, rank = op.read(name, as_ints), len(_operand_shape(op))
    if len(numbers) != rank:
        raise op.error(f"needs {rank} numbers in '{name}', not {len(numbers)}")
    return numbers


def _axes(op: Operation, name: str, axes: list[int], rank: int) -> list[int]:
    if len(set(axes)) != len(axes) or not all(0 <= axis < rank for axis in axes):
        raise op.error(f"needs distinct dimensions below {rank} as '{name}', not {axes}")
    return axes


def _others(rank: int, axes: Sequence[int]) -> list[int]:
    return sorted(set(range(rank)).difference(axes))


def _fields(text: str) -> dict[str, list[int]]:
    """The entries of `#stablehlo.kind<a = [0, 1], b = 2>`, with a number as a list of one."""
    entries = as_dict("{" + text.partition("<")[2].rpartition(">")[0] + "}")
    return {
        name: as_ints(entry) if entry.startswith("[") else [as_int(entry)]
        for name, entry in entries.items()
    }
