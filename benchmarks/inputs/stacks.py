"""One residual perceptron in each model format, with its samples."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper, save

from benchmarks.inputs.models import model_of
from quantsat.ir.attributes import list_attribute, string_attribute
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.tensors import Array
from quantsat.ir.types import F32, TensorType

_ROWS = 16


class Stack(NamedTuple):
    layers: int
    width: int
    samples: int

    def write(self, folder: Path, format: str) -> None:
        random, shape = np.random.default_rng(0), (self.layers, self.width, self.width)
        weights = random.standard_normal(shape, np.float32) / (self.layers * self.width) ** 0.5
        _WRITERS[format](folder / f"model.{format}", list(weights))
        inputs = random.standard_normal((self.samples, _ROWS, self.width), np.float32)
        np.savez(folder / "calibration.npz", input=inputs)


def _onnx(path: Path, weights: Sequence[Array]) -> None:
    nodes, last = [], "input"
    for at in range(len(weights)):
        nodes.append(helper.make_node("MatMul", [last, f"w{at}"], [f"p{at}"]))
        nodes.append(helper.make_node("Tanh", [f"p{at}"], [f"t{at}"]))
        nodes.append(helper.make_node("Add", [last, f"t{at}"], [last := f"x{at}"]))
    stored = [numpy_helper.from_array(each, f"w{at}") for at, each in enumerate(weights)]
    save(model_of(nodes, stored, [1, _ROWS, len(weights[0])]), path)


def _stablehlo(path: Path, weights: Sequence[Array]) -> None:
    width = len(weights[0])
    rows, matrix = f"tensor<1x{_ROWS}x{width}xf32>", f"tensor<{width}x{width}xf32>"
    lines = [f'func.func @main(%x0: {rows} loc("input")) -> {rows} {{']
    for at, each in enumerate(weights):
        lines += [
            f'%w{at} = stablehlo.constant dense<"0x{each.tobytes().hex()}"> : {matrix}',
            f"%p{at} = stablehlo.dot_general %x{at}, %w{at}, contracting_dims = [2] x [0]"
            f" : ({rows}, {matrix}) -> {rows}",
            f"%t{at} = stablehlo.tanh %p{at} : {rows}",
            f"%x{at + 1} = stablehlo.add %x{at}, %t{at} : {rows}",
        ]
    path.write_text("\n".join([*lines, f"return %x{len(weights)} : {rows}", "}"]))


def _tflite(path: Path, weights: Sequence[Array]) -> None:
    from quantsat.ir.formats import tflite
    from quantsat.solver.backends.litert.ops import Ops

    type, end = TensorType((1, _ROWS, len(weights[0])), F32), Operation("func.return")
    body = Region([Block([last := Value(type, location="input")], [end])])
    names = {tfl.OUTPUT_NAMES: list_attribute([string_attribute("output")])}
    module = Module(Block(ops=[Operation("func.func", (), (), names, regions=[body])]))
    ops = Ops(module, end)
    for each in weights:
        operands = [last, ops.floats(each), ops.floats(np.zeros(len(each)))]
        product = ops.add("fully_connected", operands, type, keep_num_dims=True)
        last = ops.add("add", [last, ops.add("tanh", [product], type)], type)
    end.set_operands([last])
    tflite.write(module, path)


_WRITERS: dict[str, Callable[[Path, Sequence[Array]], None]] = {
    "onnx": _onnx,
    "mlir": _stablehlo,
    "tflite": _tflite,
}
