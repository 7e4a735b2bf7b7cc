"""The output noise of each tensor of an ONNX model in each format, measured by running it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from quantsat.ir.core import Value
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.calibration import Calibration
from quantsat.solver.calibrate.tallies import Channels
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.types import grid_of
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.probes import Probes
from quantsat.solver.prepare.weights import Constants, Weight
from quantsat.solver.price.activation_noise import activation_noise
from quantsat.solver.price.weight_noise import (
    Smoothing,
    WeightNoise,
    choose_smoothing,
    probe_weights,
    vector_noise,
    weight_noise,
)
from quantsat.solver.progress import Progress
from quantsat.solver.targets import Format
from quantsat.solver.workers import in_parallel


@dataclass(frozen=True)
class Calibrated:
    """What there is to measure with, when there are samples."""

    model: FloatModel
    calibration: Calibration
    probed: Sequence[int]
    """The samples to probe on. Those that rounding was fitted to would show too little noise."""
    unseen: Container[Value]
    """The tensors that the samples do not show as they will be in use."""


@dataclass(frozen=True)
class _ConstantNoise:
    weights: dict[str, WeightNoise]
    vector: float


class MeasuredNoise:
    """Measures everything as it is built, before any demand narrows the graph's kernels."""

    def __init__(
        self,
        graph: ConstraintGraph,
        constants: Constants,
        encoder: Encoder,
        calibrated: Calibrated | None,
        cache: Cache,
        progress: Progress,
    ) -> None:
        self._graph, self._constants, self._encoder = graph, constants, encoder
        self._calibrated, self._progress = calibrated, progress
        self._format_names = {format: name for name, format in graph.target.formats.items()}
        measured = cache.get("constant noise", _ConstantNoise, self._measure_constants)
        self._weights, self._vector = measured.weights, measured.vector
        self._smoothings = cache.get("smoothings", dict[str, Smoothing], self._choose_smoothings)
        self._activations = cache.get("activations", dict[str, float], self._measure_activations)

    def divisors(self, input: Value) -> Array:
        """What a smoothed kernel divides each of this input's channels by."""
        return self._smoothings[input.id].divisors

    def is_unvouched(self, value: Value) -> bool:
        """Whether this is a weight that may matter far more in use than the samples show."""
        if (weight := self._constants.weights.get(value)) is None or not self._calibrated:
            return False
        return (
            self._weights[value.id].is_unreached
            or not weight.is_read_whole
            or self._calibrated.calibration.barely_reaches(weight)
            or any(user.results[0] in self._calibrated.unseen for user in value.users)
        )

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        value, name = anchor.value, self._format_names[format]
        if format.is_dynamic:
            assert anchor.site is not None
            weights = self._weights[anchor.site.op.operands[1].id]
            seen = self._calibrated.calibration.channels(value) if self._calibrated else None
            return weights.from_input(
                seen or Channels.ordinary(len(weights.column_powers)),
                format,
                self.divisors(value) if format.smoothed else None,
            )
        if not format.weights:
            return self._activations[value.id] * grid_of(anchor, format).scale ** 2
        if (weight := self._constants.weights.get(value)) is None:
            return self._vector
        if smoothed:
            assert weight.layer is not None
            return self._smoothings[weight.layer.input.id].noise[value.id][name]
        return self._weights[value.id].by_format[name]

    def _measure_constants(self) -> _ConstantNoise:
        weights, target = list(self._constants.weights.values()), self._graph.target
        probed, vector = self._probe_constants(weights)
        noises = in_parallel(
            lambda w: weight_noise(w, probed.get(w), target, self._encoder), weights
        )
        by_id = {weight.value.id: noise for weight, noise in zip(weights, noises, strict=True)}
        return _ConstantNoise(by_id, vector)

    def _probe_constants(self, weights: Sequence[Weight]) -> tuple[dict[Weight, float], float]:
        if (calibrated := self._calibrated) is None:
            return {}, 0.0
        probes = Probes(calibrated.model, calibrated.probed, {})
        probed = probe_weights(weights, self._encoder, probes, self._progress)
        return probed, vector_noise(self._constants.vectors, probes)

    def _choose_smoothings(self) -> dict[str, Smoothing]:
        inputs = _smoothed_inputs(self._graph)

        def choose(input: Value) -> Smoothing:
            assert self._calibrated is not None
            format, weights = inputs[input]
            readers = [(self._constants.weights[each], self._weights[each.id]) for each in weights]
            channels = self._calibrated.calibration.channels(input)
            assert channels is not None
            return choose_smoothing(channels, format, readers, self._graph.target, self._encoder)

        return {v.id: each for v, each in zip(inputs, in_parallel(choose, inputs), strict=True)}

    def _measure_activations(self) -> dict[str, float]:
        if (calibrated := self._calibrated) is None:
            return {}
        return activation_noise(self._graph, calibrated.model, calibrated.probed, self._progress)


def _smoothed_inputs(graph: ConstraintGraph) -> dict[Value, tuple[Format, list[Value]]]:
    """Each tensor that a kernel may smooth, with that format and the weights that multiply it."""
    inputs: dict[Value, tuple[Format, list[Value]]] = {}
    for site in graph.sites:
        formats = (graph.format(anchor, k) for anchor in site.operands[:1] for k in site.kernels)
        if format := next((each for each in formats if each and each.smoothed), None):
            _, weights = inputs.setdefault(site.operands[0].value, (format, []))
            weights.append(site.op.operands[1])
    return inputs
