"""Measuring how much of one tensor's rounding error reaches the outputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.observe import Stream
from quantsat.solver.measure.bench import Bench, Rounding
from quantsat.solver.measure.fidelity import BROKEN, Noise, comparable, sample_errors
from quantsat.solver.runtime import RunError

_FEWEST_SAMPLES, _MOST_SAMPLES = 2, 16


def probe_count(output_elements: int, available: int) -> int:
    """The fewer outputs a sample has, the less it says of how an error spreads: 8 for 1,000."""
    wanted = round(8 * (1000 / max(output_elements, 1)) ** 0.25)
    return int(min(max(wanted, _FEWEST_SAMPLES), _MOST_SAMPLES, available))


class Probes:
    """Noise adds up well enough that each tensor can be measured alone."""

    def __init__(
        self,
        stream: Stream,
        indices: Sequence[int],
        signals: Mapping[str, float],
        rounded: Mapping[Value, Rounding] | None = None,
    ) -> None:
        self._bench = Bench(stream.module, stream.fed, rounded=rounded)
        self._names, self._signals = onnx.output_names(stream.module), signals
        self._feeds = list(stream.samples.batches(indices, stream.largest_batch))
        self._expected = [comparable(self._names, self._bench.outputs(f)) for f in self._feeds]

    def noise(
        self, replaced: Mapping[Value, Array] | None = None, rounded: Value | None = None
    ) -> float:
        """The noise of all outputs together, which is at least that of the worst."""
        errors: dict[str, list[Array]] = {name: [] for name in self._signals}
        for feed, expected in zip(self._feeds, self._expected, strict=True):
            try:
                outputs = self._bench.outputs(feed, replaced, rounded)
            except RunError:  # The tensor was a shape or an index, computed in floats.
                return BROKEN
            actual = dict(zip(self._names, outputs, strict=True))
            for name, found in errors.items():
                found.append(sample_errors(expected[name], actual[name], feed))
        return sum(
            Noise.of(np.concatenate(found, axis=1), self._signals[name]).measured
            for name, found in errors.items()
        )
