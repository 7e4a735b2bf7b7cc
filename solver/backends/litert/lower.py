"""From an encoding to a `.tflite` model: quantized types, and conversions where they differ."""

import math

from quantsat.ir.attributes import as_dict, dict_attribute, int_attribute
from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.interfaces import is_lookup
from quantsat.ir.interfaces.tfl import CONV, DENSE, is_pointwise
from quantsat.ir.tensors import known_value
from quantsat.ir.types import (
    F32,
    I1,
    I32,
    QuantizedType,
    TensorType,
    Type,
    element_type,
    with_element,
)
from quantsat.solver.backends.litert.constants import StoredConstants
from quantsat.solver.backends.litert.ops import Ops, remove_unused_constants, replace, shape_of
from quantsat.solver.calibrate.smoothing import reciprocals
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.model import Anchor, Site
from quantsat.solver.read.values import is_constant

# It names operators by their positions, which change.
_STALE_METADATA = "model_control_dependencies"


def lower(original: Module, encoding: Encoding) -> Module:
    module = _Lowering(original, encoding).run()
    remove_unused_constants(module)
    first = module.functions()[0]
    if metadata := first.read(tfl.METADATA, as_dict, dict[str, str]()):
        metadata.pop(_STALE_METADATA, None)
        first.set_attribute(tfl.METADATA, dict_attribute(metadata))
    return module


class _Lowering:
    def __init__(self, original: Module, encoding: Encoding) -> None:
        self._original, self._encoding, self._graph = original, encoding, encoding.graph
        self._module, self._ops, self._values = clone(original)
        self._constants = StoredConstants(original, encoding)
        self._types = self._constants.types
        self._forms: dict[tuple[Value, Type | None], Value] = {}
        self._smoothed: dict[Value, Value] = {}

    def run(self) -> Module:
        sites = {site.op: site for site in self._graph.sites if not site.is_constant}
        # Ops go in order, so each form of a value is made just before its first use.
        for op in self._original.walk():
            copy, site = self._ops[op], sites.get(op)
            anchors = {anchor.index: anchor for anchor in site.operands} if site else {}
            for position, value in enumerate(op.operands):
                if source := self._graph.sources.get(value):
                    form = self._form(source, anchors.get(position), Ops(self._module, copy))
                    copy.set_operand(position, form)
            if site:
                self._lower_kernel(site, copy)
        return self._module

    def _form(self, source: Anchor, use: Anchor | None, ops: Ops) -> Value:
        wanted = self._types.get(use) if use else None
        if (key := (source.value, wanted)) not in self._forms:
            if not is_constant(source.value):
                self._forms[key] = _converted(self._values[source.value], wanted, ops)
            elif use and wanted:
                self._forms[key] = self._constants.integers(use, ops)
            else:
                self._forms[key] = self._constants.floats(source, ops)
        return self._forms[key]

    def _lower_kernel(self, site: Site, op: Operation) -> None:
        for anchor in site.results:
            if type := self._types.get(anchor):
                result = op.results[anchor.index]
                result.type = with_element(result.type, type)
        ops, kernel = Ops(self._module, op), self._encoding.picks[site]
        if (input := self._graph.input_format(site, kernel)) is None:
            return
        if (divisors := self._encoding.divisors.get(site)) is not None:
            if (value := op.operands[0]) not in self._smoothed:
                factors = ops.floats(reciprocals(divisors))
                self._smoothed[value] = ops.add("mul", [value, factors], value.type)
            op.set_operand(0, self._smoothed[value])
        is_narrow = any(each.bits < 8 for each in self._graph.formats(site, kernel).values())
        if input.weights and is_lookup(op):
            self._replace(site, _looked_up(op, ops))
        elif op.name == CONV and is_pointwise(op) and (input.is_dynamic or is_narrow):
            self._replace(site, _as_dense(op, ops, is_dynamic=input.is_dynamic))
        elif op.name == DENSE and input.is_dynamic and op.attribute(tfl.OPTIONS):
            op.set_attribute("asymmetric_quantize_inputs", int_attribute(True, I1))
        elif op.name in ("tfl.add", "tfl.sub") and input.bits == 16 and op.attribute(tfl.OPTIONS):
            op.set_attribute("pot_scale_int16", int_attribute(False, I1))

    def _replace(self, site: Site, value: Value) -> None:
        replace(self._ops[site.op], value)
        self._values[site.op.result] = value


def _converted(value: Value, wanted: QuantizedType | None, ops: Ops) -> Value:
    own = element_type(value.type)
    if wanted is None:
        return ops.converted("dequantize", value, F32) if isinstance(own, QuantizedType) else value
    return value if own == wanted else ops.converted("quantize", value, wanted)


def _as_dense(op: Operation, ops: Ops, *, is_dynamic: bool) -> Value:
    """A product has a kernel for 4 bits, and scales each pixel, not the whole image."""
    input, weights, *bias = op.operands
    integers = known_value(weights, ops.module)
    assert integers is not None
    return ops.add(
        "fully_connected",
        [input, ops.constant(integers[:, 0, 0], element_type(weights.type)), *bias],
        op.result.type,
        fused_activation_function=tfl.activation(op),
        keep_num_dims=True,
        asymmetric_quantize_inputs=is_dynamic,
    )


def _looked_up(op: Operation, ops: Ops) -> Value:
    """The one op that scales just the rows that it takes wants a vector of 32-bit indices."""
    table, indices = op.operands
    shape, width = shape_of(op.result), shape_of(table)[1:]
    flat = indices if element_type(indices.type) == I32 else ops.converted("cast", indices, I32)
    flat = flat if len(shape_of(flat)) == 1 else ops.reshaped(flat, (_count(flat),))
    rows = ops.add("embedding_lookup", [flat, table], TensorType(shape_of(flat) + width, F32))
    if shape.count(None) <= 1:
        return ops.reshaped(rows, shape)
    parts = [ops.sizes_of(indices), ops.integers(width)]
    sizes = ops.add("concatenation", parts, TensorType((len(shape),), I32))
    return ops.add("reshape", [rows, sizes], op.result.type)


def _count(value: Value) -> int | None:
    shape = value.type.static_shape if isinstance(value.type, TensorType) else None
    return None if shape is None else math.prod(shape)
