"""Encoding the weights of one model, each at most once for the same settings."""

from collections.abc import Callable
from dataclasses import dataclass

from quantsat.ir.core import Module, Value
from quantsat.ir.tensors import Array, known_value
from quantsat.solver.cache import Cache, digest_of
from quantsat.solver.calibrate.hessian import Hessian
from quantsat.solver.encode.weights import EncodedWeight, Settings, encode
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format


@dataclass(frozen=True)
class Encoder:
    module: Module
    hessian: Callable[[Weight], Hessian | None]
    cache: Cache | None
    short_scales: bool

    def encode(
        self,
        weight: Weight,
        format: Format,
        smoothing: Array | None = None,
        least_scales: Array | None = None,
    ) -> EncodedWeight:
        def encoded(least: Array | None) -> EncodedWeight:
            def compute() -> EncodedWeight:
                settings = Settings(smoothing, least, self.short_scales)
                return encode(weight, format, self.hessian(weight), settings)

            name = f"encoded {digest_of(weight.value.id, format, smoothing, least)}"
            return self.cache.get(name, EncodedWeight, compute) if self.cache else compute()

        # Few biases need wider scales, and an encoding without them serves any input scale.
        plain = encoded(None)
        if least_scales is None or (plain.scales.ravel() >= least_scales).all():
            return plain
        return encoded(least_scales)

    def corrected_bias(self, weight: Weight, encoded: EncodedWeight) -> dict[Value, Array]:
        """The layer's bias, if it has one, less the mean error of these encoded weights."""
        bias = weight.layer.bias if weight.layer else None
        array = known_value(bias, self.module)
        if bias is None or array is None or encoded.bias_shift is None:
            return {}
        return {bias: (array + encoded.bias_shift).astype(array.dtype)}
