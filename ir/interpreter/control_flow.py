"""Calls, branches and structured control flow."""

from typing import Any

from quantsat.ir.attributes import as_ints
from quantsat.ir.core import CALLS, Operation
from quantsat.ir.dialects.control_flow import edges
from quantsat.ir.dialects.functions import body, function_name
from quantsat.ir.interpreter.machine import Call, Frame, Jump, implements
from quantsat.ir.interpreter.numbers import fit
from quantsat.ir.tensors import Array


@implements("func.constant")
def _function_value(frame: Frame, op: Operation) -> Operation:
    return frame.interpreter.symbols.callee(op)


@implements("func.call_indirect")
def _call_indirect(frame: Frame, op: Operation, function: Operation, *arguments: Any) -> Any:
    if body(function):
        return Call(function, arguments)
    name = function_name(function)
    if name not in frame.interpreter.externals:
        raise op.error(f"calls @{name}, which has no body")
    return frame.interpreter.externals[name](*arguments)


@implements(*CALLS)
def _call(frame: Frame, op: Operation, *arguments: Any) -> Any:
    return _call_indirect(frame, op, _function_value(frame, op), *arguments)


@implements("cf.br")
def _branch(frame: Frame, op: Operation, *_: Any) -> Jump:
    return _take(frame, op, 0)


@implements("cf.cond_br")
def _conditional_branch(frame: Frame, op: Operation, condition: Array, *_: Any) -> Jump:
    return _take(frame, op, 0 if condition else 1)


@implements("cf.switch")
def _switch(frame: Frame, op: Operation, flag: Array, *_: Any) -> Jump:
    cases = op.read("case_values", as_ints, list[int]())
    matches = (i for i, case in enumerate(cases, 1) if fit(case, op.operands[0].type) == flag)
    return _take(frame, op, next(matches, 0))


def _take(frame: Frame, op: Operation, edge: int) -> Jump:
    block, passed = list(edges(op))[edge]
    return Jump(block, [frame.values[value] for value in passed])


@implements("scf.if")
def _if(frame: Frame, op: Operation, condition: Array) -> list[Any]:
    region = op.regions[0 if condition else 1]
    return frame.run_region(region) if region.blocks else []


@implements("scf.for")
def _for(frame: Frame, op: Operation, start: Array, end: Array, step: Array, *first: Any) -> Any:
    carried = list(first)
    for count in range(int(start), int(end), int(step)):
        carried = frame.run_region(op.regions[0], [fit(count, op.operands[0].type), *carried])
    return carried


@implements("scf.execute_region", "util.hoistable_conversion")
def _execute(frame: Frame, op: Operation, *arguments: Any) -> list[Any]:
    return frame.run_region(op.regions[0], arguments)
