"""Frequent rows: the few of a large table that most lookups take.

A branch holds them in 8 bits, and the mean row for all the others. The table keeps what is left
over. Each of its rows has its own scale, so the frequent ones are all but exact at any width.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.interfaces import is_lookup
from quantsat.ir.tensors import Array, set_constant
from quantsat.solver.backends.onnxruntime.branches.joining import BRANCH, branch_op, join
from quantsat.solver.cache import Cache
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.read.weights import Weight

# The branch takes a byte for each row, and up to 255 whole rows: at most 2% of the table in 8 bits.
_FEWEST_ROWS, _LEAST_WIDTH, _ROWS_PER_FREQUENT = 4096, 128, 100
_FEWEST_FREQUENT, _MOST_FREQUENT = 16, 255
_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 512  # The file shows these rows, so none is one sample's own.
_LARGEST_MEAN = 4  # Over a usual row's peak.


@dataclass(frozen=True)
class FrequentRows:
    table: Weight
    rows: Array

    def move(self, module: Module) -> None:
        array, lookup = self.table.array, _lookup(self.table)
        slots = np.zeros(len(array), np.uint8)
        slots[self.rows] = 1 + np.arange(len(self.rows))
        held = np.vstack([array.mean(0), array[self.rows]])
        step = np.abs(held).max(initial=1e-30) / np.float32(127)
        integers = np.rint(held / step).astype(np.int8)
        rest = (integers * -step)[slots]
        rest += array
        set_constant(self.table.value, rest, module)

        def constant(numbers: Array) -> Value:
            return lookup.insert_before(onnx.constant(module, numbers)).result

        def add(role: str, op_type: str, *operands: Value, **attributes: str) -> Value:
            name, suffix = f"onnx.{op_type}", f"/{role}{BRANCH}"
            op = branch_op(lookup, name, *operands, suffix=suffix, **attributes)
            return lookup.insert_before(op).result

        found = add("slots", "Gather", constant(slots), lookup.operands[1])
        found = add("indices", "Cast", found, to=int_attribute(TensorProto.INT32))
        found = add("rows", "Gather", constant(integers), found)
        found = add("floats", "Cast", found, to=int_attribute(TensorProto.FLOAT))
        join(lookup, add("scaled", "Mul", found, constant(np.array(step))))


def find_frequent_rows(model: FloatModel, cache: Cache) -> Iterator[FrequentRows]:
    tables = [
        weight
        for weight in model.constants.weights.values()
        if weight.is_table and not weight.value.is_shared and _is_large(weight.array)
        if _lookup(weight).block is model.program.entry
    ]
    if not tables:
        return
    found = cache.get("frequent rows", list[Array], lambda: _most_frequent(model, tables))
    for table, rows in zip(tables, found, strict=True):
        if len(rows) >= _FEWEST_FREQUENT and _has_modest_mean(table.array):
            yield FrequentRows(table, rows)


def _most_frequent(model: FloatModel, tables: Sequence[Weight]) -> list[Array]:
    indices = [_lookup(each).operands[1] for each in tables]
    counts = [np.zeros(len(each.array), np.int32) for each in tables]
    feeds = model.reference.samples.batches(model.reference.split.calibration[:_MOST_SAMPLES], 1)
    for _, tensors in model.inspector.watch(list(dict.fromkeys(indices)), feeds):
        for count, value in zip(counts, indices, strict=True):
            count[tensors[value]] += 1  # Once for a row, however often the sample takes it.
    orders = (np.argsort(-count, kind="stable") for count in counts)
    tops = (order[: min(_MOST_FREQUENT, len(order) // _ROWS_PER_FREQUENT)] for order in orders)
    return [top[count[top] >= _FEWEST_SAMPLES] for top, count in zip(tops, counts, strict=True)]


def _is_large(table: Array) -> bool:
    is_plain = table.dtype == np.float32 and table.ndim == 2
    return is_plain and len(table) >= _FEWEST_ROWS and table.shape[1] >= _LEAST_WIDTH


def _has_modest_mean(table: Array) -> bool:
    """A huge row, such as a mask, would get into every other one by the mean, and drown it."""
    peaks = np.maximum(table.max(1), -table.min(1))
    return bool(np.abs(table.mean(0)).max() <= _LARGEST_MEAN * np.median(peaks))


def _lookup(table: Weight) -> Operation:
    return next(filter(is_lookup, table.value.users))
