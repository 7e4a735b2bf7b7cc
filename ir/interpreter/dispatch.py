"""Dispatch regions. One workgroup does all the work, and a handle is an array to write to."""

from typing import Any

import numpy as np

from quantsat.ir.core import Operation
from quantsat.ir.dialects import dispatch
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.interpreter.memref import extract_slice, view, zeros
from quantsat.ir.tensors import Array
from quantsat.ir.types import TensorType

implements(*dispatch.LOADS)(extract_slice)


@implements(*dispatch.STORES)
def _store(frame: Frame, op: Operation, value: Array, handle: Array, *_: Any) -> None:
    part = view(frame, op, handle)
    part[...] = value.reshape(part.shape)


@implements("iree_tensor_ext.dispatch.workload.ordinal")
def _ordinal(_: Frame, op: Operation, value: Array) -> Array:
    return value


@implements(dispatch.LEGACY_REGION)
def _legacy_region(frame: Frame, op: Operation, _workload: Any, *arguments: Any) -> list[Any]:
    return frame.run_region(op.regions[0], arguments)


@implements(dispatch.REGION)
def _region(frame: Frame, op: Operation, *_: Any) -> list[Any]:
    return frame.run_region(op.regions[0])


@implements(dispatch.WORKGROUPS)
def _workgroups(frame: Frame, op: Operation, *_: Any) -> list[Any]:
    operands = dispatch.workgroups(op)
    arguments = [
        np.array(frame.values[each]) if isinstance(each.type, TensorType) else frame.values[each]
        for each in operands.arguments
    ]
    sizes = (frame.values[each] for each in operands.result_dims)
    results = []
    for result, tied in zip(op.results, operands.tied, strict=True):
        fresh = zeros(op, result, sizes)
        if tied < 0:
            arguments.append(fresh)
        results.append(arguments[tied])
    frame.run_region(op.regions[0], arguments)
    return results
