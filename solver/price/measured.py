"""Evidence for a model: measured noise, observed shapes, and sizes as its back end writes them."""

from collections.abc import Callable, Mapping
from typing import Protocol

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Shape
from quantsat.solver.graph.legality import SAFE_BITS
from quantsat.solver.graph.model import Anchor
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.metrics.bounds import BROKEN
from quantsat.solver.price.clock import Workload
from quantsat.solver.price.costs import Costs
from quantsat.solver.price.noise import MeasuredNoise
from quantsat.solver.read.decoding import PROMPT_TOKENS
from quantsat.solver.read.values import declared_shape
from quantsat.solver.targets import Format


class Storage(Protocol):
    """What constants cost with one back end, in the file and once loaded. See `Evidence`."""

    original_bytes: int
    fixed_bytes: int
    fixed_loaded: float
    bytes_per_cast: int
    float_loaded: float
    """The most memory that loading the float model takes."""
    transient_loaded: float
    """The part of that which does not stay."""

    def stored(self, value: Value, format: Format | None) -> Costs: ...

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs: ...


class MeasuredEvidence:
    def __init__(
        self, shapes: Mapping[Value, Shape], measured: MeasuredNoise, storage: Storage
    ) -> None:
        self._shapes, self._measured, self.storage = shapes, measured, storage
        self.original_bytes, self.fixed_bytes = storage.original_bytes, storage.fixed_bytes
        self.fixed_loaded, self.bytes_per_cast = storage.fixed_loaded, storage.bytes_per_cast
        self.corrections: dict[tuple[Value, Format], float] = {}
        """Factors on the noise, from verification."""

    def shape(self, value: Value) -> Shape:
        return self._shapes.get(value) or declared_shape(value)

    def stored(self, value: Value, format: Format | None) -> Costs:
        return self.storage.stored(value, format)

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        return self.storage.read(use, stored, wanted)

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        noise = self._measured.noise(anchor, format, smoothed)
        noise *= self.corrections.get((anchor.value, format), 1)
        return noise if noise < BROKEN else BROKEN  # Also for NaN, from tensors that hold one.

    def is_too_coarse(self, anchor: Anchor, format: Format) -> bool:
        return format.bits < SAFE_BITS and anchor.value in self._measured.unvouched


def workloads_of(model: FloatModel | None) -> list[Workload]:
    """A decoder's step and its prompt. Any other model has just the one of its evidence."""
    if model is None or (decoding := model.program.decoding) is None:
        return []

    def shape_with(tokens: int) -> Callable[[Value], Shape]:
        shapes = model.inspector.shapes(decoding.cut(model.reference.samples.largest(), tokens))
        return lambda value: shapes.get(value) or declared_shape(value)

    return [Workload(shape_with(1), decoding.step), Workload(shape_with(PROMPT_TOKENS))]
