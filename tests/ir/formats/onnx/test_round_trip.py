import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from quantsat.ir.attributes import as_float, as_int, as_ints, as_string
from quantsat.ir.cloning import clone
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats import json, mlir
from quantsat.ir.formats.onnx import (
    constant,
    extract,
    input_names,
    known_value,
    main_block,
    operand,
    opset,
    output_names,
    read,
    serialize,
    to_proto,
)
from quantsat.ir.verify import verify
from tests.onnx_models import Builder, assert_same_results, declare, op_types, session

ROUTES = {
    "direct": lambda module: module,
    "clone": lambda module: clone(module).module,
    "wrapped": lambda module: Module(
        Block(ops=[Operation("builtin.module", regions=[Region([module.body])])]), module.resources
    ),
    "json": lambda module: json.read(json.write(module)),
    "mlir": lambda module: mlir.read(mlir.write(module)),
}


@pytest.fixture
def b():
    return Builder()


@pytest.fixture(params=ROUTES)
def round_trip(request, b, tmp_path):
    def run():
        module = ROUTES[request.param](read(b.save(tmp_path)))
        verify(module)
        return to_proto(module)

    return run


def test_nodes_become_typed_ops(b, tmp_path):
    x = b.input("n", 3, 8, 8, name="pixels")
    weight = b.filters(4, 3, 3, 3)
    y = b.Conv(x, weight, "", strides=[2, 2], group=1, auto_pad="VALID")
    b.output(b.Gelu(b.LeakyRelu(y, alpha=0.25), domain="com.microsoft"))
    module = read(b.save(tmp_path))
    _, _, conv, relu, gelu, exit = main_block(module)
    assert (conv.name, conv.location, conv.result.id) == ("onnx.Conv", "conv0", y)
    assert str(conv.result.type) == "tensor<?x4x3x3xf32>"
    assert list(as_ints(conv.attributes["strides"])) == [2, 2]
    assert as_int(conv.attributes["group"]) == 1
    assert as_string(conv.attributes["auto_pad"]) == "VALID"
    assert as_float(relu.attributes["alpha"]) == 0.25
    np.testing.assert_array_equal(known_value(conv.operands[1], module), weight)
    assert operand(conv, 2) is None
    assert (gelu.name, exit.name) == ("onnx.com.microsoft.Gelu", "func.return")
    assert (input_names(module), opset(module)) == (["pixels"], 21)


def test_element_types_are_known_past_a_custom_op(b, tmp_path):
    hidden = b.Mystery(b.input("n", 8), domain="com.example")
    b.output(b.Relu(b.MatMul(b.Tanh(hidden), b.matrix(8, 8))))
    module = read(b.save(tmp_path))
    types = {str(op.result.type) for op in module.walk() if op.name in ("onnx.Tanh", "onnx.MatMul")}
    assert types == {"tensor<*xf32>"}


def test_the_header_and_the_interface_survive(b, round_trip):
    x = b.input("batch size", None, 4, name='in/"put":0')
    b.output(b.Relu(x), shape=["batch size", "größe", 4])
    b.graph.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    b.graph.output.append(b.graph.input[1])
    b.model.doc_string, b.model.producer_name, b.model.model_version = (
        "two\nlines",
        "maker",
        1 << 40,
    )
    b.model.opset_import.add(domain="ai.onnx.ml", version=3)
    helper.set_model_props(b.model, {"labels": '{"0": "猫"}', "": ""})
    model = round_trip()
    for one in model, b.model:
        del one.graph.node[:]
    assert model == b.model


