"""Holding a model's random numbers fixed, so that two runs of it can be compared."""

import zlib

import numpy as np
from onnx import helper

from quantsat.ir.attributes import as_float, as_int, as_ints
from quantsat.ir.core import Module, Operation
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import FloatType, element_type

_POOL = 65_521  # A prime, so that no row of a tensor repeats another.
_NORMAL, _UNIFORM = "onnx.RandomNormal", "onnx.RandomUniform"


def drawing_ops(module: Module) -> list[Operation]:
    return [op for op in module.walk() if op.name.startswith((_NORMAL, _UNIFORM))]


def hold_draws(module: Module) -> None:
    """Each op takes its numbers from a pool that follows from its name alone."""
    nodes = NodeBuilder(module)
    for op in drawing_ops(module):
        nodes.before(op)
        if op.operands:
            shape = nodes.add("Shape", op.operands[0])
        else:
            shape = nodes.constant(np.array(op.read("shape", as_ints), np.int64))
        count = nodes.add("Size", nodes.add("ConstantOfShape", shape))
        positions = nodes.add("Range", np.array(0), count, np.array(1))
        drawn = nodes.add("Gather", _pool(op), nodes.add("Mod", positions, np.array(_POOL)))
        result = nodes.add("Reshape", drawn, shape)
        result.type = op.result.type
        op.result.replace_uses(result)
        op.erase()


def _pool(op: Operation) -> Array:
    random = np.random.default_rng(zlib.crc32((op.location or op.name).encode()))
    if op.name.startswith(_NORMAL):
        pool = random.normal(op.read("mean", as_float, 0.0), op.read("scale", as_float, 1.0), _POOL)
    else:
        pool = random.uniform(op.read("low", as_float, 0.0), op.read("high", as_float, 1.0), _POOL)
    element = element_type(op.result.type)
    stated = helper.tensor_dtype_to_np_dtype(op.read("dtype", as_int, 1))
    return pool.astype(numpy_dtype(element) if isinstance(element, FloatType) else stated)
