"""A StableHLO file as a program with one entry point."""

import re
from pathlib import Path

from quantsat.ir.attributes import as_dict, as_list, as_string
from quantsat.ir.core import Module, Operation
from quantsat.ir.dialects.functions import body, function_name, is_public
from quantsat.ir.errors import InputError
from quantsat.ir.formats import json, mlir
from quantsat.ir.formats.text import decode, in_file
from quantsat.ir.syntax import STRING, unquote
from quantsat.ir.types import TensorType
from quantsat.ir.verify import verify
from quantsat.solver.read.hints import HINTS
from quantsat.solver.read.program import Program, distinct_names
from quantsat.solver.rewrite.finish import remove_hints

# These can carry machine code, name files or address memory, and a service runs what it is sent.
_LOW_LEVEL = re.compile(
    r"(flow|hal\w*|io_parameters|iree_\w+|llvm|memref|stream|transform|vm\w*)\."
)


def read(path: Path, copy: Path) -> Module:
    """The program without hints. `copy` gets the same as MLIR, for the compiler."""
    with in_file(path.name):
        text = decode(path.read_bytes())
        is_json = path.suffix.lower() == ".json"
        module = json.read(text) if is_json else mlir.read(text)
        verify(module)
        for op in module.walk():
            if op.name.startswith("fxpmath."):
                raise op.error("cannot be run; leave out the samples to go by its statistics")
            if _LOW_LEVEL.match(op.name) or op.name.startswith("onnx."):
                raise op.error("is no part of StableHLO as frameworks export it")
        if any(op.name in HINTS for op in module.walk()):
            remove_hints(module)
        elif not is_json:
            copy.write_text(text, encoding="utf-8")
            return module
    copy.write_text(mlir.write(module), encoding="utf-8")
    return module


def entry_point(module: Module, name: str | None) -> Operation:
    public = {function_name(f): f for f in module.functions() if is_public(f) and body(f)}
    if name in public or (name is None and len(public) == 1):
        return public[name] if name else next(iter(public.values()))
    listed = ", ".join(public)
    if not public:
        raise InputError("the program has no public function to run")
    if name:
        raise InputError(f"there is no such public function; try {listed}", f"function {name}")
    raise InputError(f"the program has several public functions; set function to one of {listed}")


def program_of(module: Module, function: Operation) -> Program:
    block, *others = body(function)
    if others or block.last is None or not block.last.operands:
        raise function.error("must be one block that returns something, as frameworks export it")
    if not all(isinstance(value.type, TensorType) for value in block.last.operands):
        raise function.error("must return tensors")
    inputs = [_name_in(value.location) for value in block.arguments]
    results = map(as_dict, as_list(function.attribute("res_attrs") or "[]"))
    outputs = [as_string(each.get("jax.result_info", '""')) for each in results]
    outputs += [""] * (len(block.last.operands) - len(outputs))
    return Program(module, block, distinct_names(inputs, "arg"), distinct_names(outputs, "result"))


def _name_in(location: str | None) -> str:
    """That of `loc("pixels")`. A place in a file is no name."""
    if named := re.match(rf"loc\(({STRING})[()]", location or ""):
        return unquote(named[1])
    is_name = location and not re.search(r"^loc\(|:\d+:\d+$", location)
    return location if location and is_name else ""
