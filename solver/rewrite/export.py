"""From picks to an ONNX model: encode the weights, apply the types to a copy, and lower it."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder, set_constant
from quantsat.ir.tensors import Array
from quantsat.ir.types import QuantizedType
from quantsat.solver.calibrate.smoothing import reciprocals
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.types import Types, assign_types, grid_of
from quantsat.solver.encode.weights import EncodedWeight, weight_type
from quantsat.solver.graph.kernels import can_feed
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Picks, Site
from quantsat.solver.prepare.weights import Constants, Weight
from quantsat.solver.releases import Features
from quantsat.solver.rewrite.casts import apply_types, retypings
from quantsat.solver.rewrite.finish import fold_constants
from quantsat.solver.rewrite.lower import lower
from quantsat.solver.rewrite.packing import Packer
from quantsat.solver.rewrite.storage import short_floats
from quantsat.solver.targets import Format, Kernel
from quantsat.solver.workers import in_parallel

# Half of what 32 bits hold, which leaves the other half for the sum of products.
_LARGEST_BIAS = 2.0**30


class _Stored(NamedTuple):
    """One weight in one format, and the anchors that see it so."""

    weight: Weight
    format: Format
    anchors: list[Anchor]


class Exporter:
    def __init__(
        self,
        module: Module,
        graph: ConstraintGraph,
        constants: Constants,
        encoder: Encoder,
        divisors: Callable[[Value], Array],
        features: Features,
    ) -> None:
        self._module, self._graph, self._constants = module, graph, constants
        self._encoder, self._divisors, self._features = encoder, divisors, features

    def export(self, picks: Picks) -> Module:
        module, ops, values = onnx.clone(self._module)
        nodes = NodeBuilder(module)
        given: Types = {}
        integers: dict[tuple[Value, QuantizedType], Array] = {}
        stored = list(self._stored_weights(picks))
        encodings = in_parallel(lambda each: self._encode(each, picks), stored)
        for each, encoded in zip(stored, encodings, strict=True):
            type = weight_type(each.weight, each.format, encoded.scales)
            given |= dict.fromkeys(each.anchors, type)
            integers[values[each.weight.value], type] = encoded.integers
            for bias, array in self._encoder.corrected_bias(each.weight, encoded).items():
                set_constant(values[bias], array, module)
        self._smooth_inputs(picks, ops, nodes)
        self._halve_constants(picks, ops, module, nodes)
        apply_types(retypings(assign_types(self._graph, picks, given), ops))
        fold_constants(module, integers)
        packer = Packer(module, casts_int4=self._features.casts_int4)
        dynamic = {ops[site.op] for site in picks if self._dynamic_format(site, picks[site])}
        lower(module, dynamic, packer if self._graph.target.folds_constants else None)
        self._features.set_versions(module)
        shorten_names(module)
        return module

    def _stored_weights(self, picks: Picks) -> Iterator[_Stored]:
        """A user that cannot take a weight in its own format gets a copy in another."""
        graph = self._graph
        for value, weight in self._constants.weights.items():
            source = graph.sources[value]
            assert source.site is not None
            own = picks[source.site].name
            by_format = {own: [source]}
            for use in graph.uses[value]:
                assert use.site is not None
                kernel = picks[use.site]
                if graph.format(use, kernel):
                    name = own if can_feed(graph, own, use, kernel) else use.format_in(kernel)
                    by_format.setdefault(name, []).append(use)
            for name, anchors in by_format.items():
                format = graph.target.formats.get(name)
                if format and format.weights and format.encoding == "integer":
                    yield _Stored(weight, format, anchors)

    def _encode(self, stored: _Stored, picks: Picks) -> EncodedWeight:
        layers = [use.site for use in stored.anchors if use.site and use.index == 1]
        inputs = (self._smoothed_input(site, picks[site]) for site in layers)
        smoothing = next((self._divisors(input) for input in inputs if input), None)
        needed = (self._scales_for_bias(site, picks[site]) for site in layers)
        floors = [scales for scales in needed if scales is not None]
        least_scales = reduce(np.maximum, floors) if floors else None
        return self._encoder.encode(stored.weight, stored.format, smoothing, least_scales)

    def _dynamic_format(self, site: Site, kernel: Kernel) -> Format | None:
        format = self._graph.format(site.operands[0], kernel) if site.operands else None
        return format if format and format.is_dynamic else None

    def _smoothed_input(self, site: Site, kernel: Kernel) -> Value | None:
        format = self._dynamic_format(site, kernel)
        return site.operands[0].value if format and format.smoothed else None

    def _scales_for_bias(self, site: Site, kernel: Kernel) -> Array | None:
        """The finest weight scales at which a layer's bias fits, if its scale follows from them."""
        input, bias = site.operands[0], site.operands[-1]
        input_format, format = (self._graph.format(anchor, kernel) for anchor in (input, bias))
        if not (input_format and format and format.scale_from == "operands"):
            return None
        array = onnx.known_value(bias.value, self._module)
        assert array is not None
        return np.asarray(np.abs(array) / grid_of(input, input_format).scale / _LARGEST_BIAS)

    def _smooth_inputs(
        self, picks: Picks, ops: Mapping[Operation, Operation], nodes: NodeBuilder
    ) -> None:
        smoothed: dict[Value, Value] = {}
        for site, kernel in picks.items():
            if input := self._smoothed_input(site, kernel):
                op = ops[site.op]
                if input not in smoothed:
                    factors = short_floats(nodes.before(op), reciprocals(self._divisors(input)))
                    smoothed[input] = nodes.add("Mul", op.operands[0], factors)
                op.set_operand(0, smoothed[input])

    def _halve_constants(
        self, picks: Picks, ops: Mapping[Operation, Operation], module: Module, nodes: NodeBuilder
    ) -> None:
        """Store as float16 the constants for which that was picked."""
        for site, kernel in picks.items():
            format = self._graph.format(site.results[0], kernel) if site.is_constant else None
            if format and format.encoding == "float":
                constant = ops[site.op].result
                array = onnx.known_value(constant, module)
                assert array is not None
                halved = nodes.before(ops[site.op]).cast(array.astype(np.float16), array.dtype)
                halved.type = constant.type
                # A user that takes the constant as integers still rounds the original.
                typed = {
                    (ops[use.site.op], use.index)
                    for use in self._graph.uses[site.op.result]
                    if use.site and self._graph.format(use, picks[use.site])
                }
                for user, position in constant.uses():
                    if (user, position) not in typed:
                        user.set_operand(position, halved)


def shorten_names(module: Module) -> None:
    """Inner tensors' names can be 1% of a quantized file. Nodes, inputs and outputs keep theirs."""
    for op in module.walk():
        for value in op.results:
            value.id = ""
