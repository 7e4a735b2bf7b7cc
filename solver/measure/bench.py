"""The float model opened up: any tensor can be watched or rounded, and any weight replaced."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array, type_of
from quantsat.ir.types import QuantizedType
from quantsat.solver.runtime import Session

_OFF, _ON = np.array(False), np.array(True)


class Rounding(NamedTuple):
    type: QuantizedType
    users: Sequence[Operation]
    """Those that get the rounded tensor."""


class Bench:
    """One session serves every experiment, since loading a model costs more than running it.

    Constants in `fed` become inputs. That also spares ONNX Runtime a copy of each.
    """

    def __init__(
        self,
        module: Module,
        fed: Mapping[Value, Array],
        watched: Iterable[Value] = (),
        rounded: Mapping[Value, Rounding] | None = None,
    ) -> None:
        self._module, ops, copies = onnx.mapped_clone(module)
        self._outputs = onnx.output_names(module)
        self._inputs: dict[Value, str] = {}
        self._switches: dict[Value, str] = {}
        self._defaults: dict[str, Array] = {}
        for value, array in fed.items():
            input = self._add_input(np.require(array, None, ["C", "A"]))
            copies[value].replace_uses(input)
            copies[value], self._inputs[value] = input, input.id
        for value, (type, users) in (rounded or {}).items():
            switch = self._add_input(_OFF)
            self._add_switch(copies[value], switch, type, {ops[user] for user in users})
            self._switches[value] = switch.id
        self._watched = list(watched)
        self._names = onnx.add_outputs(self._module, [copies[value] for value in self._watched])
        self._session = Session.of(self._module)

    def watch(self, feed: Mapping[str, Array]) -> dict[Value, Any]:
        if not self._watched:
            return {}
        arrays = self._session.run({**feed, **self._defaults}, self._names)
        return dict(zip(self._watched, arrays, strict=True))

    def outputs(
        self,
        feed: Mapping[str, Array],
        replaced: Mapping[Value, Array] | None = None,
        rounded: Value | None = None,
    ) -> list[Any]:
        named = {self._inputs[value]: array for value, array in (replaced or {}).items()}
        if rounded:
            named[self._switches[rounded]] = _ON
        return self._session.run({**feed, **self._defaults, **named}, self._outputs)

    def _add_input(self, default: Array) -> Value:
        name = f"quantsat.bench.{len(self._defaults)}"
        self._defaults[name] = default
        return onnx.add_input(self._module, type_of(default), name)

    def _add_switch(
        self, value: Value, switch: Value, type: QuantizedType, users: set[Operation]
    ) -> None:
        scale, zero_point = type.scales[0], type.zero_points[0]
        numbers = (scale, *(bound - zero_point for bound in type.storage_range))
        rounding = Block(
            ops=[onnx.constant(self._module, np.array(n, np.float32)) for n in numbers]
        )
        step, low, high = (op.result for op in rounding)

        def add(block: Block, name: str, *operands: Value) -> Value:
            return block.append(Operation(f"onnx.{name}", operands, [Value(value.type)])).result

        uses, unchanged = [use for use in value.uses() if use[0] in users], Block()
        steps = add(
            rounding, "Clip", add(rounding, "Round", add(rounding, "Div", value, step)), low, high
        )
        rounding.append(Operation("onnx.Yield", [add(rounding, "Mul", steps, step)]))
        unchanged.append(Operation("onnx.Yield", [add(unchanged, "Identity", value)]))
        regions = [Region([rounding]), Region([unchanged])]
        choice = Operation("onnx.If", [switch], [Value(value.type)], regions=regions)
        if isinstance(value.owner, Block):
            value.owner.prepend(choice)
        else:
            value.owner.insert_after(choice)
        for user, position in uses:
            user.set_operand(position, choice.result)
