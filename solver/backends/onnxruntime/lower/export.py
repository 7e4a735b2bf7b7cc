"""From an encoding to an ONNX model: apply the types to a copy of the module, and lower it."""

from collections.abc import Mapping

import numpy as np

from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.tensors import Array, known_value, set_constant
from quantsat.ir.types import QuantizedType
from quantsat.solver.backends.onnxruntime.lower.blocks import lower_blocks
from quantsat.solver.backends.onnxruntime.lower.casts import lower
from quantsat.solver.backends.onnxruntime.lower.packing import Packer
from quantsat.solver.backends.onnxruntime.lower.storage import short_floats
from quantsat.solver.backends.onnxruntime.releases import Features
from quantsat.solver.calibrate.smoothing import reciprocals
from quantsat.solver.encode.model import Encoding
from quantsat.solver.encode.types import Types, assign_types
from quantsat.solver.encode.weights import weight_type
from quantsat.solver.rewrite.casts import apply_types, retypings
from quantsat.solver.rewrite.finish import fold_constants


def export(original: Module, encoding: Encoding, features: Features) -> Module:
    module, ops, values = clone(original)
    graph, picks, nodes = encoding.graph, encoding.picks, NodeBuilder(module)
    given: Types = {}
    integers: dict[tuple[Value, QuantizedType], Array] = {}
    in_blocks = []
    for stored, encoded in encoding.weights:
        if stored.format.block_size and any(each.kind == "operand" for each in stored.anchors):
            in_blocks.append((stored, encoded))
            continue
        type = weight_type(stored.weight, stored.format, encoded.scales)
        given |= dict.fromkeys(stored.anchors, type)
        integers[values[stored.weight.value], type] = encoded.integers
    for bias, array in encoding.biases.items():
        set_constant(values[bias], array, module)
    _smooth_inputs(encoding, ops, nodes)
    _halve_constants(encoding, ops, module, nodes)
    for (weight, format, anchors), encoded in in_blocks:
        constant, *users = (anchor.site for anchor in anchors if anchor.site)
        lower_blocks(
            nodes, ops[constant.op], [ops[each.op] for each in users], weight, format, encoded
        )
    lowered = {anchor.site for stored, _ in in_blocks for anchor in stored.anchors}
    picks = {site: kernel for site, kernel in picks.items() if site not in lowered}
    apply_types(retypings(assign_types(graph, picks, given), ops))
    fold_constants(module, integers)
    inputs = {ops[site.op]: graph.input_format(site, kernel) for site, kernel in picks.items()}
    dynamic = {op for op, format in inputs.items() if format and format.is_dynamic}
    packer = Packer(module, casts_int4=features.casts_int4)
    lower(module, dynamic, packer if graph.target.folds_constants else None)
    features.set_versions(module)
    shorten_names(module)
    return module


def _smooth_inputs(
    encoding: Encoding, ops: Mapping[Operation, Operation], nodes: NodeBuilder
) -> None:
    smoothed: dict[Value, Value] = {}
    for site, divisors in encoding.divisors.items():
        op, input = ops[site.op], site.operands[0].value
        if input not in smoothed:
            factors = short_floats(nodes.before(op), reciprocals(divisors))
            smoothed[input] = nodes.add("Mul", op.operands[0], factors)
        op.set_operand(0, smoothed[input])


def _halve_constants(
    encoding: Encoding, ops: Mapping[Operation, Operation], module: Module, nodes: NodeBuilder
) -> None:
    """Store as float16 the constants for which that was picked."""
    graph, picks = encoding.graph, encoding.picks
    for site, kernel in picks.items():
        format = graph.format(site.results[0], kernel) if site.is_constant else None
        if format and format.encoding == "float":
            constant = ops[site.op].result
            array = known_value(constant, module)
            assert array is not None
            halved = nodes.before(ops[site.op]).cast(array.astype(np.float16), array.dtype)
            halved.type = constant.type
            # A user that takes the constant as integers still rounds the original.
            typed = {
                (ops[use.site.op], use.index)
                for use in graph.uses(site.op.result)
                if use.site and graph.format(use, picks[use.site])
            }
            for user, position in constant.uses():
                if (user, position) not in typed:
                    user.set_operand(position, halved)


def shorten_names(module: Module) -> None:
    """Inner tensors' names can be 1% of a quantized file. Nodes, inputs and outputs keep theirs."""
    for op in module.walk():
        for value in op.results:
            value.id = ""
