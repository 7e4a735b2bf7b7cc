import random
import shutil
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import (
    external_files,
    model_files,
    read,
    serialize,
    to_proto,
    write,
)
from quantsat.solver.backends.onnxruntime.prepare.simplify import prepare
from tests.onnx_models import Builder, assert_same_results

EXTERNAL = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}


@pytest.fixture
def b():
    """A model with a weight in each place where one can stand."""
    b = Builder()
    weight = helper.make_node(
        "Constant", [], ["w"], value=numpy_helper.from_array(b.matrix(20, 20))
    )
    nodes = [weight, helper.make_node("MatMul", ["x", "w"], ["y"])]
    b.model.functions.append(
        helper.make_function("local", "F", ["x"], ["y"], nodes, b.model.opset_import)
    )
    x = b.MatMul(b.F(b.input("n", 20), domain="local"), b.matrix(20, 20))
    x = b.MatMul(x, b.Constant(value=numpy_helper.from_array(b.matrix(20, 20))))
    with b.subgraph() as branch:
        b.output(b.Add(b.MatMul(x, b.matrix(20, 20)), b.normal(20)))
    b.output(b.If(b.input(dtype=bool), then_branch=branch, else_branch=branch))
    return b


def with_location(b, folder, location, **extent):
    tensor = b.graph.initializer[0]
    (folder / "weights").write_bytes(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **extent}.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "model").mkdir()
    (folder / "model/model.onnx").write_bytes(b.model.SerializeToString())
    return folder / "model/model.onnx"


def test_external_data_is_read_wherever_it_stands(b, tmp_path):
    path = b.save(tmp_path, location="the weights.bin", **EXTERNAL)
    assert path.stat().st_size < 2000
    assert list(external_files(path)) == ["the weights.bin"]
    assert model_files(path) == [path, tmp_path / "the weights.bin"]
    assert_same_results(b.model, serialize(read(path)), [b.feed()])


def test_an_upload_reads_only_the_files_that_came_with_it(b, tmp_path):
    path = b.save(tmp_path, location="weights", **EXTERNAL)
    for call in read, model_files:
        with pytest.raises(InputError, match="'weights' was not given"):
            call(path, external_data={})
    blob = (tmp_path / "weights").rename(tmp_path / "blob")
    module = read(path, external_data={"weights": blob})
    assert_same_results(b.model, serialize(module), [b.feed()])


@pytest.mark.parametrize("location", ["../weights", "{folder}/weights", "link"])
def test_data_outside_the_folder_is_refused(b, tmp_path, location):
    path = with_location(b, tmp_path, location.format(folder=tmp_path))
    (path.parent / "link").symlink_to(tmp_path / "weights")
    with pytest.raises(InputError, match="outside its folder"):
        read(path)


def test_a_model_and_its_data_may_both_be_links_to_one_folder(b, tmp_path):
    b.save(tmp_path, location="weights", **EXTERNAL)
    (tmp_path / "sandbox").mkdir()
    for name in "model.onnx", "weights":
        (tmp_path / "sandbox" / name).symlink_to(tmp_path / name)
    assert_same_results(b.model, serialize(read(tmp_path / "sandbox/model.onnx")), [b.feed()])


@pytest.mark.parametrize(
    ("location", "extent", "message"),
    [
        ("absent", {}, "'absent' is missing"),
        ("", {}, "is missing"),
        ("weights", {"offset": 4}, "weights is truncated"),
        ("weights", {"offset": -4}, "not a size"),
        ("weights", {"length": 8}, "needs 1600"),
    ],
)
def test_bad_external_data_is_named(b, tmp_path, location, extent, message):
    path = with_location(b, tmp_path, location, **extent)
    shutil.copy(tmp_path / "weights", path.parent)
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda g: g.node[1].input.__setitem__(0, "ghost"), "matmul.*nothing computes .*'ghost'"),
        (lambda g: g.node[0].input.__setitem__(0, g.node[1].output[0]), "cycle"),
        (lambda g: g.node.append(g.node[1]), "defined twice"),
        (lambda g: g.node[1].input.pop(), "invalid MatMul"),
        (lambda g: g.node[-1].attribute.pop(), "If needs"),
        (lambda g: g.initializer[0].dims.append(2), "needs 3200"),
        (lambda g: setattr(g.initializer[0], "data_type", 99), "element type"),
        (lambda g: setattr(g.output[0], "name", "ghost"), "nothing computes the output"),
    ],
)
def test_an_invalid_model_is_refused_with_the_cause(b, tmp_path, damage, message):
    damage(b.graph)
    with pytest.raises(InputError, match=message):
        read(b.save(tmp_path))


def test_a_model_cut_short_anywhere_is_refused(tmp_path):
    b = Builder()
    b.output(b.MatMul(b.input("n", 17), b.matrix(17, 17)))
    whole = b.model.SerializeToString()
    for size in range(len(whole)):
        (tmp_path / "model.onnx").write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            read(tmp_path / "model.onnx")


def test_damaged_models_give_nothing_but_input_errors(b, tmp_path):
    path, rng, refused = b.save(tmp_path, location="weights", **EXTERNAL), random.Random(0), 0
    whole = path.read_bytes()
    for _ in range(1500):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.choice([rng.randrange(16), rng.randrange(256)])
        path.write_bytes(data)
        try:
            module = read(path)
            prepare(module)
            serialize(module)
        except InputError:
            refused += 1
    assert 500 < refused < 1500


def test_weights_are_not_copied_between_files(tmp_path):
    b = Builder()
    b.output(b.MatMul(b.input("n", 2048), np.ones((2048, 4096), np.float32)))
    path = b.save(tmp_path)
    tracemalloc.start()
    write(read(path), path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 20
    assert onnx.load(path).graph.initializer == b.graph.initializer


def test_a_model_too_large_for_one_file_gets_a_data_file(b, tmp_path, monkeypatch):
    module = read(b.save(tmp_path))
    whole = to_proto(module)
    monkeypatch.setattr("quantsat.ir.formats.onnx.writing.MAX_INLINE_BYTES", 5000)
    write(module, tmp_path / "large.onnx")
    assert list(external_files(tmp_path / "large.onnx")) == ["large.onnx.data"]
    assert_same_results(whole, tmp_path / "large.onnx", [b.feed()])


def test_a_failed_write_leaves_nothing_behind(b, tmp_path):
    module = read(b.save(tmp_path))
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError):
        write(module, tmp_path / "taken")
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "taken"}