def test_a_custom_op_keeps_every_kind_of_attribute(b, round_trip):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(b.normal(2)), numpy_helper.from_array(np.array([1, 3])), [5]
    )
    attributes = {
        "int": -(1 << 63),
        "float": 1e-45,
        "infinite": -np.inf,
        "text": 'a "b"\\\n',
        "bytes": b"\xff\0",
        "ints": [1, -2],
        "floats": [0.1, np.inf, 3.0],
        "texts": ["a, b", "]"],
        "small": numpy_helper.from_array(np.array([[1, 2]], np.uint8)),
        "large": numpy_helper.from_array(b.normal(40, 40)),
        "words": numpy_helper.from_array(np.array(["a"], object)),
        "sparse": sparse,
        "type": declare("", [2]).type,
        "dotted.name": 1,
    }
    hidden, _ = b.Odd(b.input(2), "", outputs=2, domain="com.example", **attributes)
    node = b.graph.node[0]
    node.output[1] = ""
    for kind in "INTS", "FLOATS", "STRINGS":
        node.attribute.add(name=f"no_{kind}", type=kind)
    b.graph.value_info.append(declare(hidden))
    b.output(b.Relu(hidden))
    graph = round_trip().graph
    by_name = [{a.name: a for a in one.attribute} for one in (graph.node[0], node)]
    assert by_name[0] == by_name[1]
    assert (graph.node[0].input[1], graph.node[0].output[1]) == ("", "")
    assert [value.name for value in graph.value_info] == [graph.node[0].output[0]]


@pytest.mark.parametrize("size", [0, 3, 4099])
def test_every_element_type_survives(b, round_trip, size):
    expected = []
    for code in sorted(helper.get_all_tensor_dtypes() - {TensorProto.STRING}):
        array = b.random.integers(-2, 3, size).astype(helper.tensor_dtype_to_np_dtype(code))
        expected.append(numpy_helper.from_array(array))
    b.output(b.Sink(*map(numpy_helper.to_array, expected), domain="com.example"))
    stored = round_trip().graph.initializer
    for tensor in stored:
        tensor.ClearField("name")
    assert list(stored) == expected


def test_weights_in_any_form_become_initializers(b, round_trip):
    x = b.input("n", 40)
    for code in TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16:
        listed = helper.make_tensor(f"listed{code}", code, [40, 40], b.matrix(40, 40).ravel())
        b.graph.initializer.append(listed)
        x = b.MatMul(x, b.Cast(listed.name, to=TensorProto.FLOAT))
    b.input(40, 40, name="listed1")
    b.stored(b.normal(100))
    x = b.MatMul(x, b.Constant(value=numpy_helper.from_array(b.matrix(40, 40))))
    b.output(b.Reshape(b.Mul(x, b.Constant(value_float=0.3)), b.Constant(value_ints=[-1])))
    model = round_trip()
    assert (len(model.graph.input), len(model.graph.initializer)) == (1, 6)
    assert "Constant" not in op_types(model.graph)
    assert_same_results(b.model, model, [b.feed()], tolerance=1e-6)


def test_sparse_and_string_initializers_survive(b, round_trip):
    values = numpy_helper.from_array(b.normal(2), "sparse")
    indices = numpy_helper.from_array(np.array([1, 3]))
    b.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [5]))
    b.output(b.Add(b.input(5), "sparse"))
    b.output(b.Gather(np.array(list("abcdefgh"), object), b.input(3, dtype=np.int64)), dtype=object)
    assert_same_results(b.model, round_trip(), [b.feed()])


def test_subgraphs_survive_with_their_outer_values_and_repeated_names(b, round_trip):
    x, weight = b.input(2, 4), b.stored(b.matrix(4, 4))
    with b.subgraph() as body:
        step, going, state = b.input(dtype=np.int64), b.input(dtype=bool), b.input(2, 4)
        branches = {}
        for name, op_type in ("else_branch", "Relu"), ("then_branch", "Tanh"):
            with b.subgraph() as branches[name]:
                b.graph.node.append(helper.make_node(op_type, [state], ["same"]))
                b.output(b.MatMul(b.Add("same", b.normal(300, 4)[:2]), weight))
        b.output(b.Identity(going), dtype=bool)
        b.output(b.If(b.Less(step, 2), **branches), b.Identity(x))
    b.output(*b.Loop(3, "", x, body=body, outputs=2))
    assert_same_results(b.model, round_trip(), [b.feed()])


