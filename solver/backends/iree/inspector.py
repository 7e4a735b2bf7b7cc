"""The float program in IREE, as the steps that measure it need it.

Its weights become arguments, so that one compilation serves any numbers for them.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quantsat.ir.attributes import type_attribute
from quantsat.ir.cloning import Clone, clone
from quantsat.ir.core import Block, Operation, Value
from quantsat.ir.dialects.functions import function_name, is_public
from quantsat.ir.formats import mlir
from quantsat.ir.interfaces import Shape
from quantsat.ir.tensors import Array
from quantsat.ir.types import F32, I1, FunctionType, TensorType, Type, element_type
from quantsat.solver.backends.iree.ops import Ops
from quantsat.solver.backends.iree.prepare import remove_dead_constants
from quantsat.solver.backends.iree.tools import Compiler, Function
from quantsat.solver.backends.iree.writing import finish
from quantsat.solver.measure.running import FakeQuantization, Outputs, Tensors, Variants
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import declared_shape, is_constant, is_float
from quantsat.solver.read.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import streamed


class IreeInspector:
    def __init__(self, program: Program, constants: Constants, compiler: Compiler) -> None:
        self._program, self._weights, self._compiler = program, constants.weights, compiler
        # Those of other functions are no concern of this one.
        inside = set(program.entry.walk())
        arrays = constants.replaceable(program.module).items()
        self._constants = {value: array for value, array in arrays if value.producer in inside}

    def shapes(self, feed: Feed) -> Mapping[Value, Shape]:
        entry = self._program.entry
        values = [*entry.arguments, *(value for op in entry for value in op.results)]
        return {v: declared_shape(v) for v in values if is_float(v) and not is_constant(v)}

    def watch(
        self, values: Sequence[Value], feeds: Iterable[Feed]
    ) -> Iterator[tuple[Feed, Tensors]]:
        watcher = self._instrumented(values, {})
        return streamed(lambda f: (f, dict(zip(values, watcher.run(f), strict=True))), feeds)

    def without_weights(self, feeds: Sequence[Feed]) -> list[Outputs]:
        zeros = {value: np.zeros_like(weight.array) for value, weight in self._weights.items()}
        return _Variants(self._plain, feeds).outputs(zeros, ())

    def variants(
        self,
        feeds: Sequence[Feed],
        sizes: Mapping[Value, int],
        roundings: Mapping[Value, FakeQuantization],
    ) -> Variants:
        function = (
            self._instrumented(self._program.outputs, roundings) if roundings else self._plain
        )
        return _Variants(function, feeds)

    @cached_property
    def _plain(self) -> "_Instrumented":
        return self._instrumented(self._program.outputs, {})

    def _instrumented(
        self, results: Sequence[Value], roundings: Mapping[Value, FakeQuantization]
    ) -> "_Instrumented":
        copy = clone(self._program.module)
        assert self._program.entry.last is not None
        end = copy.ops[self._program.entry.last]
        block, function = end.block, end.parent
        assert block is not None and function is not None
        end.set_operands(copy.values[value] for value in results)
        for value in self._constants:
            copy.values[value].replace_uses(_new_argument(block, value.type))
        for value, rounding in roundings.items():
            _add_fake_quantization(copy, copy.values[value], rounding, block)
        for other in copy.module.functions():
            if other is not function and is_public(other):
                other.erase()
        _update_signature(function, block, end)
        remove_dead_constants(copy.module)
        binary = self._compiler.compile_text(mlir.write(finish(copy.module)))
        loaded = Function(binary, function_name(function))
        return _Instrumented(loaded, self._program.input_names, self._constants, list(roundings))


class _Instrumented:
    """It takes the program's inputs, then the constants, and then a switch for each rounding."""

    def __init__(
        self,
        function: Function,
        names: Sequence[str],
        constants: Mapping[Value, Array],
        rounded: Sequence[Value],
    ) -> None:
        self._function, self._names, self._rounded = function, names, rounded
        self.constants = self.on_device(constants)

    def on_device(self, arrays: Mapping[Value, Array]) -> Tensors:
        return {value: self._function.on_device(array) for value, array in arrays.items()}

    def run(
        self, feed: Feed, replaced: Tensors | None = None, rounded: Collection[Value] = ()
    ) -> Outputs:
        constants = ((replaced or {}).get(value, each) for value, each in self.constants.items())
        switches = (np.array(value in rounded, np.float32) for value in self._rounded)
        return self._function([*(feed[name] for name in self._names), *constants, *switches])


class _Variants(NamedTuple):
    function: _Instrumented
    feeds: Sequence[Feed]

    def outputs(self, replaced: Mapping[Value, Array], rounded: Collection[Value]) -> list[Outputs]:
        on_device = self.function.on_device(replaced)
        return [self.function.run(feed, on_device, rounded) for feed in self.feeds]


def _new_argument(block: Block, type: Type) -> Value:
    block.arguments.append(value := Value(type))
    value.owner = block
    return value


def _add_fake_quantization(
    copy: Clone, value: Value, rounding: FakeQuantization, block: Block
) -> None:
    switch, type = _new_argument(block, TensorType((), F32)), rounding.type
    for user in map(copy.ops.__getitem__, rounding.users):
        ops = Ops(copy.module, user)
        # Fused with a norm before it, this can take more stack than IREE allows.
        floats, step = ops.convert(ops.apart(value), F32), type.scales[0]
        steps = ops.rounded(ops.binary("multiply", floats, 1 / step))
        steps = ops.clamped(steps, *(end - type.zero_points[0] for end in type.storage_range))
        is_on = ops.broadcast(ops.convert(switch, I1), floats)
        chosen = ops.add(
            "select", [is_on, ops.binary("multiply", steps, step), floats], floats.type
        )
        user.set_operand(0, ops.convert(chosen, element_type(value.type)))


def _update_signature(function: Operation, block: Block, end: Operation) -> None:
    types = (tuple(value.type for value in each) for each in (block.arguments, end.operands))
    function.set_attribute("function_type", type_attribute(FunctionType(*types)))
    for name in "arg_attrs", "res_attrs":
        function.attributes.pop(name, None)
        function.properties.pop(name, None)
