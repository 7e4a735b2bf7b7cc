"""Storing equal weights once."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from quantsat.ir.attributes import ints_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import known_value, main_block
from quantsat.ir.formats.onnx.model import CONSTANT
from quantsat.ir.tensors import Array
from quantsat.ir.types import FloatType, element_type

_MIN_ELEMENTS = 4096  # Equal biases and scales stay apart, as runtimes' fusions expect.
_GLANCE_ELEMENTS = 64


def merge_equal_weights(module: Module) -> None:
    weights: dict[Operation, Array] = {}
    for op in main_block(module).walk():
        if op.name == CONSTANT and isinstance(element_type(op.result.type), FloatType):
            array = known_value(op.result, module)
            if array is not None and array.size >= _MIN_ELEMENTS:
                weights[op] = array
    # Most weights differ at a glance, and are then never read in full.
    for alike in _repeats(weights, lambda op: _glance(weights[op])):
        for first, *others in _repeats(alike, lambda op: _digest(weights[op])):
            for other in others:
                other.result.replace_uses(_visible_everywhere(first, module))
    _tie_transposed_tables(weights, module)


def _tie_transposed_tables(weights: dict[Operation, Array], module: Module) -> None:
    """Exporters fold the Transpose of a tied embedding, and so store the table twice."""
    tables = {
        _glance(array.T): op
        for op, array in weights.items()
        if array.ndim == 2 and _is_used_by(op, "onnx.Gather")
    }
    for op, array in weights.items():
        if not op.result.users or _is_used_by(op, "onnx.Gather"):
            continue
        if (table := tables.get(_glance(array))) and np.array_equal(weights[table].T, array):
            transpose = Operation(
                "onnx.Transpose",
                [_visible_everywhere(table, module)],
                [Value(op.result.type, op.result.id)],
                {"perm": ints_attribute([1, 0])},
            )
            op.result.replace_uses(op.insert_before(transpose).result)


def _is_used_by(op: Operation, name: str) -> bool:
    return any(user.name == name for user in op.result.users)


def _visible_everywhere(constant: Operation, module: Module) -> Value:
    return main_block(module).prepend(constant.detach()).result


def _glance(array: Array) -> Hashable:
    return array.shape, array.dtype, array.flat[:_GLANCE_ELEMENTS].tobytes()


def _digest(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).digest()


def _repeats(
    ops: Iterable[Operation], key: Callable[[Operation], Hashable]
) -> list[list[Operation]]:
    groups = defaultdict(list)
    for op in ops:
        groups[key(op)].append(op)
    return [group for group in groups.values() if len(group) > 1]
