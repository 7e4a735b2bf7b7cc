"""The prepared float model, with what it takes to run it on samples and look inside."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.tensors import Array
from quantsat.ir.types import FloatType, TensorType
from quantsat.solver.cache import Cache
from quantsat.solver.measure.part import Part, Tensors, steps_of
from quantsat.solver.measure.reference import Reference
from quantsat.solver.prepare.layers import CONV
from quantsat.solver.prepare.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import streamed

_NUMPY_FLOATS = ("f16", "f32", "f64")


@dataclass(frozen=True)
class FloatModel:
    module: Module
    constants: Constants
    reference: Reference
    shapes: Mapping[Value, tuple[int, ...]]
    """On the largest sample, of each float tensor that can be watched: all outside subgraphs."""

    def sample_bytes(self, value: Value) -> int:
        return 4 * math.prod(self.shapes[value])

    def batch_size(self, sample_bytes: int, most_bytes: int) -> int:
        """How many samples to run at once, if each takes so many of the bytes that there are."""
        return min(max(most_bytes // max(sample_bytes, 1), 1), self.reference.batch_size)

    def replaceable(self) -> dict[Value, Array]:
        """The constants that quantization may change. To try other values, they become inputs."""
        arrays = {value: weight.array for value, weight in self.constants.weights.items()}
        arrays |= self.constants.vectors
        for weight in self.constants.weights.values():
            bias = weight.layer.bias if weight.layer else None
            if bias and (array := onnx.known_value(bias, self.module)) is not None:
                arrays[bias] = array
        return self._aligned(arrays)

    def bulky(self) -> dict[Value, Array]:
        """The weights that are always better as inputs, as ONNX Runtime would copy constants.

        A convolution's are not among them: they are small, and it runs much faster with them fixed.
        """
        return self._aligned(
            {
                value: weight.array
                for value, weight in self.constants.weights.items()
                if not (weight.layer and weight.layer.op.name == CONV)
            }
        )

    def _aligned(self, arrays: Mapping[Value, Array]) -> dict[Value, Array]:
        """Weights may lie at any offset in their file."""
        aligned = {value: np.require(array, None, ["C", "A"]) for value, array in arrays.items()}
        onnx.release_pages(self.module)
        return aligned

    def watch(
        self, values: Sequence[Value], feeds: Iterable[Feed]
    ) -> Iterator[tuple[Feed, Tensors]]:
        """Each feed, with what these values are on it."""
        if not values:
            return iter(())
        fed = self.bulky()
        whole = Part(self.module, steps_of(self.module), values, fed)
        return streamed(lambda f: (f, whole.run(fed | onnx.bind_inputs(self.module, f))), feeds)


@dataclass(frozen=True)
class _Seen:
    bits: int
    shape: tuple[int, ...]


def survey(module: Module, constants: Constants, reference: Reference, cache: Cache) -> FloatModel:
    """Run one sample to learn each tensor's shape, and to fill in the types that inference left."""
    computed = (value for op in steps_of(module) for value in op.results if value.users)
    values = list(filter(_may_be_float, [*onnx.main_block(module).arguments, *computed]))

    def run() -> dict[str, _Seen]:
        model = FloatModel(module, constants, reference, {})
        return {
            value.id: _Seen(8 * array.itemsize, array.shape)
            for _, tensors in model.watch(values, [reference.samples.largest()])
            for value, array in tensors.items()
            if isinstance(array, np.ndarray) and array.dtype.kind == "f"
        }

    seen = cache.get("survey", dict[str, _Seen], run)
    floats = {value: seen[value.id] for value in values if value.id in seen}
    for value, found in floats.items():
        if value.type == UNKNOWN:
            value.type = TensorType(None, FloatType(f"f{found.bits}"))
    return FloatModel(module, constants, reference, {v: each.shape for v, each in floats.items()})


def _may_be_float(value: Value) -> bool:
    type = value.type
    return type == UNKNOWN or (isinstance(type, TensorType) and str(type.element) in _NUMPY_FLOATS)
