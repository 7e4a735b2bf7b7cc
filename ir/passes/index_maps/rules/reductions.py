"""Rules for ops that combine many elements: reductions, products and sliding windows."""

from quantsat.ir.affine import Expression, constant
from quantsat.ir.core import Operation
from quantsat.ir.dialects import stablehlo, windows
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ONE, ZERO, Index, Indexing, Padding, Reads
from quantsat.ir.passes.index_maps.rules.elementwise import broadcast_to_result
from quantsat.ir.passes.index_maps.rules.registry import maps, maps_each_result


@maps_each_result("stablehlo.reduce")
def _reduce(indexing: Indexing, op: Operation, _: int, access: Access) -> Reads:
    index = list(access.index)
    for axis in sorted(stablehlo.reduced_dimensions(op)):
        index.insert(axis, indexing.reduced(op, op.operands[0], axis))
    yield from _combined(indexing, op, access, access.at(index))


@maps_each_result("stablehlo.reduce_window")
def _reduce_window(indexing: Indexing, op: Operation, _: int, access: Access) -> Reads:
    index, paddings = [], []
    for axis, (size, slide) in enumerate(windows.reduced_windows(op)):
        description = f"each index of dimension {axis} of the window of %{op.results[0].id}"
        step = ZERO if size == 1 else indexing.symbols.every(description, constant(size))
        index.append(access.index[axis] * slide.stride + step * slide.dilation)
        paddings.append(slide.padding)
    inside = indexing.unpad(access.at(index), op.operands[0], paddings)
    yield from _combined(indexing, op, access, inside)


def _combined(indexing: Indexing, op: Operation, access: Access, of_inputs: Access) -> Reads:
    """The body sees all inputs at once, so any result may depend on any of them."""
    count = len(op.results)
    yield from ((operand, of_inputs) for operand in op.operands[:count])
    yield from indexing.whole([*op.operands[count:], *indexing.captured(op)], access)


@maps("stablehlo.dot", "stablehlo.dot_general", "fxpmath.real_matmul", "fxpmath.real_matmul_bias")
def _product(indexing: Indexing, op: Operation, access: Access) -> Reads:
    dimensions, parts = stablehlo.product(op), iter(access.index)
    left: dict[int, Expression] = {}
    right: dict[int, Expression] = {}
    for of_left, of_right in dimensions.batch:
        left[of_left] = right[of_right] = next(parts)
    for of_left, of_right in dimensions.contracted:
        left[of_left] = right[of_right] = indexing.reduced(op, op.operands[0], of_left)
    left |= {axis: next(parts) for axis in dimensions.left_free}
    right |= {axis: next(parts) for axis in dimensions.right_free}
    for operand, index in zip(op.operands, (left, right), strict=False):
        yield operand, access.at(index[axis] for axis in range(len(index)))
    yield from ((bias, broadcast_to_result(op, bias, access)) for bias in op.operands[2:])


@maps("stablehlo.convolution")
def _convolution(indexing: Indexing, op: Operation, access: Access) -> Reads:
    layout, symbols = windows.convolution(op), indexing.symbols
    input, kernel = op.operands
    result = dict(zip(layout.output, access.index, strict=True))
    sizes = dict(zip(layout.kernel, symbols.sizes(kernel), strict=True))
    taps = {"o": result["f"]} | {
        name: ZERO if sizes[name] == ONE else indexing.reduced(op, kernel, axis)
        for axis, name in enumerate(layout.kernel)
        if name != "o"
    }

    def group(count: int) -> Expression:
        """The output features are split evenly among the groups."""
        if count > 1 and (sizes["o"].terms or sizes["o"].offset < count):
            raise op.error("has groups whose number of features is not known")
        return ZERO if count == 1 else indexing.divide(result["f"], sizes["o"].offset // count)[0]

    batch = symbols.size(op.result, layout.output.index("b"))
    places = {
        "b": group(layout.batch_groups) * batch + result["b"],
        "f": group(layout.feature_groups) * sizes["i"] + taps["i"],
    }
    paddings: dict[str, Padding] = {"b": (0, 0, 0), "f": (0, 0, 0)}
    for number, (slide, is_reversed) in enumerate(
        zip(layout.slides, layout.reversals, strict=True)
    ):
        name = str(number)
        step = sizes[name] - 1 - taps[name] if is_reversed else taps[name]
        places[name] = result[name] * slide.stride + step * slide.dilation
        paddings[name] = slide.padding
    padded = access.at(_laid_out(places, layout.input))
    yield input, indexing.unpad(padded, input, [paddings[name] for name in layout.input])
    yield kernel, access.at(_laid_out(taps, layout.kernel))


def _laid_out(parts: dict[str, Expression], layout: list[str]) -> Index:
    return [parts[name] for name in layout]
