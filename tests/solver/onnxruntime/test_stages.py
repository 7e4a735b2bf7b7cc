import numpy as np
import pytest
from onnx import numpy_helper

from quantsat.ir.formats import onnx
from quantsat.solver.backends.onnxruntime.inspect.fragment import Fragment
from quantsat.solver.backends.onnxruntime.inspect.stages import Stages
from quantsat.solver.read.weights import find_constants
from tests.onnx_models import Builder, session


def tangled(b):
    """A skip link, a sequence and a branch cross the cuts, and an early tensor is an output."""
    x = first = b.MatMul(b.input(2, 24), b.matrix(24, 24))
    rows = b.SplitToSequence(b.MatMul(x, b.matrix(24, 24)))
    x = b.Add(b.MatMul(x, b.matrix(24, 24)), b.ConcatFromSequence(rows, axis=0))
    x = b.Tanh(b.MatMul(x, b.matrix(24, 24)))
    with b.subgraph() as taken:
        b.output(b.MatMul(b.Add(x, first), b.matrix(24, 24)))
    with b.subgraph() as other:
        b.output(b.Neg(x))
    b.output(first, b.MatMul(b.If(True, then_branch=taken, else_branch=other), b.matrix(24, 8)))


@pytest.mark.parametrize("tensor_bytes", [1, 1 << 27, 1 << 40])
def test_a_rerun_gives_what_the_changed_model_does(tmp_path, monkeypatch, tensor_bytes):
    tangled(b := Builder())
    module, feed = onnx.read(b.save(tmp_path)), b.feed()
    weights = find_constants(module, is_measured=True).weights
    fed = {value: weight.array for value, weight in weights.items()}
    sizes = {value: tensor_bytes for op in module.walk() for value in op.results}
    stages = Stages(module, fed, fed, sizes)
    (before,) = stages.run([fed | onnx.bind_inputs(module, feed)])
    assert len(fed) == 6
    for value, array in fed.items():
        model = onnx.to_proto(module)
        branches = [attribute.g for node in model.graph.node for attribute in node.attribute]
        for tensor in (t for graph in (model.graph, *branches) for t in graph.initializer):
            if tensor.name == value.id:
                tensor.CopyFrom(numpy_helper.from_array(array * 2, tensor.name))
        actual = stages.rerun(before, {value: array * 2})
        for found, expected in zip(actual, session(model).run(None, feed), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)
    parts, run = [], Fragment.run
    monkeypatch.setattr(Fragment, "run", lambda part, given: parts.append(part) or run(part, given))
    stages.rerun(before, {value: array for value, array in fed.items() if array.shape == (24, 8)})
    assert len(parts) == 1
