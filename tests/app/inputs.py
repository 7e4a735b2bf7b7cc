"""Small models and programs to give the interfaces."""

from itertools import pairwise

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Widths for a model that takes long enough to be caught in the middle of its job.
LONGER = (768, 768, 768, 768)

TABLE = {
    "choices": [
        {
            "name": name,
            "options": [
                {"name": "w8", "costs": {"noise": 0.1, "bytes": 100}},
                {"name": "w4", "costs": {"noise": noise, "bytes": 50}},
            ],
        }
        for name, noise in (("conv1", 2.5), ("conv2", 1.0))
    ],
    "budgets": {"bytes": 150},
    "minimize": "noise",
}


def write_model(folder, seed=0, widths=(64, 96, 32), samples=32, **saving):
    """A perceptron and its samples, as model.onnx and samples.npz."""
    random = np.random.default_rng(seed)
    nodes, weights, value = [], [], "x"
    for layer, shape in enumerate(pairwise(widths)):
        matrix = random.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(matrix, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [value, f"w{layer}"], [f"p{layer}"], f"fc{layer}"))
        nodes.append(helper.make_node("Relu", [f"p{layer}"], [value := f"y{layer}"], f"act{layer}"))
    graph = helper.make_graph(
        nodes,
        "perceptron",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", widths[0]])],
        [helper.make_tensor_value_info(value, TensorProto.FLOAT, ["batch", widths[-1]])],
        weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx", **saving)
    np.savez(folder / "samples.npz", x=random.normal(size=(samples, widths[0])).astype(np.float32))
    return folder / "model.onnx", folder / "samples.npz"


def additions(count):
    """A function that adds 0 to its argument `count` times. hal-canonicalize leaves no op of it."""
    zero = {"name": "arith.constant", "attributes": {"value": "0 : index"}}
    ops = [zero | {"results": [{"id": "zero", "type": "index"}]}]
    for index in range(count):
        result = {"id": f"v{index + 1}", "type": "index"}
        ops.append({"name": "arith.addi", "operands": [f"v{index}", "zero"], "results": [result]})
    ops.append({"name": "func.return", "operands": [f"v{count}"]})
    block = {"arguments": [{"id": "v0", "type": "index"}], "ops": ops}
    attributes = {"sym_name": '"same"', "function_type": "(index) -> index"}
    function = {"name": "func.func", "attributes": attributes, "regions": [{"blocks": [block]}]}
    return {"version": 1, "ops": [function]}


def body_of(module):
    return module["ops"][0]["regions"][0]["blocks"][0]["ops"]


def nested(depth):
    op = {"name": "test.leaf"}
    for _ in range(depth):
        op = {"name": "test.nest", "regions": [{"blocks": [{"ops": [op]}]}]}
    return {"ops": [op]}
