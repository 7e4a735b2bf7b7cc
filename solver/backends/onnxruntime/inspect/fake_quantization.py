"""Fake quantization: ops that round a tensor, but only while their switch is on."""

import numpy as np

from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import YIELD
from quantsat.ir.types import QuantizedType
from quantsat.solver.measure.running import FakeQuantization

OFF, ON = np.array(False), np.array(True)


def add_fake_quantization(module: Module, value: Value, rounding: FakeQuantization) -> Operation:
    """An `If` that yields the value, rounded or not. Its condition, a constant, is the switch."""
    uses = [(user, position) for user, position in value.uses() if user in rounding.users]
    rounded, unchanged = _rounding_block(module, value, rounding.type), Block()
    unchanged.append(Operation(YIELD, [value]))
    switch = onnx.constant(module, OFF)
    regions = [Region([rounded]), Region([unchanged])]
    choice = Operation("onnx.If", [switch.result], [Value(value.type)], regions=regions)
    if isinstance(value.owner, Block):
        value.owner.prepend(choice)
    else:
        value.owner.insert_after(choice)
    choice.insert_before(switch)
    for user, position in uses:
        user.set_operand(position, choice.result)
    return choice


def _rounding_block(module: Module, value: Value, type: QuantizedType) -> Block:
    scale, zero_point = type.scales[0], type.zero_points[0]
    numbers = (scale, *(bound - zero_point for bound in type.storage_range))
    block = Block(ops=[onnx.constant(module, np.array(each, np.float32)) for each in numbers])
    step, low, high = (op.result for op in block)

    def add(op_type: str, *operands: Value) -> Value:
        return block.append(Operation(f"onnx.{op_type}", operands, [Value(value.type)])).result

    integers = add("Clip", add("Round", add("Div", value, step)), low, high)
    block.append(Operation(YIELD, [add("Mul", integers, step)]))
    return block
