"""Rules for ops that read at indices which are themselves data."""

from quantsat.ir.affine import constant
from quantsat.ir.core import Operation
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.shapes import rank_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ZERO, Indexing, Reads
from quantsat.ir.passes.index_maps.rules.registry import maps


@maps("tensor.extract", "memref.load")
def _extract(indexing: Indexing, op: Operation, access: Access) -> Reads:
    operand, *indices = op.operands
    pairs = zip(indices, indexing.symbols.sizes(operand), strict=True)
    yield operand, access.at([indexing.scalar(source, access, size) for source, size in pairs])
    yield from ((source, access.at(())) for source in indices)


@maps("stablehlo.gather")
def _gather(indexing: Indexing, op: Operation, access: Access) -> Reads:
    (operand, indices), symbols, layout = op.operands, indexing.symbols, stablehlo.gather(op)
    batch = {axis: access.index[to] for axis, to in layout.batch.items()}
    index = [ZERO] * len(layout.sizes)
    for axis, to in layout.offsets.items():
        index[axis] += access.index[to]
    for axis, along in layout.batching.items():
        index[axis] += batch[along]
    components, rank = [], rank_of(indices)
    for component, axis in enumerate(layout.starts):
        components.append(access.at(batch.get(each, constant(component)) for each in range(rank)))
        end = symbols.size(operand, axis) - layout.sizes[axis] + 1
        index[axis] += symbols.data(indices, components[-1], end)
    yield operand, access.at(index)
    yield from ((indices, component) for component in components)
