"""Writes a small image model with random weights to model.onnx, and inputs to samples.npz."""

from itertools import pairwise

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CHANNELS = (3, 32, 32, 32)
SIDE = 8
SAMPLES = 128


def main() -> None:
    random = np.random.default_rng(0)
    nodes, weights, value = [], [], "image"
    for layer, (before, after) in enumerate(pairwise(CHANNELS), start=1):
        conv, relu = f"conv{layer}", f"relu{layer}"
        filters = random.normal(0, (2 / (9 * before)) ** 0.5, (after, before, 3, 3))
        weights.append(numpy_helper.from_array(filters.astype(np.float32), f"w{layer}"))
        nodes.append(helper.make_node("Conv", [value, f"w{layer}"], [conv], conv, pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [conv], [relu], relu))
        value = relu
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", channels, SIDE, SIDE])
        for name, channels in (("image", CHANNELS[0]), (value, CHANNELS[-1]))
    )
    graph = helper.make_graph(nodes, "example", [first], [last], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "model.onnx")
    images = random.standard_normal((SAMPLES, CHANNELS[0], SIDE, SIDE), np.float32)
    np.savez("samples.npz", image=images)


if __name__ == "__main__":
    main()
