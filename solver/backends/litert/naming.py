"""Names for a model's values and layers."""

import re
from collections import Counter
from itertools import count

from quantsat.ir.core import Module
from quantsat.ir.dialects import tfl
from quantsat.solver.read.aliases import add_aliases

_PYTHON_CLASS = re.compile(r"(?<![^/])(?:\w+\.)+[A-Za-z0-9]+(?:_|/)")


def name_parts(module: Module) -> None:
    """The cache goes by ids, so they differ across subgraphs too.

    A converter joins the names of all the ops that it fuses, which can be 2% of a quantized file.
    The first of them stays, and pins still match the whole.
    """
    numbers, seen = map(str, count()), Counter[str]()
    for function in module.functions():
        block = tfl.block_of(function)
        for value in *block.arguments, *(value for op in block for value in op.results):
            value.id = next(numbers)
        for op in block:
            if op.location and op.operands:
                add_aliases(op, op.location)
                name = _PYTHON_CLASS.sub("", op.location.partition(";")[0][:1024])
                seen[name] += 1
                op.location = name if seen[name] == 1 else f"{name}#{seen[name]}"
