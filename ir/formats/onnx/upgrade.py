"""Raising a model's opset, with one rule for each operator whose form or meaning changed.

ONNX's version converter refuses models with a runtime's own ops in the standard domain, and
changes the results of Resize and Hardmax.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quantsat.ir.attributes import (
    as_float,
    as_floats,
    as_int,
    as_ints,
    as_string,
    int_attribute,
    string_attribute,
)
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.building import constant
from quantsat.ir.formats.onnx.functions import inline_functions
from quantsat.ir.formats.onnx.inference import infer_types
from quantsat.ir.formats.onnx.retired import replace_retired_ops
from quantsat.ir.formats.onnx.types import NONE, UNKNOWN
from quantsat.ir.formats.onnx.validation import find_schema
from quantsat.ir.interfaces.onnx import operand
from quantsat.ir.tensors import known_value, numpy_dtype
from quantsat.ir.types import TensorType

Rule = Callable[[Operation, Module], None]

OLDEST_OPSET = 7  # ONNX Runtime runs nothing older.
_OPSET_OF_RETIREMENTS = 10


def can_upgrade(module: Module, version: int) -> bool:
    """For a model whose local functions have been inlined, if they could be."""
    current = model.opset(module)
    refused = {
        model.PREFIX + op_type
        for step, rules in RULES.items()
        for op_type, rule in rules.items()
        if current < step <= version and rule is _refuse
    }
    has_functions = model.main_function(module).attribute(model.FUNCTIONS) is not None
    is_stuck = has_functions or any(op.name in refused for op in module.walk())
    return current >= version or not is_stuck


def upgrade(module: Module, version: int) -> None:
    current = model.opset(module)
    if current >= version:
        return
    if 0 < current < OLDEST_OPSET:
        raise InputError(
            f"the model uses opset {current}; export it again with opset {OLDEST_OPSET} or later"
        )
    inline_functions(module)
    ruled = {model.PREFIX + op_type for rules in RULES.values() for op_type in rules}
    for op in module.walk():
        if op.name in ruled and not find_schema(*model.domain_and_type(op), current):
            raise op.error(f"does not exist in opset {current}")
    need_ranks = []
    for step, rules in RULES.items():
        if current < step <= version:
            for op in list(module.walk()):
                rule = rules.get(op.name.removeprefix(model.PREFIX))
                if rule is _softmax:
                    need_ranks.append(op)
                elif rule:
                    rule(op, module)
            if step == _OPSET_OF_RETIREMENTS:
                replace_retired_ops(module)
    opsets = model.opsets_attribute(model.opsets(module) | {"": version})
    model.main_function(module).set_attribute(model.OPSETS, opsets)
    infer_types(module)
    # Inference knows more ranks under the later opset, and a known rank often saves three ops.
    for op in need_ranks:
        _softmax(op, module)
    if need_ranks:
        infer_types(module)


def _before(op: Operation, op_type: str, operands: Sequence[Value], **attributes: str) -> Value:
    result = Value(NONE if op_type == "NoValue" else UNKNOWN)
    return op.insert_before(
        Operation(model.PREFIX + op_type, operands, [result], attributes)
    ).result


def _constant(op: Operation, module: Module, array: NDArray[Any]) -> Value:
    return op.insert_before(constant(module, array)).result


def _like_input(op: Operation, module: Module, number: float) -> Value:
    type = op.operands[0].type
    dtype = numpy_dtype(type.element) if isinstance(type, TensorType) else np.dtype(np.float32)
    with np.errstate(over="ignore"):
        return _constant(op, module, np.array(number).astype(dtype))


def _to_operands(*names: str) -> Rule:
    """Attributes that became the next operands. A missing one leaves out the rest too."""

    def move(op: Operation, module: Module) -> None:
        for name in names:
            if (text := op.attributes.pop(name, None)) is None:
                return
            if name == "value":
                value = _like_input(op, module, as_float(text))
            elif name in ("scales", "ratio"):
                numbers = as_floats(text) if name == "scales" else as_float(text)
                value = _constant(op, module, np.array(numbers, np.float32))
            else:
                integers = [as_int(text)] if name == "k" else as_ints(text)
                value = _constant(op, module, np.array(integers, np.int64))
            op.set_operands([*op.operands, value])

    return move


def _rename(op_type: str, op: Operation, _: Module) -> None:
    op.name = model.PREFIX + op_type


def _refuse(op: Operation, _: Module) -> None:
    raise op.error("cannot be upgraded from this opset; export the model again with a later one")


def _batch_normalization(op: Operation, module: Module) -> None:
    if not as_int(op.attributes.pop("spatial", "1")):
        _refuse(op, module)


def _clip(op: Operation, module: Module) -> None:
    highest = float(np.finfo(np.float32).max)
    for name, default in ("min", -highest), ("max", highest):
        text = op.attributes.pop(name, None)
        op.set_operands(
            [*op.operands, _like_input(op, module, as_float(text) if text else default)]
        )


def _resize(op: Operation, module: Module) -> None:
    """The old form's nearest mode rounds down where it enlarges, and up where it shrinks."""
    data, scales = op.operands
    region = _constant(op, module, np.zeros(0, np.float32))
    op.attributes["coordinate_transformation_mode"] = '"asymmetric"'
    if as_string(op.attributes.get("mode", '"nearest"')) == "nearest":
        known = known_value(scales, module)
        if known is None or (known < 1).any():
            one = _constant(op, module, np.ones(1, np.float32))
            shrink = [data, region, _before(op, "Min", [scales, one])]
            data = _before(op, "Resize", shrink, **op.attributes, nearest_mode='"ceil"')
            scales = _before(op, "Max", [scales, one])
        op.attributes["nearest_mode"] = '"floor"'
    op.set_operands([data, region, scales])


