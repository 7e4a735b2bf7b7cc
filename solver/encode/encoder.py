"""Encoding the weights of one model, each at most once for the same settings."""

from collections.abc import Callable

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Arrays, Store, digest_of
from quantsat.solver.encode.weights import Encoding, encode
from quantsat.solver.prepare.weights import Weight
from quantsat.solver.targets import Format


class Encoder:
    def __init__(
        self, module: Module, factors: Callable[[Weight], Arrays], store: Store, short_scales: bool
    ) -> None:
        self._module, self._factors, self._store = module, factors, store
        self._short_scales = short_scales

    def encoding(self, weight: Weight) -> Encoding:
        return Encoding(self._factors(weight), short_scales=self._short_scales)

    def encode(
        self,
        weight: Weight,
        format: Format,
        smoothing: Array | None = None,
        least_scales: Array | None = None,
    ) -> Arrays:
        def encoded(least: Array | None) -> Arrays:
            key = digest_of(weight.value.id, format, smoothing, least)
            return self._store.get(
                f"encoded {key}",
                lambda: encode(
                    weight,
                    format,
                    Encoding(self._factors(weight), smoothing, least, self._short_scales),
                ),
            )

        plain = encoded(None)
        if least_scales is None or (plain["scales"].ravel() >= least_scales).all():
            return plain
        return encoded(least_scales)

    def corrected_bias(self, weight: Weight, encoded: Arrays) -> dict[Value, Array]:
        """The layer's bias, if it has one, less the mean error of these encoded weights."""
        bias = weight.layer.bias if weight.layer else None
        array = onnx.known_value(bias, self._module)
        if bias is None or array is None or "bias_shift" not in encoded:
            return {}
        return {bias: (array + encoded["bias_shift"]).astype(array.dtype)}
