"""SmoothQuant for fixed scales: a product's large input channels are divided down into its weights.

The factors are a `Mul` before the `QuantizeLinear`, which a runtime makes one op of.
"""

from collections.abc import Container

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.interfaces import as_linear
from quantsat.ir.naming import name_values
from quantsat.ir.tensors import known_value
from quantsat.ir.types import F32, element_type
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.equalize import Group, rescale
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import is_constant


def add_factors(program: Program) -> list[Operation]:
    """Multiply each input of products by ones, so that measuring sees the tensor that will be."""
    readers: dict[Value, list[Operation]] = {}
    widths: dict[Value, int] = {}
    for layer in filter(None, map(as_linear, program.entry)):
        is_plain = element_type(layer.input.type) == F32 and not is_constant(layer.input)
        if is_plain and layer.window is None and not layer.op.operands[1].is_shared:
            readers.setdefault(layer.input, []).append(layer.op)
            widths[layer.input] = layer.fan_in
    added = []
    for input, ops in readers.items():
        nodes = NodeBuilder(program.module).before(ops[0])
        scaled = nodes.add("Mul", input, nodes.own_constant(np.ones(widths[input], np.float32)))
        scaled.type = input.type
        for op in ops:
            op.set_operand(0, scaled)
        assert scaled.producer is not None
        added.append(scaled.producer)
    name_values(program.module)
    return added


def smooth(
    model: FloatModel, factors: list[Operation], unseen: Container[Value], cache: Cache
) -> bool:
    """Set the factors where that lowers the products' error, and remove the others."""
    weights, groups = model.constants.weights, []
    for op in factors:
        readers = [weights.get(user.operands[1]) for user in op.result.users]
        if all(readers) and op.result in model.shapes:
            groups.append(Group(op.result.id, {op.operands[1]: 0}, list(filter(None, readers))))
    rescale(model, groups, unseen, cache, "smoothing")
    for op in factors:
        input, ones = op.operands
        if np.all(known_value(ones, model.program.module) == 1):
            op.result.replace_uses(input)
            for unused in op.erase():
                unused.erase()
    return bool(factors)
