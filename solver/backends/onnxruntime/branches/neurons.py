"""Outlier neurons: the few in a perceptron's hidden layer that far outgrow the others.

Transformers have them, and they set the scale both of the hidden tensor and of the weights that
read it. A branch computes them in float. In the wide layers, an ordinary neuron's copy takes each
one's place, with no weights after it, so every size stays a multiple of what it was.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import Linear, as_linear, constant_shape
from quantsat.ir.tensors import Array, known_value, set_constant
from quantsat.ir.types import F32, element_type
from quantsat.solver.backends.onnxruntime.branches.joining import branch_op, join
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.observe import input_channels
from quantsat.solver.measure.float_model import FloatModel

_ELEMENTWISE = {
    f"onnx.{name}"
    for name in (
        *("Add", "Div", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu"),
        *("Mul", "Pow", "Relu", "Sigmoid", "Sub", "Tanh"),
    )
}
_LEAST_WEIGHTS = 1 << 17  # Beside a smaller layer, the branch's ops would take time that shows.
_MOST_SAMPLES, _MOST_NEURONS = 24, 8
# Extents, over that of the largest neuron that cannot be moved.
_WORTH_A_BRANCH, _WORTH_MOVING = 2.0, 1.3


@dataclass(frozen=True)
class Outliers:
    ops: Sequence[Operation]
    """From the layers that make the hidden tensor up to that tensor, in running order."""
    reader: Linear
    neurons: Array
    stand_in: int

    def move(self, module: Module) -> None:
        last, copies = self.reader.op, dict[Value, Value]()

        def split(value: Value, axis: int, *, is_read: bool = False) -> Value:
            array = known_value(value, module)
            assert array is not None
            kept = np.moveaxis(array.copy(), axis, 0)
            kept[self.neurons] = 0 if is_read else kept[self.stand_in]
            set_constant(value, np.moveaxis(kept, 0, axis), module)
            return last.insert_before(onnx.constant(module, array.take(self.neurons, axis))).result

        def copy(op: Operation, *operands: Value) -> Value:
            return last.insert_before(branch_op(op, op.name, *operands, **op.attributes)).result

        for op in self.ops:
            copies |= {value: split(value, axis) for value, axis in _by_neuron(op).items()}
            copies[op.result] = copy(op, *(copies.get(value, value) for value in op.operands))
        weights = split(last.operands[1], 1 - self.reader.axis, is_read=True)
        join(last, copy(last, copies[self.reader.input], weights))


def find_outliers(model: FloatModel, cache: Cache) -> Iterator[Outliers]:
    steps = {op: step for step, op in enumerate(model.program.entry)}
    layers = map(as_linear, model.program.entry)
    hidden = {
        layer: sorted(between, key=steps.__getitem__)
        for layer in layers
        if layer and (between := _hidden_ops(layer, model))
    }
    if not hidden:
        return
    found = cache.get("neurons", dict[str, Array], lambda: _extents(model, list(hidden)))
    changed: set[Operation] = set()
    for layer, ops in hidden.items():
        # Of two perceptrons that share a layer, only the first can have a branch.
        if (extents := found.get(layer.input.id)) is None or not changed.isdisjoint(ops):
            continue
        order = np.argsort(-extents, kind="stable")
        largest, rest = order[:_MOST_NEURONS], extents[order[_MOST_NEURONS]]
        if extents.max() > _WORTH_A_BRANCH * rest:
            neurons = largest[extents[largest] > _WORTH_MOVING * rest]
            changed |= {*ops, layer.op}
            yield Outliers(ops, layer, neurons, int(order[len(order) // 2]))


def _extents(model: FloatModel, layers: Sequence[Linear]) -> dict[str, Array]:
    seen = input_channels(model, layers, _MOST_SAMPLES)
    return {value.id: channels.extents for value, channels in seen.items()}


def _hidden_ops(reader: Linear, model: FloatModel) -> set[Operation]:
    """The layers before it, and the ops between, if those keep neurons apart and serve no other."""
    width, weights = reader.fan_in, reader.op.operands[1]
    is_wide = width > 4 * _MOST_NEURONS and np.prod(reader.weight_shape) >= _LEAST_WEIGHTS
    if reader.window or weights.is_shared or element_type(weights.type) != F32 or not is_wide:
        return set()
    if known_value(weights, model.program.module) is None:
        return set()  # It is sparse.
    ops, pending = set[Operation](), [reader.input]
    while pending:
        value = pending.pop()
        if (op := value.producer) in ops:
            continue
        if op is None or model.shapes.get(value, ())[-1:] != (width,):
            return set()
        if op.name in _ELEMENTWISE:
            pending += (each for each in op.operands if constant_shape(each) is None)
        elif (
            not (layer := as_linear(op))
            or layer.window
            or op.operands[2:] not in ([], [layer.bias])
        ):
            return set()
        for constant, axis in _by_neuron(op).items():
            array = known_value(constant, model.program.module)
            if constant.is_shared or array is None or array.shape[axis] != width:
                return set()
        ops.add(op)
    users = {user for op in ops for user in op.result.users}
    is_closed = users <= {*ops, reader.op} and not any(map(as_linear, users - {reader.op}))
    is_added = any(each.producer in ops for each in reader.op.operands[2:])
    return ops if is_closed and not is_added else set()


def _by_neuron(op: Operation) -> Mapping[Value, int]:
    """The op's constants that differ from neuron to neuron, each with that axis."""
    if layer := as_linear(op):
        return {op.operands[1]: layer.axis} | dict.fromkeys(op.operands[2:], -1)
    return {each: -1 for each in op.operands if (constant_shape(each) or (1,))[-1] != 1}
