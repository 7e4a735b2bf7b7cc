"""The float model in LiteRT, as the steps that measure it need it.

Writing and loading a model is quick, so each change to it is a model of its own.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.cloning import Clone, clone
from quantsat.ir.core import Value
from quantsat.ir.dialects import tfl
from quantsat.ir.formats import tflite
from quantsat.ir.interfaces import Shape
from quantsat.ir.tensors import Array, set_constant
from quantsat.ir.types import F32
from quantsat.solver.backends.litert.entry import function_of
from quantsat.solver.backends.litert.ops import Ops, shape_of
from quantsat.solver.backends.litert.runtime import Entry, Loaded
from quantsat.solver.measure.running import FakeQuantization, Outputs, Tensors, Variants
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import declared_shape, is_float
from quantsat.solver.read.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import streamed


@dataclass(frozen=True)
class LiteRtInspector:
    program: Program
    entry: Entry
    constants: Constants

    def shapes(self, feed: Feed) -> Mapping[Value, Shape]:
        block = self.program.entry
        computed = (value for op in block if op.operands for value in op.results)
        values = list(filter(is_float, [*block.arguments, *computed]))
        shapes = {value: declared_shape(value) for value in values}
        if open := [value for value in values if None in shape_of(value)]:
            ((_, tensors),) = self.watch(open, [feed])
            shapes |= {value: array.shape for value, array in tensors.items()}
        return shapes

    def watch(
        self, values: Sequence[Value], feeds: Iterable[Feed]
    ) -> Iterator[tuple[Feed, Tensors]]:
        model = watcher(self.program, self.entry, values)
        return streamed(lambda f: (f, dict(zip(values, model.run(f), strict=True))), feeds)

    def without_weights(self, feeds: Sequence[Feed]) -> list[Outputs]:
        zeros = {value: np.zeros_like(each.array) for value, each in self.constants.weights.items()}
        return self.variants(feeds, {}, {}).outputs(zeros, ())

    def variants(
        self,
        feeds: Sequence[Feed],
        sizes: Mapping[Value, int],
        roundings: Mapping[Value, FakeQuantization],
    ) -> Variants:
        return _Variants(self.program, self.entry, feeds, roundings)


def watcher(program: Program, entry: Entry, values: Sequence[Value]) -> Loaded:
    """The model with these values as its outputs."""
    copy, names = clone(program.module), [value.id for value in values]
    function = copy.ops[function_of(program)]
    tfl.terminator(function).set_operands(copy.values[value] for value in values)
    sides = ({name: at for at, name in enumerate(each)} for each in (entry.inputs, names))
    tfl.set_signatures(
        function, [tfl.Signature(entry.signature, *sides)] if entry.signature else []
    )
    return Loaded(tflite.serialize(copy.module, is_compact=False), entry._replace(outputs=names))


@dataclass(frozen=True)
class _Variants:
    program: Program
    entry: Entry
    feeds: Sequence[Feed]
    roundings: Mapping[Value, FakeQuantization]

    def outputs(self, replaced: Mapping[Value, Array], rounded: Collection[Value]) -> list[Outputs]:
        copy = clone(self.program.module)
        for value, array in replaced.items():
            set_constant(copy.values[value], array, copy.module)
        for value in rounded:
            _round(copy, copy.values[value], self.roundings[value])
        model = Loaded(tflite.serialize(copy.module, is_compact=False), self.entry)
        return [model.run(feed) for feed in self.feeds]


def _round(copy: Clone, value: Value, rounding: FakeQuantization) -> None:
    users = {copy.ops[user] for user in rounding.users}
    uses = [(user, position) for user, position in value.uses() if user in users]
    if not uses:
        return
    ops = Ops(copy.module, next(op for op in copy.module.walk() if op in users))
    rounded = ops.converted("dequantize", ops.converted("quantize", value, rounding.type), F32)
    for user, position in uses:
        user.set_operand(position, rounded)
