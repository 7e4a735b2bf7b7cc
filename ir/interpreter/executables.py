"""The inside of an executable: its constants, and the bindings that its kernels read."""

import math
from typing import Any

from quantsat.ir.attributes import as_int, as_string
from quantsat.ir.core import Operation
from quantsat.ir.dialects.functions import signature
from quantsat.ir.dialects.hal_executables import constant_blocks, keys
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.interpreter.hal import Device
from quantsat.ir.interpreter.machine import Frame, Interpreter, implements
from quantsat.ir.interpreter.memref import sized
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import element_type


def constants(interpreter: Interpreter, variant: Operation, device: Device) -> dict[str, Any]:
    """The constants of a variant on a device, by key."""
    found: dict[str, Any] = {}
    for block in constant_blocks(variant):
        arguments = [device] * len(signature(block).inputs)
        values = Frame(interpreter).run_region(block.regions[0], arguments)
        for key, value in zip(keys(block), values, strict=True):
            found.setdefault(as_string(key), value)
    return found


@implements("hal.interface.binding.subspan")
def _binding(frame: Frame, op: Operation, *numbers: Array) -> Array:
    first_size = len(numbers) - ranked_shape(op, op.result).count(None)
    shape = sized(op, op.result, numbers[first_size:])
    dtype, start = numpy_dtype(element_type(op.result.type)), int(numbers[0]) if first_size else 0
    data: Array = frame.interpreter.bindings[op.read("binding", as_int)]
    return data[start : start + math.prod(shape) * dtype.itemsize].view(dtype).reshape(shape)