def _softmax(op: Operation, _: Module) -> None:
    """The old form works on the axis together with all that follow it."""
    (data,) = op.operands
    axis = as_int(op.attributes.get("axis", "1"))
    shape = data.type.shape if isinstance(data.type, TensorType) else None
    if axis == -1 or (shape is not None and all(size == 1 for size in shape[axis:][1:])):
        op.attributes["axis"] = int_attribute(axis)
        return
    flat = _before(op, "Flatten", [data], axis=int_attribute(axis))
    rows = _before(op, op.name.removeprefix(model.PREFIX), [flat], axis=int_attribute(-1))
    assert rows.producer is not None
    rows.producer.location, op.location = op.location, None
    op.name, op.attributes = "onnx.Reshape", {}
    op.set_operands([rows, _before(op, "Shape", [data])])


def _roi_align(op: Operation, _: Module) -> None:
    op.attributes["coordinate_transformation_mode"] = '"output_half_pixel"'


def _split(op: Operation, _: Module) -> None:
    if operand(op, 1) is None:
        op.set_operands(op.operands[:1])
        op.attributes["num_outputs"] = int_attribute(len(op.results))


def _dft(op: Operation, module: Module) -> None:
    axis = _constant(op, module, np.array(as_int(op.attributes.pop("axis", "1")), np.int64))
    op.set_operands([op.operands[0], operand(op, 1) or _before(op, "NoValue", []), axis])


def _grid_sample(op: Operation, _: Module) -> None:
    if mode := op.attributes.get("mode"):
        op.attributes["mode"] = string_attribute(as_string(mode).removeprefix("bi"))


_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")

# What changes on reaching each opset. Any other change to a standard op widens what it takes.
RULES: dict[int, dict[str, Rule]] = {
    9: {
        "BatchNormalization": _batch_normalization,
        "Scan": _refuse,
        "Upsample": _to_operands("scales"),
    },
    10: {
        "Slice": _to_operands("starts", "ends", "axes"),
        "TopK": _to_operands("k"),
        "Upsample": partial(_rename, "Resize"),
    },
    11: {
        "Clip": _clip,
        "Pad": _to_operands("pads", "value"),
        "Resize": _resize,
        "Scatter": partial(_rename, "ScatterElements"),
    },
    12: {"Dropout": _to_operands("ratio")},
    13: {
        **dict.fromkeys(["Hardmax", "LogSoftmax", "Softmax"], _softmax),
        **dict.fromkeys(["ReduceSum", "Squeeze", "Unsqueeze"], _to_operands("axes")),
        "Split": _to_operands("split"),
    },
    16: {"RoiAlign": _roi_align},
    18: {**{f"Reduce{kind}": _to_operands("axes") for kind in _REDUCTIONS}, "Split": _split},
    20: {"DFT": _dft, "GridSample": _grid_sample},
    21: {"GroupNormalization": _refuse},
}
