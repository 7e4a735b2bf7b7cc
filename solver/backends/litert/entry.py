"""The subgraph that the samples are for, and what its runs do and do not show."""

import re

from quantsat.ir.attributes import as_dict, as_int, as_ints, as_list
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.errors import InputError
from quantsat.solver.backends.litert.runtime import Entry
from quantsat.solver.read.program import Program, distinct_names

_USUAL_SIGNATURE = "serving_default"
_NAMES_SUBGRAPHS = re.compile(r"\w*subgraph(_index|_indices)?")


def entry_of(module: Module, key: str | None) -> tuple[Program, Entry]:
    functions = module.functions()
    function, signature = _signed(functions, key)
    block, end = tfl.block_of(function), tfl.terminator(function)
    if not end.operands:
        raise InputError("the model has no outputs")
    inputs = _named([value.location or "" for value in block.arguments], signature.inputs, "input")
    outputs = _named(tfl.output_names(function), signature.outputs, "output")
    is_first = function is functions[0]
    if not is_first and {*inputs, *outputs} != {*signature.inputs, *signature.outputs}:
        raise InputError(f"the signature '{signature.key}' leaves out an input or an output")
    is_stateful = any(map(_reads_state, module.walk()))
    entry = Entry(None if is_first else signature.key, inputs, outputs, is_stateful)
    return Program(module, block, inputs, outputs), entry


def function_of(program: Program) -> Operation:
    assert program.entry.region is not None and program.entry.region.owner is not None
    return program.entry.region.owner


def unsampled(program: Program) -> dict[Value, str]:
    """The values that may be quite other in use than on the samples, and why."""
    functions = program.module.functions()
    reached = _reached_from(function_of(program), functions)
    found: dict[Value, str] = {}
    for function in functions:
        block = tfl.block_of(function)
        if function not in reached:
            values = [*block.arguments, *(value for op in block for value in op.results)]
            found |= dict.fromkeys(values, "the samples are for another signature")
    for op in program.entry:
        inner = (each for callee in _callees(op, functions) for each in callee.walk())
        if any(map(_reads_state, [op, *inner])) or any(value in found for value in op.operands):
            found |= dict.fromkeys(op.results, "samples show only the first of the model's states")
    return found


def _signed(functions: list[Operation], key: str | None) -> tuple[Operation, tfl.Signature]:
    by_key = {
        each.key: (function, each) for function in functions for each in tfl.signatures(function)
    }
    if key is None and len(by_key) < 2:
        return next(iter(by_key.values()), (functions[0], tfl.Signature("", {}, {})))
    if found := by_key.get(key or _USUAL_SIGNATURE):
        return found
    listed = ", ".join(by_key)
    if key is None:
        raise InputError(f"the model has several signatures; set function to one of {listed}")
    advice = f"there is no such signature; try {listed}" if by_key else "the model has no signature"
    raise InputError(advice, f"function {key}")


def _named(tensors: list[str], positions: dict[str, int], stem: str) -> list[str]:
    """A signature's names go before the tensors' own."""
    signed = {position: name for name, position in positions.items()}
    return distinct_names([signed.get(at, name) for at, name in enumerate(tensors)], stem)


def _reads_state(op: Operation) -> bool:
    fields = map(as_dict, op.read(tfl.TENSORS, as_list, list[str]()))
    return op.name == "tfl.read_variable" or any("is_variable" in each for each in fields)


def _reached_from(start: Operation, functions: list[Operation]) -> set[Operation]:
    reached, pending = set(), [start]
    while pending:
        if (function := pending.pop()) not in reached:
            reached.add(function)
            pending += (callee for op in function.walk() for callee in _callees(op, functions))
    return reached


def _callees(op: Operation, functions: list[Operation]) -> list[Operation]:
    indices: list[int] = []
    for name in filter(_NAMES_SUBGRAPHS.fullmatch, op.attributes):
        indices += op.read(name, as_ints) if name.endswith("indices") else [op.read(name, as_int)]
    return [functions[index] for index in indices if 0 <= index < len(functions)]
