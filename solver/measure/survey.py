"""Running one sample to learn each tensor's shape, and the types that inference could not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import terminator
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.types import FloatType, TensorType
from quantsat.solver.cache import Cache
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.part import Part, steps_of
from quantsat.solver.measure.reference import Reference
from quantsat.solver.prepare.weights import Constants
from quantsat.solver.runtime import Purpose

_NUMPY_FLOATS = ("f16", "f32", "f64")


@dataclass(frozen=True)
class _Survey:
    """Of the float tensors, by value id."""

    shapes: dict[str, tuple[int, ...]]
    bits: dict[str, int]
    """Of the elements, where the type was unknown."""


def survey(module: Module, constants: Constants, reference: Reference, cache: Cache) -> FloatModel:
    """The types that it finds are filled in in the module."""
    computed = (value for op in steps_of(module) for value in op.results if value.users)
    values = list(filter(_may_be_float, [*onnx.main_block(module).arguments, *computed]))
    model = FloatModel(module, constants, reference, {})
    found = cache.get("survey", _Survey, lambda: _run(model, values))
    for value in values:
        if bits := found.bits.get(value.id):
            value.type = TensorType(None, FloatType(f"f{bits}"))
    return replace(model, shapes={v: found.shapes[v.id] for v in values if v.id in found.shapes})


def _run(model: FloatModel, values: Sequence[Value]) -> _Survey:
    """Where the type is known, only the shape is an output, so the tensor itself is not kept."""
    found = _Survey({}, {})
    if not values:
        return found
    module, _, copies = onnx.clone(model.module)
    nodes = NodeBuilder(module).before(terminator(onnx.main_block(module)))
    outputs = [copies[v] if v.type == UNKNOWN else nodes.add("Shape", copies[v]) for v in values]
    fed = {copies[value]: array for value, array in model.bulky().items()}
    inputs = onnx.bind_inputs(module, model.reference.samples.largest())
    results = Part(module, steps_of(module), outputs, fed, Purpose.SHAPES).run(fed | inputs)
    for value, result in zip(values, results.values(), strict=True):
        if value.type != UNKNOWN:
            found.shapes[value.id] = tuple(result.tolist())
        elif isinstance(result, np.ndarray) and result.dtype.kind == "f":
            found.shapes[value.id], found.bits[value.id] = result.shape, 8 * result.itemsize
    return found


def _may_be_float(value: Value) -> bool:
    type = value.type
    return type == UNKNOWN or (isinstance(type, TensorType) and str(type.element) in _NUMPY_FLOATS)
