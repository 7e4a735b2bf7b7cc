"""Measuring how much of one tensor's rounding error reaches the outputs."""

import math
from collections.abc import Iterable, Mapping, Sequence

from quantsat.ir.core import Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.measure.fidelity import BROKEN, worst_by_output
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.outputs import as_arrays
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
        self._names, self._scoring = onnx.output_names(module), model.reference.scoring
        largest = max(map(model.sample_bytes, model.shapes), default=0)
        size = model.batch_size(largest, _LARGEST_TENSOR_BYTES)
        feeds = list(model.reference.samples.batches(indices, size))
        runs = self._stages.run([fed | onnx.bind_inputs(module, feed) for feed in feeds])
        self._runs = list(zip(feeds, runs, strict=True))

    def replacing(self, constants: Mapping[Value, Array]) -> float:
        return self._noise({self._copies[value]: array for value, array in constants.items()})

    def rounding(self, values: Iterable[Value]) -> float:
        return self._noise({self._switches[value]: ON for value in values})

    def _noise(self, changed: Mapping[Value, Array]) -> float:
        """The noise of all outputs together, which is at least that of the worst."""
        errors = []
        for feed, tensors in self._runs:
            expected = as_arrays(self._names, self._stages.outputs(tensors))
            try:
                actual = as_arrays(self._names, self._stages.rerun(tensors, changed))
            except RunError:  # The tensor was a shape or an index, computed in floats.
                return BROKEN
            errors.append(self._scoring.errors(expected, actual, feed))
        return sum(each.noise.measured for each in worst_by_output(self._scoring.findings(errors)))
