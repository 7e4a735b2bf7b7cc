"""Working out each size once. Exporters do so anew in every layer, which for a decoding step of a
small model is half of all ops."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from quantsat.ir.core import Block, Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import CONSTANT, domain_and_type, main_function
from quantsat.ir.interfaces import Trait, has_trait
from quantsat.ir.tensors import Array
from quantsat.ir.types import IntegerType, element_type
from quantsat.solver.backends.onnxruntime.prepare.cleanup import remove_dead_ops

_Sizes = Mapping[Value, Sequence[int | str | None]]


def share_sizes(module: Module) -> None:
    sizes = onnx.named_sizes(module)
    for op in list(main_function(module).walk()):
        for block in (block for region in op.regions for block in region.blocks):
            _share_in(block, sizes, module)
    remove_dead_ops(module)


def _share_in(block: Block, sizes: _Sizes, module: Module) -> None:
    first: dict[Hashable, Value] = {}
    for op in block:
        if not _computes_integers(op):
            continue
        size = _size_read_by(op, sizes, module)
        if isinstance(size, np.ndarray):
            fixed = op.insert_before(onnx.constant(module, size))
            op.result.replace_uses(fixed.result)
            op = fixed
        key = size if isinstance(size, tuple) else (op.name, *op.attributes.items(), *op.operands)
        if (earlier := first.setdefault(key, op.result)) is not op.result:
            op.result.replace_uses(earlier)


def _computes_integers(op: Operation) -> bool:
    is_plain = len(op.results) == 1 and not op.regions and not domain_and_type(op)[0]
    is_repeatable = op.name == CONSTANT or (op.operands and not has_trait(op, Trait.RANDOM))
    return bool(
        is_plain and is_repeatable and isinstance(element_type(op.result.type), IntegerType)
    )


def _size_read_by(op: Operation, sizes: _Sizes, module: Module) -> Array | tuple[str, int] | None:
    """If the op takes one size from a shape: that size, or else its name and the result's rank."""
    shape = op.operands[0].producer if op.name == "onnx.Gather" else None
    if shape is None or shape.name != "onnx.Shape" or {"start", "end"} & shape.attributes.keys():
        return None
    known, axis = sizes.get(shape.operands[0], ()), onnx.known_value(op.operands[1], module)
    if axis is None or axis.size != 1 or not -len(known) <= axis.item() < len(known):
        return None
    if isinstance(size := known[axis.item()], int):
        return np.full(axis.shape, size, np.int64)
    return (size, axis.ndim) if size else None
