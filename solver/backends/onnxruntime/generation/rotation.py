"""Turning a decoder's residual stream at random, which spreads its few large channels over all.

The rotation is folded into the weights, so it takes no time. Only a tied table needs one small
matrix more, before the output layer.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import Linear, as_linear, is_lookup
from quantsat.ir.interfaces.onnx import MATMUL
from quantsat.ir.naming import name_values
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.generation.link import Linked
from quantsat.solver.backends.onnxruntime.generation.stream import Stream, find_stream
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.hessian import factorize
from quantsat.solver.calibrate.observers import MomentObserver
from quantsat.solver.encode.balance import DECODING_FORMAT
from quantsat.solver.encode.weights import Settings, decode, encode
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.read.weights import Weight
from quantsat.solver.workers import in_parallel, streamed

_TRIED_LAYERS, _TRIED_SAMPLES, _TRIED_CHANNELS, _WIDEST_TRIED = 12, 12, 96, 4096
_LEAST_GAIN = 1e-6  # A shift is divided by it.


def rotate(linked: Linked, model: FloatModel, cache: Cache) -> bool:
    """If the stream can be turned, and a few layers show less error for it."""
    tables = [each for each in model.constants.weights.values() if each.is_table]
    starts = [u.result for each in tables for u in each.value.users if is_lookup(u)]
    if not starts or starts[0] not in model.shapes or tables[0].array.dtype != np.float32:
        return False
    if (stream := find_stream(linked.module, starts[0], model.shapes)) is None:
        return False
    rotation = _Rotation(linked.module, stream, model.shapes[starts[0]][-1])
    if not (rotation.is_exact and cache.get("rotation pays", bool, lambda: _pays(rotation, model))):
        return False
    for layer in filter(rotation.is_tied, stream.readers):
        _insert_before(layer, rotation.before_tied(layer), linked)
    linked.replace(rotation.constants())
    return True


class _Rotation:
    def __init__(self, module: Module, stream: Stream, width: int) -> None:
        self._module, self.stream, self._matrix = module, stream, _random_rotation(width)

    @property
    def is_exact(self) -> bool:
        shifted = (norm for norm in self.stream.readers.values() if norm.shift)
        return all(np.abs(self._array(norm.gain)).min() > _LEAST_GAIN for norm in shifted)

    def is_tied(self, layer: Linear) -> bool:
        return layer.op.operands[1] in self.stream.added

    def constants(self) -> Iterator[tuple[Value, Array]]:
        for value in self.stream.added:
            yield value, self._array(value) @ self._matrix
        layers = {each.op: each for each in (*self.stream.writers, *self.stream.readers)}
        untied = [layer for layer in layers.values() if not self.is_tied(layer)]
        yield from streamed(lambda layer: (layer.op.operands[1], self.weights(layer)), untied)
        for gain, shift in dict.fromkeys(self.stream.readers.values()):
            yield gain, np.ones_like(self._array(gain))
            if shift:
                yield shift, self._array(shift) / self._array(gain) @ self._matrix

    def weights(self, layer: Linear) -> Array:
        matrix = np.moveaxis(self._array(layer.op.operands[1]), layer.axis, 0)
        if (gain := self._gain(layer)) is not None:
            matrix = matrix @ (gain[:, None] * self._matrix)
        if any(layer.op is writer.op for writer in self.stream.writers):
            matrix = self._matrix.T @ matrix
        return np.ascontiguousarray(np.moveaxis(matrix, 0, layer.axis))

    def turned(self, layer: Linear, rows: Array) -> tuple[Array, Array]:
        """The weights that a layer would have, and the rows that it would get in place of these."""
        if self.is_tied(layer):
            return self._array(layer.op.operands[1]) @ self._matrix, rows @ self._matrix
        gain = self._gain(layer)
        return self.weights(layer), rows if gain is None else np.nan_to_num(
            rows / gain
        ) @ self._matrix

    def before_tied(self, layer: Linear) -> Array:
        return np.asarray(self._matrix.T * self._gain(layer) @ self._matrix)

    def _gain(self, layer: Linear) -> Array | None:
        norms = (norm for reader, norm in self.stream.readers.items() if reader.op is layer.op)
        return next((self._array(norm.gain) for norm in norms), None)

    def _array(self, value: Value) -> Array:
        array = onnx.known_value(value, self._module)
        assert array is not None
        return array


def _random_rotation(width: int) -> Array:
    """One that keeps every row's mean, which a layer normalization takes off."""
    basis, inner = np.eye(width), np.eye(width)
    basis[:, 0] = 1
    basis = np.linalg.qr(basis).Q
    inner[1:, 1:] = np.linalg.qr(np.random.default_rng(0).normal(size=(width - 1, width - 1))).Q
    return np.asarray(basis @ inner @ basis.T, np.float32)


