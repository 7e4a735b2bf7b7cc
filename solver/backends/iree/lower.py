"""From an encoding to StableHLO that needs no quantized type."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quantsat.ir.attributes import ints_attribute
from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects import stablehlo
from quantsat.ir.interfaces import as_linear, is_lookup
from quantsat.ir.interfaces.stablehlo import channel_axis_of_result
from quantsat.ir.tensors import Array, set_constant
from quantsat.ir.types import F32, IntegerType, TensorType, element_type, with_element
from quantsat.solver.backends.iree.layers import Scaling, integer_layer
from quantsat.solver.backends.iree.ops import Ops, is_static
from quantsat.solver.backends.iree.prepare import remove_dead_constants
from quantsat.solver.backends.iree.writing import finish
from quantsat.solver.encode.model import Encoding
from quantsat.solver.encode.types import grid_of
from quantsat.solver.read.values import declared_shape

_I8 = IntegerType(8)


class _Stored(NamedTuple):
    integers: Array
    scales: Array
    """One for each index of `axis`, or with no axis just one."""
    axis: int | None


def lower(original: Module, encoding: Encoding) -> Module:
    module, copies, values = clone(original)
    for bias, array in encoding.biases.items():
        set_constant(values[bias], array, module)
    scalings = {copies[op]: each for op, each in _scalings(encoding)}
    for (weight, _, _), encoded in encoding.weights:
        stored = _Stored(encoded.integers, encoded.scales.ravel().astype(np.float32), weight.axis)
        for user, position in values[weight.value].uses():
            ops = Ops(module, user)
            if replacement := _fused(ops, user, position, stored, scalings.get(user)):
                user.result.replace_uses(replacement)
                user.erase()
            else:
                user.set_operand(position, _expanded(ops, stored, user.operands[position]))
    remove_dead_constants(module)
    return finish(module)


def _scalings(encoding: Encoding) -> Iterator[tuple[Operation, Scaling]]:
    for site, kernel in encoding.picks.items():
        if (format := encoding.graph.input_format(site, kernel)) and not format.weights:
            grid = None if format.is_dynamic else grid_of(site.operands[0], format)
            yield site.op, Scaling(format, grid, encoding.divisors.get(site))


def _fused(
    ops: Ops, op: Operation, position: int, weight: _Stored, scaling: Scaling | None
) -> Value | None:
    """The op's result, computed from the integers and scaled afterwards, if it can be."""
    layer = as_linear(op) if position == 1 else None
    if layer and scaling:
        return integer_layer(ops, layer, scaling, weight.integers, weight.scales)
    if (
        len(op.results) != 1
        or not is_static(op.result)
        or op.operands.count(op.operands[position]) > 1
    ):
        return None
    # In 16 bits, a sum of unscaled integers could overflow.
    if layer and layer.axis == weight.axis and element_type(op.operands[1].type) == F32:
        floats = ops.convert(ops.constant(weight.integers), F32)
        sums = ops.like(op, [layer.input, floats], op.result.type)
        return ops.binary("multiply", sums, weight.scales, channel_axis_of_result(layer))
    is_sliced = op.name == "stablehlo.dynamic_slice" and weight.axis is not None
    if position or not (is_sliced or (is_lookup(op) and weight.axis == 0)):
        return None
    operands = [ops.constant(weight.integers), *op.operands[1:]]
    part = ops.convert(ops.like(op, operands, with_element(op.result.type, _I8)), F32)
    scales, axes = _scales_of_part(ops, op, weight)
    return ops.convert(ops.binary("multiply", part, scales, *axes), element_type(op.result.type))


def _scales_of_part(ops: Ops, op: Operation, weight: _Stored) -> tuple[Value, range]:
    """The scales of what a slice or a lookup takes, by the same op on a tensor of them."""
    others = [axis for axis in range(weight.integers.ndim) if axis != weight.axis]
    sizes = [1 if axis in others else size for axis, size in enumerate(stablehlo.slice_sizes(op))]
    shape = list(declared_shape(op.result))
    for axis in stablehlo.gather(op).offsets.values() if is_lookup(op) else others:
        shape[axis] = 1
    operands = [ops.constant(np.expand_dims(weight.scales, others)), *op.operands[1:]]
    type = TensorType(tuple(shape), F32)
    return ops.like(op, operands, type, slice_sizes=ints_attribute(sizes)), range(len(shape))


def _expanded(ops: Ops, weight: _Stored, like: Value) -> Value:
    """Barriers keep IREE from storing the floats after all, and from expanding at each product."""
    floats = ops.convert(ops.apart(ops.constant(weight.integers)), F32)
    if weight.axis is None:
        floats = ops.binary("multiply", floats, weight.scales.reshape(()))
    else:
        floats = ops.binary("multiply", floats, weight.scales, weight.axis)
    return ops.apart(ops.convert(floats, element_type(like.type)))
