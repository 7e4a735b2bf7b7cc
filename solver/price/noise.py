"""The output noise of each tensor of an ONNX model in each format, measured by running it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.tensors import Array
from quantsat.ir.types import QuantizedType
from quantsat.solver.cache import Arrays, Store
from quantsat.solver.calibrate.calibration import Calibration
from quantsat.solver.calibrate.observe import Stream
from quantsat.solver.calibrate.smoothing import input_error
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.types import grid_of, type_from_range
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.graph.onnx_objections import can_store
from quantsat.solver.measure.bench import Rounding
from quantsat.solver.prepare.weights import Constants, Weight
from quantsat.solver.price.probes import Probes
from quantsat.solver.price.weight_noise import choose_smoothing, price_weight
from quantsat.solver.progress import Progress, reporting
from quantsat.solver.targets import FLOAT, Format
from quantsat.solver.workers import in_parallel


@dataclass(frozen=True)
class Measurements:
    """What there is to measure with, when there are samples."""

    stream: Stream
    calibration: Calibration
    probes: Callable[[Mapping[Value, Rounding]], Probes]


class MeasuredNoise:
    def __init__(
        self,
        graph: ConstraintGraph,
        constants: Constants,
        encoder: Encoder,
        measurements: Measurements | None,
        store: Store,
        progress: Progress,
    ) -> None:
        self._graph, self._constants, self._encoder = graph, constants, encoder
        self._measurements, self._progress = measurements, progress
        self._names = {format: name for name, format in graph.target.formats.items()}
        self._weights = store.get("weight noise", self._price_weights)
        self._smoothing = store.get("smoothing", self._choose_smoothings)
        self._activations = store.get("activation noise", self._probe_activations)

    def smoothing(self, input: Value) -> Array:
        return self._smoothing[f"{input.id}/divisors"]

    def is_unreached(self, value: Value) -> bool:
        """Whether this is a weight that no sample led to, as in a branch that none took."""
        return bool(self._weights.get(f"{value.id}/unreached", False))

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        value, name = anchor.value, self._names[format]
        if format.is_dynamic:
            return self._runtime_noise(anchor, format)
        if weight := self._constants.weights.get(value):
            if smoothed:
                assert weight.layer is not None
                return float(self._smoothing[f"{weight.layer.input.id}/noise {name} {value.id}"])
            if format.weights:
                return float(self._weights[f"{value.id}/noise {name}"])
        elif format.weights:
            return float(self._weights["vectors"]) / len(self._constants.vectors)
        # Rounding noise grows with the square of the step.
        probed = self._probed_as(value)
        step = grid_of(anchor, format).scale / self._probed_types[probed].scales[0]
        return float(self._activations[probed.id]) * step**2

    def _runtime_noise(self, anchor: Anchor, format: Format) -> float:
        assert anchor.site is not None and self._measurements is not None
        priced = self._priced(anchor.site.op.operands[1])
        channels = self._measurements.calibration.channels(anchor.value)
        smoothing = self.smoothing(anchor.value) if format.smoothed else None
        return float(priced["gain"]) * input_error(channels, priced["powers"], format, smoothing)

    def _priced(self, weight: Value) -> Arrays:
        return {
            name: self._weights[f"{weight.id}/{name}"] for name in ("gain", "powers", "extents")
        }

    def _formats_of(self, weight: Weight) -> dict[str, Format]:
        target = self._graph.target
        return {
            name: format
            for name, format in target.formats.items()
            if format.weights and can_store(weight, format, target)
        }

    def _price_weights(self) -> Arrays:
        probes = self._measurements.probes({}) if self._measurements else None

        def priced(weight: Weight) -> Arrays:
            found = price_weight(weight, self._formats_of(weight), self._encoder, probes)
            return {f"{weight.value.id}/{name}": array for name, array in found.items()}

        weights = self._constants.weights.values()
        results = reporting(
            in_parallel(priced, weights), len(weights), self._progress, "price", 0.4, 0.65
        )
        merged = {name: array for result in results for name, array in result.items()}
        # Vectors in float16 are so nearly exact that one measurement serves them all.
        halved = {
            value: array.astype(np.float16).astype(array.dtype)
            for value, array in self._constants.vectors.items()
        }
        return merged | {"vectors": np.array(probes.noise(halved) if probes and halved else 0.0)}

    def _choose_smoothings(self) -> Arrays:
        sharing: dict[tuple[Value, Format], list[Weight]] = {}
        for site in self._graph.sites:
            for kernel in site.kernels if site.operands else []:
                if (format := self._graph.format(site.operands[0], kernel)) and format.smoothed:
                    weight = self._constants.weights[site.op.operands[1]]
                    sharing.setdefault((site.operands[0].value, format), []).append(weight)

        def chosen(item: tuple[tuple[Value, Format], list[Weight]]) -> Arrays:
            assert self._measurements is not None
            (input, format), weights = item
            priced = [(weight, self._priced(weight.value)) for weight in weights]
            channels = self._measurements.calibration.channels(input)
            found = choose_smoothing(priced, channels, format, self._formats_of, self._encoder)
            return {f"{input.id}/{name}": array for name, array in found.items()}

        return {k: v for result in in_parallel(chosen, sharing.items()) for k, v in result.items()}

    @cached_property
    def _static(self) -> dict[Value, tuple[Anchor, Format]]:
        """Each tensor that may be rounded to a fixed scale, with its coarsest such format."""
        found: dict[Value, tuple[Anchor, Format]] = {}
        for site in self._graph.sites:
            for kernel in site.kernels:
                for anchor in site.anchors:
                    format = self._graph.format(anchor, kernel)
                    if format and format.scale_from == "range" and not format.weights:
                        other = found.get(anchor.value)
                        if other is None or format.bits < other[1].bits:
                            found[anchor.value] = anchor, format
        return found

    def _probed_as(self, value: Value) -> Value:
        """Rounding before an op that only passes elements on is the same as rounding after it."""
        while len(uses := self._graph.uses[value]) == 1 == len(value.users):
            site = uses[0].site
            if not (
                site
                and site.is_exact
                and len(site.results) == 1
                and site.results[0].value in self._static
            ):
                break
            value = site.results[0].value
        return value

    @cached_property
    def _probed_types(self) -> dict[Value, QuantizedType]:
        probed = dict.fromkeys(map(self._probed_as, self._static))
        return {value: type_from_range(*self._static[value]) for value in probed}

    def _takers(self, value: Value) -> list[Operation]:
        """Of a tensor that is always computed in float, only some users get a rounded copy."""
        if self._graph.sources[value].formats != [FLOAT]:
            return list(value.users)
        uses = self._graph.uses[value]
        return [use.site.op for use in uses if use.site and use.formats != [FLOAT]]

    def _probe_activations(self) -> Arrays:
        types = self._probed_types
        if not types:
            return {}
        assert self._measurements is not None
        roundings = {value: Rounding(type, self._takers(value)) for value, type in types.items()}
        probes = self._measurements.probes(roundings)
        noises = in_parallel(lambda value: probes.noise(rounded=value), types)
        reported = reporting(noises, len(types), self._progress, "price", 0.65, 0.85)
        return {value.id: np.array(noise) for value, noise in zip(types, reported, strict=True)}
