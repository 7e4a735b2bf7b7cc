"""The loop that runs ops, and the table of what each op does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from quantsat.ir.core import RETURNS, Block, Module, Operation, Region, Value
from quantsat.ir.dialects.functions import Symbols, body, function_name, signature
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.interpreter.numbers import as_argument

Handler = Callable[..., Any]
"""Takes the frame, the op and its operands' values.

Returns the one result, a list of results, None if there are none, a `Jump` or a `Call`.
"""
HandlerT = TypeVar("HandlerT", bound=Handler)

_HANDLERS: dict[str, Handler] = {}
_EXITS = RETURNS | {"flow.return", "hal.return", "iree.return", "scf.yield", "stablehlo.return"}


def implements(*op_names: str) -> Callable[[HandlerT], HandlerT]:
    def register(handler: HandlerT) -> HandlerT:
        _HANDLERS.update(dict.fromkeys(op_names, handler))
        return handler

    return register


@dataclass
class Jump:
    block: Block
    arguments: Sequence[Any]


@dataclass
class Call:
    function: Operation
    arguments: Sequence[Any]


def run(module: Module, name: str, *arguments: Any) -> list[Any]:
    """The results of the function `name` of a verified module."""
    return Interpreter(module).call(name, *arguments)


@dataclass
class Interpreter:
    module: Module
    externals: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """By name, what unknown ops and functions without a body do. Each takes just the values."""
    steps_left: int = 10_000_000
    symbols: Symbols = field(default_factory=Symbols)
    bindings: Sequence[Any] = ()
    """If the function is a kernel, the bytes of each of its interface bindings."""

    def call(self, name: str, *arguments: Any) -> list[Any]:
        functions = (each for each in self.module.functions() if function_name(each) == name)
        if (function := next((each for each in functions if body(each)), None)) is None:
            raise InputError(f"the module defines no function named @{name}")
        types = signature(function).inputs
        if len(arguments) != len(types):
            raise function.error(f"@{name} takes {len(types)} arguments, not {len(arguments)}")
        values = [as_argument(value, type) for value, type in zip(arguments, types, strict=True)]
        try:
            with np.errstate(all="ignore"):
                return Frame(self).run_region(function.regions[0], values)
        except RecursionError:
            raise LimitError("calls from inside regions nest too deeply", function.place) from None


@dataclass
class Frame:
    """The values of one running function."""

    interpreter: Interpreter
    values: dict[Value, Any] = field(default_factory=dict)

    def run_region(self, region: Region, arguments: Sequence[Any] = ()) -> list[Any]:
        """Run a region of this function, and give the operands of the op that leaves it."""
        callers: list[tuple[Frame, Operation]] = []
        frame, op = self, self._enter(region.blocks[0], arguments)
        while op is not None:
            operands = [frame.values[operand] for operand in op.operands]
            if op.name not in _EXITS:
                outcome = frame._step(op, operands)
            elif callers:
                (frame, op), outcome = callers.pop(), operands
            else:
                return operands
            if isinstance(outcome, Jump):
                op = frame._enter(outcome.block, outcome.arguments)
            elif isinstance(outcome, Call):
                callers.append((frame, op))
                frame = Frame(self.interpreter)
                op = frame._enter(body(outcome.function)[0], outcome.arguments)
            else:
                if op.results:
                    results = outcome if isinstance(outcome, list) else [outcome]
                    frame.values.update(zip(op.results, results, strict=True))
                op = op.next
        return []

    def _enter(self, block: Block, arguments: Sequence[Any]) -> Operation | None:
        self.values.update(zip(block.arguments, arguments, strict=True))
        return block.first

    def _step(self, op: Operation, operands: list[Any]) -> Any:
        interpreter = self.interpreter
        interpreter.steps_left -= 1
        if interpreter.steps_left < 0:
            raise LimitError("the program has not ended within its limit of steps", op.place)
        try:
            if op.name in interpreter.externals:
                return interpreter.externals[op.name](*operands)
            if op.name not in _HANDLERS:
                raise op.error("is not an op that the interpreter knows")
            return _HANDLERS[op.name](self, op, *operands)
        except (IndexError, ValueError) as error:
            raise op.error(f"cannot run on these values: {error}") from error
