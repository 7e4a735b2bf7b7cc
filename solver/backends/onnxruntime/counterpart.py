"""Any quantizer's ONNX model beside its float one, matched by the names that both have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import Linear, as_linear, clamp_bounds
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.branches.joining import BRANCH, JOINED
from quantsat.solver.backends.onnxruntime.draws import drawing_ops
from quantsat.solver.backends.onnxruntime.inspect.fragment import Fragment, steps_of
from quantsat.solver.backends.onnxruntime.releases import named, oldest_release
from quantsat.solver.backends.onnxruntime.runtime import Purpose
from quantsat.solver.backends.onnxruntime.saved import SavedModel
from quantsat.solver.backends.onnxruntime.source import Source
from quantsat.solver.measure.drift import LayerResults, layer_results, require_same_names, some_rows
from quantsat.solver.measure.running import Outputs, Runner
from quantsat.solver.metrics.outputs import real_positions
from quantsat.solver.samples.feeds import Feed


@dataclass(frozen=True)
class _Reordered:
    session: Any
    names: Sequence[str]

    def run(self, feed: Mapping[str, Array]) -> Outputs:
        return list(self.session.run(feed, self.names))


class OnnxCounterpart(SavedModel):
    def __init__(self, quantized: Source, original: Source, name: str) -> None:
        super().__init__(quantized.path, quantized.bytes)
        self._ours, self._theirs = (
            onnx.read(each.path, interface=each.interface) for each in (original, quantized)
        )
        self.draws = bool(drawing_ops(self._theirs))
        self.needs = f"onnxruntime>={named(oldest_release(self._theirs))}"
        ours, theirs = (
            (onnx.input_names(each), onnx.output_names(each)) for each in (self._ours, self._theirs)
        )
        require_same_names(ours, theirs, name)

    def load(self) -> Runner:
        return _Reordered(super().load(), onnx.output_names(self._ours))

    def require_valid(self) -> None:
        """It is not ours to refuse."""

    def layers(self, feeds: Sequence[Feed]) -> Iterator[LayerResults]:
        if not (twins := _twins(self._ours, self._theirs)):
            return
        watched = [layer.op.result for layer in twins], list(twins.values())
        fragments = [
            Fragment(module, steps_of(module), list(dict.fromkeys(values)), (), Purpose.AS_WRITTEN)
            for module, values in zip((self._ours, self._theirs), watched, strict=True)
        ]
        rows: dict[Linear, list[Array]] = {}
        for feed in feeds:
            ours = fragments[0].run(onnx.bind_inputs(self._ours, feed))
            theirs = fragments[1].run(onnx.bind_inputs(self._theirs, feed))
            for layer, twin in twins.items():
                if (expected := ours[layer.op.result]).size == theirs[twin].size > 0:
                    pair = np.stack([expected, theirs[twin].reshape(expected.shape)])
                    rows.setdefault(layer, []).append(self._rows(layer, pair, feed))
        yield from layer_results(steps_of(self._ours), {each.op: rows[each] for each in rows})

    def _rows(self, layer: Linear, pair: Array, feed: Feed) -> Array:
        """[2, rows, channels]. A quantizer may have made the clamp after a layer a part of it."""
        users = list(layer.op.result.users)
        if len(users) == 1 and (bounds := clamp_bounds(users[0], self._ours)):
            pair = pair.clip(*bounds)
        if layer.window:
            pair = np.moveaxis(pair, 2, -1)
        elif (real := real_positions(pair[0], feed)) is not None:
            pair = pair[:, real]
        return some_rows(pair)


def _twins(ours: Module, theirs: Module) -> dict[Linear, Value]:
    """For each float layer, the tensor of its result's name, or else that of its node's name."""
    steps = steps_of(theirs)
    by_node = {op.location: op.results[0] for op in steps if op.location and op.results}
    by_tensor = {value.id: value for op in steps for value in op.results}
    twins = {}
    for layer in filter(None, map(as_linear, steps_of(ours))):
        # Names that are mere numbers, as tools give them, may be another tensor's by chance.
        is_told = not layer.op.result.id.lstrip("_%").isdigit()
        name = layer.op.location or ""
        if name + BRANCH in by_node and name + JOINED not in by_node:
            continue  # Some of its neurons are computed elsewhere.
        twin = by_node.get(name + JOINED) or by_node.get(name)
        if twin := twin or (by_tensor.get(layer.op.result.id) if is_told else None):
            twins[layer] = _as_rounded(twin)
    return twins


def _as_rounded(value: Value) -> Value:
    """After the rounding that follows it, if one does."""
    for name in "onnx.QuantizeLinear", "onnx.DequantizeLinear":
        if value.users and all(user.name == name for user in value.users):
            value = next(iter(value.users)).result
    return value
