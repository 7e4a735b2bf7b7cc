"""The prepared float model, with what it takes to run it on samples and look inside."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.measure.part import Part, Tensors, steps_of
from quantsat.solver.measure.reference import Reference
from quantsat.solver.prepare.layers import CONV
from quantsat.solver.prepare.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import streamed

_MOST_COPIED_BYTES = 1 << 27


@dataclass(frozen=True)
class FloatModel:
    module: Module
    constants: Constants
    reference: Reference
    shapes: Mapping[Value, tuple[int, ...]]
    """On the largest sample, of each float tensor that can be watched: all outside subgraphs."""

    def sample_bytes(self, value: Value) -> int:
        return 4 * math.prod(self.shapes.get(value, ()))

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
        """The weights that are always better as inputs, since ONNX Runtime copies constants.

        Convolutions run much faster on constants, which is worth a copy of moderate size.
        """
        weights = self.constants.weights.values()
        fixed = {each for each in weights if each.layer and each.layer.op.name == CONV}
        if sum(each.array.nbytes for each in fixed) > _MOST_COPIED_BYTES:
            fixed.clear()
        return self._aligned({each.value: each.array for each in weights if each not in fixed})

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
