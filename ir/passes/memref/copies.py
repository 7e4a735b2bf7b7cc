"""The ops that copy a memref into a new allocation, which nothing else can alias."""

from quantsat.ir.core import Block, Operation, Region, Value
from quantsat.ir.passes.memref.builder import Builder
from quantsat.ir.types import INDEX, MemRefType


def private_copy(builder: Builder, memref: Value) -> Value:
    type = memref.type
    assert isinstance(type, MemRefType)
    if type.shape is None:
        copy = _allocate_unranked(builder, memref, type)
    else:
        axes = [builder.index(axis) for axis, size in enumerate(type.shape) if size is None]
        sizes = [builder.value("memref.dim", [memref, axis], INDEX) for axis in axes]
        copy = builder.allocate(type, *sizes)
    builder.add("memref.copy", [memref, copy])
    return copy


def _allocate_unranked(builder: Builder, like: Value, type: MemRefType) -> Value:
    """An allocation needs a rank, so a loop counts the elements, and a flat one is reshaped."""
    zero, one, rank = (
        builder.index(0),
        builder.index(1),
        builder.value("memref.rank", [like], INDEX),
    )
    shape = builder.allocate(MemRefType((None,), INDEX), rank)

    step, axis, count = Builder(builder.location), Value(INDEX), Value(INDEX)
    size = step.value("memref.dim", [like, axis], INDEX)
    step.add("memref.store", [size, shape, axis])
    step.add("scf.yield", [step.value("arith.muli", [count, size], INDEX)])
    body = Region([Block([axis, count], step.ops)])
    loop = Operation("scf.for", [zero, rank, one, one], [Value(INDEX)], regions=[body])
    loop.location = builder.location
    builder.ops.append(loop)

    flat = builder.allocate(MemRefType((None,), type.element), loop.result)
    return builder.value("memref.reshape", [flat, shape], type)
