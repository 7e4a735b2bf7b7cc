"""The output noise of each weight in each format.

One format is measured by running the model. That gives the weight's gain: how much of the error in
its layer's output reaches the model's. Every other format's noise is its error times that gain.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.cache import Arrays
from quantsat.solver.calibrate.smoothing import extents_of, input_error, smoothings
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.weights import Encoding, decode, estimate_error
from quantsat.solver.prepare.weights import Weight
from quantsat.solver.price.probes import Probes
from quantsat.solver.targets import Format

PROBED = Format(bits=8, limit=127, weights=True, granularity="channel")


def price_weight(
    weight: Weight, formats: Mapping[str, Format], encoder: Encoder, probes: Probes | None
) -> Arrays:
    """The `gain`, the `noise` in each format, whether it is `unreached` by the samples, and for a
    matrix, its columns' `powers` and `extents`."""
    matrix, encoding = weight.matrix(), encoder.encoding(weight)
    errors = {
        name: estimate_error(weight, matrix, each, encoding) for name, each in formats.items()
    }
    powers = np.einsum("gck,gck->gk", matrix, matrix, dtype=np.float64)
    probed_error = estimate_error(weight, matrix, PROBED, encoding)
    noise = 0.0
    if probes:
        encoded = encoder.encode(weight, PROBED)
        noise = probes.noise(
            {weight.value: decode(weight, encoded), **encoder.corrected_bias(weight, encoded)}
        )
    if noise and probed_error:
        gain = noise / probed_error
    else:
        # Never reached by a sample, or not measured: take its relative error to be the output's.
        signal = float(
            (powers.ravel() * encoding.factors.get("importance", np.ones(1)).ravel()).sum()
        )
        gain = 1 / signal if signal else 0.0
    priced = {
        "gain": np.array(gain),
        "unreached": np.array(bool(probes and probed_error and not noise)),
    } | {f"noise {name}": np.array(gain * e) for name, e in errors.items()}
    if weight.layer and weight.array.ndim == 2:
        priced |= {"powers": powers[0], "extents": np.maximum(matrix.max(1), -matrix.min(1))[0]}
    return priced


def choose_smoothing(
    weights: Sequence[tuple[Weight, Arrays]],
    channels: Arrays,
    input_format: Format,
    formats: Callable[[Weight], Mapping[str, Format]],
    encoder: Encoder,
) -> Arrays:
    """The best `divisors` for layers that share an input, and each weight's noise with them."""
    extents = np.max([priced["extents"] for _, priced in weights], axis=0)
    layers = [
        (weight, weight.matrix(), encoder.encoding(weight), priced) for weight, priced in weights
    ]

    def weight_noise(
        layer: tuple[Weight, Array, Encoding, Arrays], format: Format, divisors: Array
    ) -> float:
        weight, matrix, encoding, priced = layer
        smoothed = replace(encoding, smoothing=divisors)
        return float(priced["gain"]) * estimate_error(weight, matrix, format, smoothed)

    def noise(divisors: Array) -> float:
        return sum(
            weight_noise(layer, PROBED, divisors)
            + float(layer[3]["gain"])
            * input_error(channels, layer[3]["powers"], input_format, divisors)
            for layer in layers
        )

    best = min(smoothings(extents_of(channels), extents), key=noise)
    return {"divisors": best} | {
        f"noise {name} {layer[0].value.id}": np.array(weight_noise(layer, format, best))
        for layer in layers
        for name, format in formats(layer[0]).items()
    }
