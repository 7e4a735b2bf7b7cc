"""Building small ONNX models for tests, and running them in ONNX Runtime."""

import itertools
import math
import os
from collections import Counter
from contextlib import contextmanager

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def declare(name, shape=None, dtype=np.float32):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


class Builder:
    """`b.Relu(x)` adds a node and returns its output's name. An array becomes an initializer."""

    def __init__(self, opset=21, dtype=np.float32, seed=0):
        self.random = np.random.default_rng(seed)
        self.dtype = dtype
        self.model = helper.make_model(
            onnx.GraphProto(name="test"),
            ir_version=10,
            opset_imports=[helper.make_opsetid("", opset)],
        )
        self.graph = self.model.graph
        self._numbers = itertools.count()

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)

        def add_node(*operands, outputs=1, domain=None, **attributes):
            name = f"{op_type.lower()}{next(self._numbers)}"
            results = [f"{name}.{index}" for index in range(outputs)]
            operands = [x if isinstance(x, str) else self.stored(x) for x in operands]
            self.graph.node.append(
                helper.make_node(op_type, operands, results, name, domain=domain, **attributes)
            )
            if domain and domain not in [entry.domain for entry in self.model.opset_import]:
                self.model.opset_import.add(domain=domain, version=1)
            return results[0] if outputs == 1 else results

        return add_node

    def stored(self, value):
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(self.dtype)
        name = f"stored{next(self._numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.random.normal(0, scale, shape), self.dtype)

    def matrix(self, *shape):
        return self.normal(*shape, scale=shape[-2] ** -0.5)

    def filters(self, *shape):
        return self.normal(*shape, scale=math.prod(shape[1:]) ** -0.5)

    def input(self, *shape, name=None, dtype=None):
        name = name or f"input{next(self._numbers)}"
        self.graph.input.append(declare(name, shape, dtype or self.dtype))
        return name

    def output(self, *names, dtype=None, shape=None):
        self.graph.output.extend(declare(name, shape, dtype or self.dtype) for name in names)

    @contextmanager
    def subgraph(self):
        outer, self.graph = self.graph, onnx.GraphProto(name=f"graph{next(self._numbers)}")
        yield self.graph
        self.graph = outer

    def feed(self, free=1, batch=None):
        """Random inputs, with integers below 8. The size "n" is `batch`, and other names `free`."""
        stored = {tensor.name for tensor in self.model.graph.initializer}
        feed, sizes = {}, {"n": batch or free}
        for value in self.model.graph.input:
            tensor = value.type.tensor_type
            shape = [dim.dim_value or sizes.get(dim.dim_param, free) for dim in tensor.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            if value.name in stored:
                continue
            if dtype.kind == "f":
                feed[value.name] = np.asarray(self.random.normal(size=shape), dtype)
            else:
                high = 2 if dtype == np.bool_ else 8
                feed[value.name] = np.asarray(self.random.integers(0, high, shape), dtype)
        return feed

    def save(self, folder, name="model.onnx", **options):
        copy = onnx.ModelProto()
        copy.CopyFrom(self.model)
        onnx.save(copy, folder / name, **options)
        return folder / name


def session(model, optimized_path=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if optimized_path:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(optimized_path)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def assert_same_results(first, second, feeds, tolerance=0.0):
    sessions = session(first), session(second)
    assert len({tuple(output.name for output in one.get_outputs()) for one in sessions}) == 1
    for feed in feeds:
        for expected, actual in zip(*(one.run(None, feed) for one in sessions), strict=True):
            if tolerance and expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)


def op_types(graph):
    """How often each operator occurs, in subgraphs too."""
    counts = Counter(node.op_type for node in graph.node)
    for node in graph.node:
        for attribute in node.attribute:
            counts += op_types(attribute.g)
    return counts
