"""Every function value takes boxes, so that of a function with a fixed signature needs a thunk."""

from collections.abc import Container

from quantsat.ir.attributes import string_attribute
from quantsat.ir.core import Block, Operation, Region, Value
from quantsat.ir.dialects.functions import Symbols, function_name, signature
from quantsat.ir.passes.memref.builder import Builder
from quantsat.ir.syntax import name_literal


def add_thunks(ops: list[Operation], fixed: Container[Operation]) -> list[Operation]:
    """Point each `func.constant` of such a function at a new one that calls it, and give those."""
    symbols = Symbols()
    taken = {op: symbols.callee(op) for op in ops if op.name == "func.constant"}
    taken = {op: function for op, function in taken.items() if function in fixed}
    names = {op.attribute("sym_name") for op in ops} if taken else set()
    thunks: dict[Operation, Operation] = {}
    for op, function in taken.items():
        if function not in thunks:
            name = f"{function_name(function)}_boxed"
            while string_attribute(name) in names:
                name += "_"
            names.add(string_attribute(name))
            thunks[function] = function.insert_after(_thunk(function, name))
        op.set_attribute("value", _reference(thunks[function]))
    return list(thunks.values())


def _thunk(function: Operation, name: str) -> Operation:
    type, builder = signature(function), Builder(function.location)
    arguments, results = (list(map(Value, each)) for each in (type.inputs, type.results))
    builder.add("func.call", arguments, *results, callee=_reference(function))
    builder.add("func.return", results)
    properties = {
        "function_type": type.text,
        "sym_name": string_attribute(name),
        "sym_visibility": string_attribute("private"),
    }
    body = Region([Block(arguments, builder.ops)])
    return Operation("func.func", properties=properties, regions=[body], location=function.location)


def _reference(function: Operation) -> str:
    return f"@{name_literal(function_name(function))}"
