"""Measuring how much of one tensor's rounding error reaches the outputs."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from quantsat.ir.core import Value
from quantsat.ir.tensors import Array
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import FakeQuantization, RunError
from quantsat.solver.metrics.bounds import BROKEN
from quantsat.solver.metrics.kl import KL_PER_NOISE, SmallDivergence
from quantsat.solver.metrics.outputs import as_arrays
from quantsat.solver.metrics.sqnr import worst_by_output
from quantsat.solver.read.decoding import PROMPT_TOKENS

_FEWEST_SAMPLES, _USUAL_SAMPLES, _MOST_SAMPLES = 2, 3, 16
# Batches with larger tensors run slower, as they miss the processor's cache.
_LARGEST_TENSOR_BYTES = 1 << 23
_PROBED_TOKENS, _MOST_SEQUENCES = 256, 8


def probe_count(model: FloatModel) -> int:
    """The fewer outputs a sample has, the less it says of how an error spreads: 3 for 1,000."""
    if decoding := model.program.decoding:
        samples, indices = model.reference.samples, model.reference.split.calibration
        lengths = (samples[index][decoding.tokens].size for index in indices[:_MOST_SEQUENCES])
        totals = accumulate(min(length, PROMPT_TOKENS) for length in lengths)
        return min(sum(total < _PROBED_TOKENS for total in totals) + 1, _MOST_SEQUENCES)
    outputs = sum(math.prod(model.shapes.get(v, ())) for v in model.program.outputs)
    wanted: int = round(_USUAL_SAMPLES * (1000 / max(outputs, 1)) ** 0.27)
    return min(max(wanted, _FEWEST_SAMPLES), _MOST_SAMPLES)


class Probes:
    """Runs a few samples with one change to the float model, and gives the noise that it causes.

    Noise adds up well enough that each tensor can be measured alone. The model is loaded once for
    all changes, since loading it costs more than running it. It is set up either for `rounding`
    the tensors in `roundings`, or if there are none, for `replacing` constants.
    """

    def __init__(
        self, model: FloatModel, indices: Sequence[int], roundings: Mapping[Value, FakeQuantization]
    ) -> None:
        self._names, self._scoring = model.program.output_names, model.reference.scoring
        largest = max(map(model.sample_bytes, model.shapes), default=0)
        size = model.batch_size(largest, _LARGEST_TENSOR_BYTES)
        self._feeds = list(model.reference.samples.batches(indices, size))
        if decoding := model.program.decoding:
            self._feeds = [decoding.cut(feed, PROMPT_TOKENS) for feed in self._feeds]
        sizes = {value: len(indices) * model.sample_bytes(value) for value in model.shapes}
        self._variants = model.inspector.variants(self._feeds, sizes, roundings)
        self._expected = [as_arrays(self._names, each) for each in self._variants.outputs({}, ())]
        logits = (each for outputs in self._expected for each in outputs.values())
        self._divergence = SmallDivergence(list(logits)) if decoding else None

    def replacing(self, constants: Mapping[Value, Array]) -> float:
        return self._noise(constants, ())

    def rounding(self, values: Collection[Value]) -> float:
        return self._noise({}, values)

    def _noise(self, replaced: Mapping[Value, Array], rounded: Collection[Value]) -> float:
        """The noise of all outputs together, which is at least that of the worst."""
        try:
            runs = self._variants.outputs(replaced, rounded)
        except RunError:  # The tensor was a shape or an index, computed in floats.
            return BROKEN
        if self._divergence:
            return self._divergence([logits for (logits,) in runs]) / KL_PER_NOISE
        errors = [
            self._scoring.errors(expected, as_arrays(self._names, outputs), feed)
            for expected, outputs, feed in zip(self._expected, runs, self._feeds, strict=True)
        ]
        return sum(each.noise.measured for each in worst_by_output(self._scoring.findings(errors)))
