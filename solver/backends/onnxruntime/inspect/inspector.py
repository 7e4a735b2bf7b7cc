"""The float model in ONNX Runtime, as the steps that measure it need it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import Shape
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.inspect.fake_quantization import (
    OFF,
    ON,
    add_fake_quantization,
)
from quantsat.solver.backends.onnxruntime.inspect.fragment import Fragment, steps_for
from quantsat.solver.backends.onnxruntime.inspect.shapes import find_shapes
from quantsat.solver.backends.onnxruntime.inspect.stages import Stages
from quantsat.solver.cache import Cache
from quantsat.solver.measure.running import FakeQuantization, Outputs, Tensors, Variants
from quantsat.solver.read.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import streamed

_MOST_COPIED_BYTES = 1 << 27


class OnnxInspector:
    def __init__(self, module: Module, constants: Constants, cache: Cache) -> None:
        self._module, self._constants, self._cache = module, constants, cache
        onnx.release_pages(module)  # Finding the constants has read them all.

    def shapes(self, feed: Feed) -> Mapping[Value, Shape]:
        return find_shapes(self._module, self._bulky, feed, self._cache)

    def watch(
        self, values: Sequence[Value], feeds: Iterable[Feed]
    ) -> Iterator[tuple[Feed, Tensors]]:
        return self._run(values, self._bulky(), feeds)

    def without_weights(self, feeds: Sequence[Feed]) -> list[Outputs]:
        weights, outputs = self._constants.weights.values(), onnx.output_values(self._module)
        zeros = {each.value: np.zeros(each.array.shape, each.array.dtype) for each in weights}
        return [[run[value] for value in outputs] for _, run in self._run(outputs, zeros, feeds)]

    def variants(
        self,
        feeds: Sequence[Feed],
        sizes: Mapping[Value, int],
        roundings: Mapping[Value, FakeQuantization],
    ) -> Variants:
        fed = (
            self._bulky() if roundings else self._aligned(self._constants.replaceable(self._module))
        )
        return _Variants(self._module, fed, feeds, sizes, roundings)

    def _run(
        self, values: Sequence[Value], fed: Tensors, feeds: Iterable[Feed]
    ) -> Iterator[tuple[Feed, Tensors]]:
        whole = Fragment(self._module, steps_for(self._module, values), values, fed)
        return streamed(lambda f: (f, whole.run(fed | onnx.bind_inputs(self._module, f))), feeds)

    def _bulky(self) -> dict[Value, Array]:
        """The weights that are always better as inputs, since ONNX Runtime copies constants.

        Convolutions run much faster on constants, which is worth a copy of moderate size.
        """
        weights = self._constants.weights.values()
        fixed = {each for each in weights if each.layer and each.layer.window}
        if sum(each.array.nbytes for each in fixed) > _MOST_COPIED_BYTES:
            fixed.clear()
        return self._aligned({each.value: each.array for each in weights if each not in fixed})

    def _aligned(self, arrays: Mapping[Value, Array]) -> dict[Value, Array]:
        """Weights may lie at any offset in their file."""
        aligned = {value: np.require(array, None, ["C", "A"]) for value, array in arrays.items()}
        onnx.release_pages(self._module)
        return aligned


class _Variants:
    """Constants that may change become inputs, and so do the switches of fake quantization."""

    def __init__(
        self,
        original: Module,
        constants: Mapping[Value, Array],
        feeds: Sequence[Feed],
        sizes: Mapping[Value, int],
        roundings: Mapping[Value, FakeQuantization],
    ) -> None:
        module, ops, self._copies = clone(original)
        fed = {self._copies[value]: array for value, array in constants.items()}
        sizes = {self._copies[value]: size for value, size in sizes.items()}
        self._switches: dict[Value, Value] = {}
        for value, (type, users) in roundings.items():
            copy = self._copies[value]
            choice = add_fake_quantization(
                module, copy, FakeQuantization(type, {ops[user] for user in users})
            )
            self._switches[value], sizes[choice.result] = choice.operands[0], sizes.get(copy, 0)
        switches = dict.fromkeys(self._switches.values(), OFF)
        weights = {value for value, array in fed.items() if array.ndim > 1}
        fed |= switches
        self._stages = Stages(module, fed, switches or weights, sizes)
        self._runs = self._stages.run([fed | onnx.bind_inputs(module, feed) for feed in feeds])

    def outputs(self, replaced: Mapping[Value, Array], rounded: Collection[Value]) -> list[Outputs]:
        changed = {self._copies[value]: array for value, array in replaced.items()}
        changed |= {self._switches[value]: ON for value in rounded}
        return [self._stages.rerun(tensors, changed) for tensors in self._runs]
