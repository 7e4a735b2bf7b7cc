"""Clean-ups that keep a StableHLO program's results and bring each weight to its layer."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.shapes import rank_of
from quantsat.ir.interfaces import as_linear, constant_shape, is_lookup
from quantsat.ir.interfaces.stablehlo import PRODUCTS
from quantsat.ir.naming import name_values
from quantsat.ir.syntax import STRING, unquote
from quantsat.ir.tensors import Array, known_value, numpy_dtype, set_constant
from quantsat.ir.types import TensorType, element_type
from quantsat.solver.backends.iree.inlining import inline_calls
from quantsat.solver.backends.iree.ops import Ops, is_static
from quantsat.solver.calibrate.declared import readable_value
from quantsat.solver.read.aliases import add_aliases
from quantsat.solver.read.resources import drop_unused_resources
from quantsat.solver.read.values import declared_shape, is_float

CONSTANT = "stablehlo.constant"
_MOVES = ("stablehlo.convert", "stablehlo.reshape", "stablehlo.slice", "stablehlo.transpose")


def prepare(module: Module) -> None:
    _store_as_resources(module)
    inline_calls(module)
    for op in list(module.walk()):
        if op.name == "stablehlo.while":
            _capture_invariants(op)
    for op in list(module.walk()):
        if op.name in _MOVES:
            _fold(op, module)
        elif op.name in PRODUCTS:
            _make_linear(op, module)
    remove_dead_constants(module)
    _name_layers(module)
    name_values(module)


def remove_dead_constants(module: Module) -> None:
    for op in reversed(list(module.walk())):
        if op.name in (CONSTANT, *_MOVES) and not op.result.users:
            op.erase()
    drop_unused_resources(module, set(module.resources))


def _store_as_resources(module: Module) -> None:
    """A weight's text is twice its size, and would be decoded at each use."""
    for op in module.walk():
        if op.name == CONSTANT and op.read("value", str).startswith('dense<"0x'):
            array = known_value(op.result, module) if is_float(op.result) else None
            if array is not None and any(array.strides):
                set_constant(op.result, array, module)


def _capture_invariants(loop: Operation) -> None:
    """A constant that a loop carries unchanged is used where it is, and no longer carried."""
    condition, step = (region.blocks[0] for region in loop.regions)
    assert step.last is not None
    kept = []
    for index, value in enumerate(loop.operands):
        if constant_shape(value) and step.last.operands[index] is step.arguments[index]:
            for each in condition.arguments, step.arguments, loop.results:
                each[index].replace_uses(value)
        else:
            kept.append(index)
    for op in loop, step.last:
        op.set_operands([op.operands[index] for index in kept])
    for block in condition, step:
        block.arguments = [block.arguments[index] for index in kept]
    loop.results = [loop.results[index] for index in kept]
    for result in loop.results:
        result.id = ""  # They were numbered as a group.


def _fold(op: Operation, module: Module) -> None:
    """Rearrange a float constant that nothing else uses."""
    source = op.operands[0]
    if source.is_shared or not (is_float(source) and is_float(op.result) and is_static(op.result)):
        return
    if (array := _large_constant(source, module)) is None:
        return
    if op.name == "stablehlo.transpose":
        array = array.transpose(stablehlo.permutation(op))
    elif op.name == "stablehlo.slice":
        array = array[tuple(slice(r.start, r.stop, r.step) for r in stablehlo.slices(op))]
    array = array.astype(numpy_dtype(element_type(op.result.type)), copy=False)
    op.result.replace_uses(Ops(module, op).constant(array.reshape(declared_shape(op.result))))
    op.erase()


def _make_linear(op: Operation, module: Module) -> None:
    """Make a product with a constant one of rows by a matrix, if it is not yet."""
    layout = stablehlo.product(op)
    if as_linear(op) or layout.batch or not layout.contracted or not is_static(*op.operands):
        return
    summed, free = list(zip(*layout.contracted, strict=True)), (layout.left_free, layout.right_free)
    for side in 1, 0:
        ops, input = Ops(module, op), op.operands[1 - side]
        if found := _as_matrix(op.operands[side], summed[side], free[side], ops, module):
            break
    else:
        return
    (matrix, axis), leading = found, [declared_shape(input)[each] for each in free[1 - side]]
    channels = [declared_shape(op.operands[side])[each] for each in free[side]]
    rows = ops.transpose(input, [*free[1 - side], *summed[1 - side]])
    rows = ops.reshape(rows, [*leading, declared_shape(matrix)[axis]])
    type = TensorType((*leading, math.prod(channels)), element_type(op.result.type))
    product = ops.product(rows, matrix, (len(leading), axis), type)
    assert product.producer is not None
    add_aliases(product.producer, op.result.id)
    result = ops.reshape(product, [*leading, *channels])
    if side == 0:
        result = ops.transpose(result, np.roll(range(rank_of(result)), len(channels)).tolist())
    op.result.replace_uses(result)
    op.erase()


def _as_matrix(
    weight: Value, summed: Sequence[int], free: list[int], ops: Ops, module: Module
) -> tuple[Value, int] | None:
    """A constant matrix with the weight's elements, and its axis that is summed over."""
    if not free:
        return None
    op, axis = weight.producer, summed[0]
    if rank_of(weight) == 2:
        if op and op.name == "stablehlo.transpose":  # As of a table that is tied to the output.
            weight, axis = op.operands[0], stablehlo.permutation(op)[axis]
        return (weight, axis) if constant_shape(weight) else None
    if weight.is_shared or (array := _large_constant(weight, module)) is None:
        return None
    moved = array.transpose([*summed, *free])
    return ops.constant(moved.reshape(math.prod(moved.shape[: len(summed)]), -1)), 0


def _large_constant(value: Value, module: Module) -> Array | None:
    """Unless it is one element repeated, which must stay that small."""
    array = readable_value(value.producer, module) if value.producer else None
    return array if array is not None and array.size and any(array.strides) else None


def _name_layers(module: Module) -> None:
    """An exporter's location holds a whole call stack, and the same one for many ops."""
    numbers: dict[str, Iterator[int]] = defaultdict(count)
    for op in module.walk():
        if op.location and op.location.startswith("loc("):
            name = re.search(STRING, op.location)
            op.location = unquote(name[0]) if name else None
    layers = [op for op in module.walk() if op.location and (as_linear(op) or is_lookup(op))]
    repeats = Counter(op.location for op in layers)
    for op in layers:
        if op.location and repeats[op.location] > 1:
            op.location = f"{op.location}.{next(numbers[op.location])}"