def test_local_functions_survive(b, round_trip):
    node = helper.make_node("LeakyRelu", ["x"], ["leaky"])
    node.attribute.add(name="alpha", ref_attr_name="slope", type="FLOAT")
    weight = helper.make_node(
        "Constant", [], ["w"], value=numpy_helper.from_array(b.matrix(32, 32))
    )
    nodes = [node, weight, helper.make_node("MatMul", ["leaky", "w"], ["y"])]
    b.model.functions.append(
        helper.make_function("local", "F", ["x"], ["y"], nodes, b.model.opset_import, ["slope"])
    )
    b.output(b.F(b.input(1, 32), domain="local", slope=0.5))
    model = round_trip()
    assert model.functions == b.model.functions
    assert_same_results(b.model, model, [b.feed()])


def test_nodes_in_any_order_are_sorted(b, round_trip):
    x = b.input(4)
    hidden = b.Exp(b.Neg(x))
    with b.subgraph() as branch:
        b.output(b.Identity(hidden))
    b.output(b.Add(b.If(True, then_branch=branch, else_branch=branch), x))
    b.graph.node.reverse()
    assert [node.op_type for node in round_trip().graph.node] == ["Neg", "Exp", "If", "Add"]


def test_a_long_chain_needs_no_recursion(b, tmp_path):
    x = b.input(4)
    for _ in range(3000):
        x = b.Neg(x)
    b.output(x)
    b.graph.node.reverse()
    assert len(to_proto(clone(read(b.save(tmp_path))).module).graph.node) == 3000


def test_an_edited_module_is_written_with_valid_names(b, tmp_path):
    b.output(b.Relu(b.input(2, name="a")))
    original = read(b.save(tmp_path))
    before, module = serialize(original), clone(original).module
    relu, exit = main_block(module)
    type = relu.result.type
    gain = exit.insert_before(constant(module, np.array([3, -8], ml_dtypes.int4), "a")).result
    value = exit.insert_before(Operation("onnx.Cast", [gain], [Value(type)], {"to": "1"})).result
    branches = [Region([Block(ops=[Operation("onnx.Yield", [v])])]) for v in (value, relu.result)]
    flag = exit.insert_before(constant(module, np.array(False))).result
    pick = Operation("onnx.If", [flag], [Value(type)], regions=branches, location=relu.location)
    exit.set_operand(0, exit.insert_before(pick).result)
    gelu = exit.insert_before(Operation("onnx.com.microsoft.Gelu", [value], [Value(type)]))
    *ops, _ = block = main_block(module)
    inputs = {each: each.type for each in (*block.arguments, flag)}
    part = extract(module, ops, inputs, [pick.result, relu.result, gelu.result])
    verify(part)
    feed = dict(zip(input_names(part), [np.float32([-1, 2]), np.array(True)], strict=True))
    results = session(serialize(part)).run(output_names(part), feed)
    np.testing.assert_allclose(results, [[3, -8], [0, 2], [3, 0]], atol=0.01)
    assert serialize(original) == before


def test_an_input_that_is_an_output_stays_one_tensor(b, tmp_path):
    b.output(b.input(2))
    module = read(b.save(tmp_path))
    (exit,) = main_block(module)
    copy = Operation("onnx.Identity", exit.operands, [Value(exit.operands[0].type)])
    exit.set_operand(0, exit.insert_before(copy).result)
    assert_same_results(b.model, to_proto(module), [b.feed()])


def test_the_output_passes_onnx_s_checker(b, tmp_path):
    b.model.ir_version, b.model.opset_import[0].version = 3, 8
    b.output(b.MatMul(b.input("n", 40), b.matrix(40, 40)), shape=["n", 40])
    b.input(40, 40, name=b.graph.initializer[0].name)
    onnx.checker.check_model(to_proto(read(b.save(tmp_path), min_opset=21)), full_check=True)


def test_other_programs_are_refused(b, tmp_path):
    with pytest.raises(InputError, match="not an ONNX model"):
        to_proto(Module())
    b.output(b.Relu(b.input(2)))
    module = read(b.save(tmp_path))
    main_block(module).first.name = "math.tanh"
    with pytest.raises(InputError, match=r"relu1: 'math\.tanh' is not an ONNX operator"):
        to_proto(module)
