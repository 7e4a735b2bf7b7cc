"""Running one sample to learn each tensor's shape, and the types that inference could not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import terminator
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.interfaces import Shape
from quantsat.ir.types import FloatType, TensorType
from quantsat.solver.backends.onnxruntime.inspect.fragment import Fragment, steps_of
from quantsat.solver.backends.onnxruntime.runtime import Purpose
from quantsat.solver.cache import Cache
from quantsat.solver.measure.running import Tensors
from quantsat.solver.samples.feeds import Feed

_NUMPY_FLOATS = ("f16", "f32", "f64")


@dataclass(frozen=True)
class _Found:
    """Of the float tensors, by value id."""

    shapes: dict[str, tuple[int, ...]]
    bits: dict[str, int]
    """Of the elements, where the type was unknown."""


def find_shapes(
    module: Module, weights: Callable[[], Tensors], feed: Feed, cache: Cache
) -> dict[Value, Shape]:
    """The types that it finds are filled in in the module. `weights` are those to feed."""
    computed = (value for op in steps_of(module) for value in op.results if value.users)
    values = list(filter(_may_be_float, [*onnx.main_block(module).arguments, *computed]))
    name = f"shapes {[array.shape for array in feed.values()]} {len(values)}"
    found = cache.get(name, _Found, lambda: _run(module, weights(), values, feed))
    for value in values:
        if bits := found.bits.get(value.id):
            value.type = TensorType(None, FloatType(f"f{bits}"))
    return {v: found.shapes[v.id] for v in values if v.id in found.shapes}


def _run(original: Module, weights: Tensors, values: Sequence[Value], feed: Feed) -> _Found:
    """Where the type is known, only the shape is an output, so the tensor itself is not kept."""
    found = _Found({}, {})
    if not values:
        return found
    module, _, copies = clone(original)
    nodes = NodeBuilder(module).before(terminator(onnx.main_block(module)))
    outputs = [copies[v] if v.type == UNKNOWN else nodes.add("Shape", copies[v]) for v in values]
    fed = {copies[value]: array for value, array in weights.items()}
    inputs = onnx.bind_inputs(module, feed)
    results = Fragment(module, steps_of(module), outputs, fed, Purpose.SHAPES).run(fed | inputs)
    for value, result in zip(values, results.values(), strict=True):
        if value.type != UNKNOWN:
            found.shapes[value.id] = tuple(result.tolist())
        elif isinstance(result, np.ndarray) and result.dtype.kind == "f":
            found.shapes[value.id], found.bits[value.id] = result.shape, 8 * result.itemsize
    return found


def _may_be_float(value: Value) -> bool:
    type = value.type
    return type == UNKNOWN or (isinstance(type, TensorType) and str(type.element) in _NUMPY_FLOATS)
