"""Measuring how much of one tensor's rounding error reaches the outputs."""

import math
from collections.abc import Iterable, Mapping, Sequence

from quantsat.ir.core import Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.measure.fidelity import BROKEN, comparable, noises, output_errors
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.stages import Stages
from quantsat.solver.measure.switches import OFF, ON, Rounding, add_switch
from quantsat.solver.runtime import RunError

_FEWEST_SAMPLES, _MOST_SAMPLES = 2, 16
# Batches with larger tensors run slower, as they miss the processor's cache.
_LARGEST_TENSOR_BYTES = 1 << 23


def probe_count(model: FloatModel) -> int:
    """The fewer outputs a sample has, the less it says of how an error spreads: 8 for 1,000."""
    outputs = sum(math.prod(model.shapes.get(v, ())) for v in onnx.output_values(model.module))
    wanted: int = round(8 * (1000 / max(outputs, 1)) ** 0.25)
    return min(max(wanted, _FEWEST_SAMPLES), _MOST_SAMPLES)


class Probes:
    """Runs a few samples with one change to the float model, and gives the noise that it causes.

    Noise adds up well enough that each tensor can be measured alone. The model is loaded once for
    all changes, since loading it costs more than running it. It is set up either for `rounding`
    the tensors in `roundings`, or if there are none, for `replacing` constants.
    """

    def __init__(
        self, model: FloatModel, indices: Sequence[int], roundings: Mapping[Value, Rounding]
    ) -> None:
        module, ops, self._copies = onnx.clone(model.module)
        constants = model.bulky() if roundings else model.replaceable()
        fed = {self._copies[value]: array for value, array in constants.items()}
        sizes = {self._copies[v]: len(indices) * model.sample_bytes(v) for v in model.shapes}
        self._switches: dict[Value, Value] = {}
        for value, (type, users) in roundings.items():
            copy = self._copies[value]
            choice = add_switch(module, copy, Rounding(type, {ops[user] for user in users}))
            self._switches[value], sizes[choice.result] = choice.operands[0], sizes.get(copy, 0)
        switches = dict.fromkeys(self._switches.values(), OFF)
        weights = {value for value, array in fed.items() if array.ndim > 1}
        fed |= switches
        self._stages = Stages(module, fed, switches or weights, sizes)
        self._names, self._signals = onnx.output_names(module), model.reference.signals
        largest = max(map(model.sample_bytes, model.shapes), default=0)
        size = model.batch_size(largest, _LARGEST_TENSOR_BYTES)
        self._runs = [
            (feed, self._stages.run(fed | onnx.bind_inputs(module, feed)))
            for feed in model.reference.samples.batches(indices, size)
        ]

    def replacing(self, constants: Mapping[Value, Array]) -> float:
        return self._noise({self._copies[value]: array for value, array in constants.items()})

    def rounding(self, values: Iterable[Value]) -> float:
        return self._noise({self._switches[value]: ON for value in values})

    def _noise(self, changed: Mapping[Value, Array]) -> float:
        """The noise of all outputs together, which is at least that of the worst."""
        errors = []
        for feed, tensors in self._runs:
            expected = comparable(self._names, self._stages.outputs(tensors))
            try:
                actual = dict(zip(self._names, self._stages.rerun(tensors, changed), strict=True))
            except RunError:  # The tensor was a shape or an index, computed in floats.
                return BROKEN
            errors.append(output_errors(expected, actual, feed))
        return sum(noise.measured for noise in noises(errors, self._signals).values())
