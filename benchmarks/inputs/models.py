"""ONNX models, and samples for them."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from benchmarks.inputs.shapes import source

WIDTH = 32
WIDE_LAYER = 1024
SAMPLES = 64

_sample_seeds = count()


def perceptron(ops: int, shape: str) -> onnx.ModelProto:
    """Layers that add to a running sum. In `constants`, each 25th has 256 KiB of weights."""
    random, numbers = Random(0), np.random.default_rng(0)
    nodes: list[NodeProto] = []
    weights: list[TensorProto] = []

    def node(op: str, *inputs: str) -> str:
        nodes.append(helper.make_node(op, inputs, [name := f"{op}{len(nodes)}"], name))
        return name

    def product(value: str, rows: int, columns: int) -> str:
        # Small enough that a deep stack of layers stays well conditioned.
        matrix = numbers.normal(0, 2 * (rows * ops) ** -0.5, (rows, columns)).astype(np.float32)
        weights.append(numpy_helper.from_array(matrix, f"w{len(weights)}"))
        return node("MatMul", value, weights[-1].name)

    made, total = ["input"], "input"
    while len(nodes) < ops:
        value = source(made, shape, random)
        if shape == "constants" and len(made) % 25 == 1:
            change = product(node("Tanh", product(value, WIDTH, WIDE_LAYER)), WIDE_LAYER, WIDTH)
        else:
            change = node("Tanh", product(value, WIDTH, WIDTH))
        made.append(total := node("Add", total, change))
    return model_of(nodes, weights, ["batch", WIDTH])


def write_samples(path: Path) -> None:
    """Samples for `perceptron`. Each call writes others."""
    random = np.random.default_rng(next(_sample_seeds))
    np.savez(path, input=random.standard_normal((SAMPLES, WIDTH), np.float32))


def write_tenfold(samples: Path, path: Path) -> None:
    """Ten times as many distinct samples, by rotating each along its last axis."""
    rotated = {
        name: np.concatenate([np.roll(array, shift, -1) for shift in range(10)])
        for name, array in np.load(samples).items()
    }
    np.savez(path, allow_pickle=False, **rotated)


def write_large_model(folder: Path, width: int = 4096, depth: int = 33) -> int:
    """A residual perceptron of just over 2 GB, with its samples. Returns its size in bytes."""
    folder.mkdir()
    random, nodes, weights, last = np.random.default_rng(0), [], [], "input"
    with (folder / "weights").open("wb") as file:
        for layer in range(depth):
            tensor = TensorProto(name=f"w{layer}", dims=[width, width], data_type=TensorProto.FLOAT)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": "weights", "offset": file.tell(), "length": 4 * width**2}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            matrix = random.standard_normal((width, width), np.float32) / np.float32(4 * width**0.5)
            file.write(matrix.data)
            weights.append(tensor)
            nodes.append(helper.make_node("MatMul", [last, f"w{layer}"], [f"p{layer}"]))
            nodes.append(helper.make_node("Tanh", [f"p{layer}"], [f"t{layer}"]))
            nodes.append(helper.make_node("Add", [last, f"t{layer}"], [last := f"x{layer}"]))
        size = file.tell()
    onnx.save(model_of(nodes, weights, ["batch", 8, width]), folder / "model.onnx")
    np.savez(folder / "calibration.npz", input=random.standard_normal((64, 8, width), np.float32))
    return size


def model_of(
    nodes: Sequence[NodeProto], weights: Sequence[TensorProto], dims: Sequence[int | str]
) -> onnx.ModelProto:
    """A model from `input` to the last node's result, which have the same dimensions."""
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, dims)
        for name in ("input", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "perceptron", [first], [last], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
