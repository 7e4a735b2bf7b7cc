import numpy as np
import onnx
import pytest

from quantsat.ir.formats.onnx import model_files
from quantsat.solver.backends.onnxruntime.check import check_model
from quantsat.solver.targets import load_target
from tests.onnx_models import Builder, op_types, session
from tests.solver.awkward_models import CASES, linear, vectors
from tests.solver.quantizing import declared, quantized, worst_sqnr


def size(path):
    return sum(file.stat().st_size for file in model_files(path))


def built(name):
    b = Builder()
    CASES[name](b)
    return b


@pytest.mark.parametrize("name", CASES)
def test_an_awkward_model_is_halved_and_stays_faithful(tmp_path, name):
    b = built(name)
    path = b.save(tmp_path)
    output = quantized(b, path)
    assert worst_sqnr(b, output) >= 20
    # Eight bits are just over half of a bfloat16, once there are scales.
    assert size(output) < size(path) * (0.55 if name == "brain_float_weights" else 0.5)
    assert not check_model(output, load_target("onnxruntime")).violations
    assert declared(output) == declared(path)


@pytest.mark.parametrize("name", ["loop", "local_functions", "weights_behind_constant_nodes"])
def test_external_data_gives_the_same_model(tmp_path, name):
    (tmp_path / "inline").mkdir()
    inline = quantized(b := built(name), b.save(tmp_path / "inline"))
    options = {"all_tensors_to_one_file": False, "convert_attribute": True}
    path = (b := built(name)).save(tmp_path, save_as_external_data=True, **options)
    assert len(model_files(path)) > 1
    assert quantized(b, path).read_bytes() == inline.read_bytes()


def test_other_image_sizes_than_the_samples_have_work_too(tmp_path):
    b = built("sizes_computed_in_floats")
    assert worst_sqnr(b, quantized(b, b.save(tmp_path)), free=7) >= 20


def test_a_branch_that_no_sample_took_is_right_when_it_is_taken(tmp_path):
    b = built("branch_that_no_sample_takes")
    output = quantized(b, b.save(tmp_path))
    feed = {name: array * 1e7 for name, array in b.feed().items()}
    (expected,), (actual,) = (session(model).run(None, feed) for model in (b.model, output))
    assert np.linalg.norm(actual - expected) < np.linalg.norm(expected) / 10


def test_an_op_that_only_the_user_s_runtime_knows_stays_as_it_is(tmp_path):
    b = Builder()
    x = b.Mystery(linear(b, vectors(b)), table := b.normal(64, 8), domain="com.example", level=3)
    b.output(linear(b, x))
    path = b.save(tmp_path)
    output = quantized(b, path, with_samples=False)
    graph = onnx.load(output).graph
    (node,) = (node for node in graph.node if node.op_type == "Mystery")
    stored = {tensor.name: tensor.raw_data for tensor in graph.initializer}
    assert (node.attribute[0].i, stored[node.input[1]]) == (3, table.tobytes())
    assert op_types(graph)["Mystery"] == 1
    assert size(output) < size(path) / 2