def _pays(rotation: _Rotation, model: FloatModel) -> bool:
    """By some layers' errors, each counted for as many weights as it stands for."""
    turned = {each.op for each in (*rotation.stream.readers, *rotation.stream.writers)}
    weights = model.constants.weights.values()
    layers = {each: layer for each in weights if (layer := each.layer) and layer.op in turned}
    tied = [each for each in layers if each.is_table]
    others = [each for each in layers if not each.is_table and layers[each].fan_in <= _WIDEST_TRIED]
    drawn = [others[at] for at in np.random.default_rng(0).permutation(len(others))[:_TRIED_LAYERS]]
    counts = [each.array.size for each in tied]
    counts += [sum(each.array.size for each in others) // len(drawn) for _ in drawn]
    if not counts:
        return False
    feeds = model.reference.samples.batches(model.reference.split.calibration[:_TRIED_SAMPLES], 1)
    inputs = dict.fromkeys(layers[each].input for each in tied + drawn)
    runs = [run for _, run in model.inspector.watch(list(inputs), feeds)]

    def growth(weight: Weight) -> float:
        layer = layers[weight]
        rows = np.concatenate([run[layer.input].reshape(-1, layer.fan_in) for run in runs])
        after = _error(weight, *rotation.turned(layer, rows))
        return math.log(after / _error(weight, weight.array, rows))

    return float(np.average(list(in_parallel(growth, tied + drawn)), weights=counts)) < 0


def _error(weight: Weight, array: Array, rows: Array) -> float:
    """Of some channels of a layer, on rows that they were not fitted to."""
    step = max(weight.channels // _TRIED_CHANNELS, 1)
    some = replace(weight, array=np.moveaxis(array, weight.axis or 0, 0)[::step], axis=0)
    held_out, observer = len(rows) // 4, MomentObserver(1, rows.shape[1], 1)
    observer.add(rows[None, held_out:])
    hessian = factorize(observer.moments(), centred=False)
    encoded = encode(some, DECODING_FORMAT, hessian, Settings(None, None, short_scales=False))
    errors = rows[:held_out] @ (decode(some, DECODING_FORMAT, encoded) - some.array).T
    return float(np.square(errors).sum()) + 1e-30


def _insert_before(layer: Linear, matrix: Array, linked: Linked) -> None:
    """In the linked program, and in its graph."""
    table, (module,) = layer.op.operands[1], linked.modules.values()
    originals = (value for value, twin in linked.twins.items() if twin is table)
    twin = _insert(linked.module, [layer.op], matrix)
    readers = [user for value in originals for user in value.users if as_linear(user)]
    linked.twins[_insert(module, readers, matrix)] = twin
    name_values(linked.module)


def _insert(module: Module, readers: Sequence[Operation], matrix: Array) -> Value:
    constant = onnx.main_block(module).prepend(onnx.constant(module, matrix, "last gain")).result
    for op in readers:
        input = op.operands[0]
        product = Operation(
            MATMUL, [input, constant], [Value(input.type)], location=f"{op.place}/gain"
        )
        op.set_operand(0, op.insert_before(product).result)
    return constant
