"""The output noise of each tensor of a model in each format, measured by running it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from quantsat.ir.core import Value
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.calibration import Calibration
from quantsat.solver.calibrate.observers import Channels
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.types import grid_of
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.probes import Probes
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
from quantsat.solver.read.weights import Constants, Weight
from quantsat.solver.targets import Format
from quantsat.solver.workers import in_parallel


@dataclass(frozen=True)
class _ConstantNoise:
    weights: dict[str, WeightNoise]
    vector: float


@dataclass(frozen=True)
class MeasuredNoise:
    """The cache holds its tables, so they go by value id."""

    names: Mapping[Format, str]
    channels: Mapping[Value, Channels]
    constants: _ConstantNoise
    smoothings: Mapping[str, Smoothing]
    activations: Mapping[str, float]
    unvouched: frozenset[Value]
    """The weights that may matter far more in use than the samples show."""

    @property
    def divisors(self) -> dict[Value, Array]:
        """For each input that may be smoothed, what to divide each of its channels by."""
        return {v: self.smoothings[v.id].divisors for v in self.channels if v.id in self.smoothings}

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        value, name = anchor.value, self.names[format]
        if format.is_dynamic:
            assert anchor.site is not None
            weights = self.constants.weights[anchor.site.op.operands[1].id]
            seen = self.channels.get(value) or Channels.ordinary(len(weights.channel_powers))
            divisors = self.smoothings[value.id].divisors if format.smoothed else None
            return weights.from_input(seen, format, divisors)
        if not format.weights:
            return self.activations[value.id] * grid_of(anchor, format).scale ** 2
        if value.id not in self.constants.weights:
            return self.constants.vector
        if smoothed:
            (layer,) = value.users
            return self.smoothings[layer.operands[0].id].noise[value.id][name]
        return self.constants.weights[value.id].by_format[name]


def measure_noise(
    graph: ConstraintGraph,
    constants: Constants,
    model: FloatModel | None,
    calibration: Calibration,
    unseen: Container[Value],
    encoder: Encoder,
    cache: Cache,
    progress: Progress,
) -> MeasuredNoise:
    """Without a model to run, each weight's relative error stands for the output's."""
    weights = list(constants.weights.values())

    def of_constants() -> _ConstantNoise:
        probed, vector = (
            _probe(model, calibration, encoder, cache, progress) if model else ({}, 0.0)
        )
        noises = in_parallel(
            lambda w: weight_noise(w, probed.get(w), graph.target, encoder), weights
        )
        return _ConstantNoise({w.value.id: n for w, n in zip(weights, noises, strict=True)}, vector)

    def of_smoothings() -> dict[str, Smoothing]:
        inputs = _smoothed_inputs(graph)

        def choose(input: Value) -> Smoothing:
            format, read = inputs[input]
            readers = [(constants.weights[each], measured.weights[each.id]) for each in read]
            return choose_smoothing(
                calibration.channels[input], format, readers, graph.target, encoder
            )

        return {v.id: each for v, each in zip(inputs, in_parallel(choose, inputs), strict=True)}

    def of_activations() -> dict[str, float]:
        if model is None:
            return {}
        return activation_noise(graph, model, calibration.probed, measured.weights, progress)

    def is_unvouched(weight: Weight) -> bool:
        return (
            measured.weights[weight.value.id].is_unreached
            or not weight.is_read_whole
            or weight.value in calibration.barely_reached
            or any(result in unseen for user in weight.value.users for result in user.results)
        )

    measured = cache.get("constant noise", _ConstantNoise, of_constants)
    return MeasuredNoise(
        {format: name for name, format in graph.target.formats.items()},
        calibration.channels,
        measured,
        cache.get("smoothings", dict[str, Smoothing], of_smoothings),
        cache.get("activations", dict[str, float], of_activations),
        frozenset(each.value for each in weights if model and is_unvouched(each)),
    )


def _probe(
    model: FloatModel, calibration: Calibration, encoder: Encoder, cache: Cache, progress: Progress
) -> tuple[dict[Weight, float], float]:
    if not (model.constants.weights or model.constants.vectors):
        return {}, 0.0
    probes = Probes(model, calibration.probed, {})
    return probe_weights(model, encoder, probes, cache, progress), vector_noise(
        model.constants.vectors, probes
    )


def _smoothed_inputs(graph: ConstraintGraph) -> dict[Value, tuple[Format, list[Value]]]:
    """Each tensor that a kernel may smooth, with that format and the weights that multiply it."""
    inputs: dict[Value, tuple[Format, list[Value]]] = {}
    for site in graph.sites:
        formats = (graph.format(anchor, k) for anchor in site.operands[:1] for k in site.kernels)
        if format := next((each for each in formats if each and each.smoothed), None):
            _, weights = inputs.setdefault(site.operands[0].value, (format, []))
            weights.append(site.op.operands[1])
    return inputs
