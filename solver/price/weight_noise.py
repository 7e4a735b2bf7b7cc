"""The output noise of each weight in each format.

One format is measured by running the model. That gives the weight's gain: how much of the error in
its layer's output reaches the model's. Every other format's noise is its error times that gain.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.observers import Channels
from quantsat.solver.calibrate.smoothing import input_error, smoothings
from quantsat.solver.encode.balance import DECODING_FORMAT
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.estimate import ErrorEstimator
from quantsat.solver.encode.weights import decode
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.grouping import noise_of_each
from quantsat.solver.measure.probes import Probes
from quantsat.solver.progress import Progress
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format, Target

_PROBED = Format(bits=8, limit=127, weights=True, granularity="channel")
_COARSE = Format(bits=4, weights=True, granularity="channel")


@dataclass(frozen=True)
class WeightNoise:
    by_format: dict[str, float]
    gain: float
    is_unreached: bool
    """Whether no sample led to the weight, as in a branch that none took."""
    channel_powers: Array
    """For each input channel, the sum of the squares of its weights."""
    has_window: bool

    def from_input(self, channels: Channels, format: Format, smoothing: Array | None) -> float:
        """The noise from rounding the layer's input with a scale that is taken at run time."""
        return self.gain * input_error(
            channels, self.channel_powers, format, smoothing, is_by_row=not self.has_window
        )


@dataclass(frozen=True)
class Smoothing:
    divisors: Array
    noise: dict[str, dict[str, float]]
    """With these divisors, by the id of each weight that reads the input, and then by format."""


def probe_weights(
    model: FloatModel, encoder: Encoder, probes: Probes, cache: Cache, progress: Progress
) -> dict[Weight, float]:
    """The noise that each weight causes in the format that is measured."""

    def probe(group: Sequence[Weight]) -> float:
        # A router's or a threshold's choices may all survive a small error. A larger one shows how
        # many flip, which is in step with the error's amplitude.
        return noise(group, _PROBED) or noise(group, _COARSE) / 2 ** (_PROBED.bits - _COARSE.bits)

    def noise(group: Sequence[Weight], usual: Format) -> float:
        replaced: dict[Value, Array] = {}
        for weight in group:
            encoded = encoder.encode(weight, format := _measured_format(weight, usual))
            replaced[weight.value] = decode(weight, format, encoded)
            replaced |= encoder.corrected_bias(weight, encoded)
        return probes.replacing(replaced)

    def remembered(group: Sequence[Weight]) -> float:
        """So that a job which was killed goes on from here."""
        name = f"probe {[weight.value.id for weight in group]}"
        return cache.get(name, float, lambda: float(probe(group)))

    # Only a probe of its own can show that no sample takes a weight's branch.
    block, weights = model.program.entry, list(model.constants.weights.values())
    in_branches = {w for w in weights if all(user.block is not block for user in w.value.users)}
    return noise_of_each(weights, remembered, progress, (0.4, 0.65), apart=in_branches)


def weight_noise(
    weight: Weight, noise: float | None, target: Target, encoder: Encoder
) -> WeightNoise:
    """`noise` is from `probe_weights`, if there were samples to probe with."""
    estimator = ErrorEstimator(weight, encoder)
    powers = np.einsum("gck,gck->gk", estimator.matrix, estimator.matrix, dtype=np.float64)
    if (error := estimator.error(_measured_format(weight))) and noise:
        gain = noise / error
    else:
        # Never reached by a sample, or not measured: take its relative error to be the output's.
        signal = float((powers * estimator.importance).sum())
        gain = 1 / signal if signal else 0.0
    is_unreached = error > 0 and noise == 0
    by_format, by_channel = _by_format(estimator, gain, target), _by_channel(weight, powers, np.add)
    has_window = bool(weight.layer and weight.layer.window)
    return WeightNoise(by_format, gain, is_unreached, by_channel, has_window)


def vector_noise(vectors: Mapping[Value, Array], probes: Probes) -> float:
    """The noise of a vector in float16. That is so nearly exact that one mean serves them all."""
    halved = {value: each.astype(np.float16).astype(each.dtype) for value, each in vectors.items()}
    return probes.replacing(halved) / len(halved) if halved else 0.0


def choose_smoothing(
    channels: Channels,
    format: Format,
    readers: Sequence[tuple[Weight, WeightNoise]],
    target: Target,
    encoder: Encoder,
) -> Smoothing:
    """The divisors of one input that leave the least noise in all the layers that read it."""
    layers = [(ErrorEstimator(weight, encoder), each) for weight, each in readers]
    extents = np.max(
        [_by_channel(each.weight, np.abs(each.matrix).max(1), np.maximum) for each, _ in layers],
        axis=0,
    )

    def noise(divisors: Array) -> float:
        return sum(
            each.gain * estimator.error(_PROBED, divisors)
            + each.from_input(channels, format, divisors)
            for estimator, each in layers
        )

    best = min(smoothings(channels.extents, extents), key=noise)
    by_weight = {
        estimator.weight.value.id: _by_format(estimator, each.gain, target, best)
        for estimator, each in layers
    }
    return Smoothing(best, by_weight)


def _measured_format(weight: Weight, usual: Format = _PROBED) -> Format:
    """Most of a decoding step's weights end up in that one, so the encoding serves again."""
    return DECODING_FORMAT if weight.is_decoding else usual


def _by_channel(weight: Weight, columns: Array, combine: np.ufunc) -> Array:
    """Figures that are not negative, from [groups, fan-in] to one for each input channel."""
    if weight.layer is None:
        return columns.ravel()
    channels = weight.layer.channels_by_column
    combined = np.zeros((len(columns), channels.max() + 1), columns.dtype)
    combine.at(combined.T, channels, columns.T)
    return combined.ravel()


def _by_format(
    estimator: ErrorEstimator, gain: float, target: Target, smoothing: Array | None = None
) -> dict[str, float]:
    return {
        name: gain * estimator.error(format, smoothing)
        for name, format in target.formats.items()
        if format.weights and estimator.weight.fits(format)
    }
