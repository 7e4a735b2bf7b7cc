"""Carrying the picks for the linked program over to one of the graphs that it stands for."""

from collections.abc import Mapping
from dataclasses import replace

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import as_linear, is_lookup
from quantsat.ir.tensors import known_value
from quantsat.solver.encode.model import Encoding, stored_weights
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.model import Site
from quantsat.solver.read.weights import Constants
from quantsat.solver.targets import FLOAT_KERNEL, Target


class Transfer:
    def __init__(self, module: Module, twins: Mapping[Value, Value], target: Target) -> None:
        self.module, self._twins, self.graph = module, twins, build_graph(module, target)

    def __call__(self, encoding: Encoding) -> Encoding:
        by_role: dict[object, Site] = {}
        for site in encoding.picks:
            by_role.setdefault(_role(site.op, site.is_constant, None), site)
        by_role.pop(None, None)
        sites = {s: by_role.get(_role(s.op, s.is_constant, self._twins)) for s in self.graph.sites}
        picks = {s: encoding.picks[twin] if twin else FLOAT_KERNEL for s, twin in sites.items()}
        encoded = {stored.weight.value: (stored.weight, each) for stored, each in encoding.weights}
        weights = {
            value: replace(encoded[twin][0], value=value)
            for value in self.graph.sources
            if (twin := self._twins.get(value)) in encoded
        }
        stored = stored_weights(self.graph, picks, Constants(weights, {}, {}))
        pairs = [(each, encoded[self._twins[each.weight.value]][1]) for each in stored]
        biases = {}
        for each, numbers in pairs:
            for layer in filter(None, map(as_linear, each.weight.value.users)):
                bias = known_value(layer.bias, self.module)
                if layer.bias and bias is not None and numbers.bias_shift is not None:
                    biases[layer.bias] = (bias + numbers.bias_shift).astype(bias.dtype)
        divisors = {s: encoding.divisors[t] for s, t in sites.items() if t in encoding.divisors}
        return Encoding(self.graph, picks, pairs, biases, divisors)


def _role(op: Operation, is_constant: bool, twins: Mapping[Value, Value] | None) -> object:
    """What is the same in every graph: a constant, a layer with it, or a lookup in it."""
    if is_constant:
        kind, value = "constant", op.result
    elif as_linear(op):
        kind, value = "layer", op.operands[1]
    elif is_lookup(op):
        kind, value = "lookup", op.operands[0]
    else:
        return None
    return kind, value if twins is None else twins.get(value)
