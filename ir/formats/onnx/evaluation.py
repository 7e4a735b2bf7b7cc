"""Computing one op on arrays, with ONNX's reference implementation."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from quantsat.ir.core import Module, Operation
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.attributes import attribute_protos
from quantsat.ir.formats.onnx.tensors import make_inline, with_onnx_dtype
from quantsat.ir.tensors import Array


def evaluate(op: Operation, module: Module, operands: Sequence[Array | None]) -> list[Array] | None:
    """The results of a standard op without regions, or None if the reference cannot give them."""
    from onnx.reference import ReferenceEvaluator  # Slow to import, and seldom needed.

    memory: dict[str, memoryview] = {}
    feed = {
        f"x{index}": with_onnx_dtype(array, value.type)
        for index, (value, array) in enumerate(zip(op.operands, operands, strict=True))
        if array is not None
    }
    node = NodeProto(
        op_type=model.domain_and_type(op)[1],
        input=["" if array is None else f"x{index}" for index, array in enumerate(operands)],
        output=[f"y{index}" for index in range(len(op.results))],
        attribute=attribute_protos(op, module, memory),
    )
    for attribute in node.attribute:
        make_inline(attribute, memory.__getitem__)
    try:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(node, opsets=model.opsets(module)).run(None, feed)
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError):
        return None
    return [np.asarray(result) for result in results]
