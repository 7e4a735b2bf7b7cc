import random

import networkx as nx
import pytest

from quantsat.ir.core import Block, Operation
from quantsat.ir.dialects.dominance import dominator_tree
from quantsat.ir.errors import InputError
from tests.ir.shorthand import build

Q = "!quant.uniform<i8:f32, 0.5>"
ARGUMENTS = (
    "%f: f32, %i: index, %n: i32, %c: i1, %t: tensor<2x3xf32>, %z: tensor<f32>, %m: memref<4xf32>, "
    f"%q: tensor<2x3x{Q}>, %b: !hal.buffer, %d: !hal.device, %k: !hal.command_buffer"
)


def function(body):
    lines = "".join(f"  {line}\n" for line in body.split("; "))
    return f"func @g(%x: f32) -> f32\nfunc @f({ARGUMENTS})\n{lines}"


@pytest.mark.parametrize(
    "body",
    [
        "my.terminator",
        "my.nest;   my.op %f;   onnx.Yield %f; func.return",
        "cf.br ^b; ^a; my.op %y; func.return; ^b; %y = my.op : f32; cf.br ^a",
        "%y = my.op : f32; func.return; ^dead; my.op %y %w; func.return; ^b(%w: f32); cf.br ^dead",
        "cf.switch %n %f ^a ^b {case_values = dense<1> : vector<1xi32>}; ^a; func.return; "
        "^b(%y: f32); func.return",
        f"%y = fxpmath.real_add_ew %q %q : tensor<2x3x{Q}>; func.return",
        f'%y = quant.coupled_ref %q {{coupledKey = "a"}} : tensor<2x3x{Q}>; func.return',
        "%y = quant.scast %q : tensor<2x3xi8>; %w = stablehlo.reshape %y : tensor<6xi8>; my.end",
        "%v = hal.buffer_view.create %b %n %n %i : !hal.buffer_view; func.return",
        "%v = hal.buffer_view.create %b %i %i %n %n : !hal.buffer_view; func.return",
        "hal.command_buffer.fill_buffer %k %i %i %i %n; func.return",
    ],
)
def test_valid(body):
    assert build(function(body)).functions()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("my.op %y; %y = my.op : f32; func.return", "does not dominate"),
        ("%y = my.op %y : f32; func.return", "does not dominate"),
        ("my.nest;   %y = my.op : f32; my.op %y; func.return", "does not dominate"),
        ("%y = my.nest : f32;   my.op %y; func.return", "does not dominate"),
        ("cf.cond_br %c ^a ^b; ^a; %y = my.op : f32; cf.br ^b; ^b; my.end %y", "does not dominate"),
        (
            "my.end; ^a; %y = my.op %w : f32; cf.br ^b; ^b; %w = my.op %y : f32; cf.br ^a",
            "dominate",
        ),
        ("builtin.module;   my.op %f; func.return", "does not dominate"),
        ("%y = arith.negf %f : f32", "without a terminator"),
        ("memref.store %f %m %i", "without a terminator"),
        ("func.return; func.return", "must be the last op"),
        ("my.nest;   func.return; func.return", "directly in a function"),
        ("func.return %f", r"expected operands of types \[\], found \[f32\]"),
        ("my.nest;   ^a;   cf.br ^a; func.return", "entry block"),
        ("cf.br %f ^a; ^a(%y: i32); func.return", r"types \[i32\], found \[f32\]"),
        ("cf.cond_br %n ^a ^a; ^a; func.return", "must be i1"),
        ("cf.cond_br %c ^a; ^a; func.return", "needs 2"),
        ("cf.cond_br %c ^a ^a {operandSegmentSizes = array<i32: 1>}; ^a; my.end", "to fit"),
        ("cf.switch %n ^a ^a; ^a; func.return", "needs 1"),
        ("func.call {callee = @h}; func.return", "@h, which is no function"),
        ("%y = func.call %n {callee = @g} : f32; func.return", "expected operands"),
        ("func.call %f {callee = @g}; func.return", "expected results"),
        ("func.call; func.return", "needs the attribute 'callee'"),
        ("%p = func.constant {value = @g} : () -> (); func.return", "expected results"),
        ("func.call_indirect %f; func.return", "must be a function"),
        ("%y = arith.addi %i %n : index; func.return", "one type throughout"),
        ("%y = arith.addi %f %f : f32; func.return", "integer elements"),
        ("%y = arith.addf %f : f32; func.return", "needs 2 operands, not 1"),
        ("%y = arith.constant {value = 1 : i32} : index; func.return", "its value has i32"),
        (
            "%y = arith.constant {value = dense<[1]> : vector<2xi8>} : vector<2xi8>; func.return",
            "1 elements",
        ),
        (
            '%y = arith.constant {value = dense<"0x010203"> : tensor<2xi8>} : tensor<2xi8>;'
            " func.return",
            "3 elements",
        ),
        ("%y = arith.cmpi %i %i {predicate = 10} : i1; func.return", "unknown predicate"),
        ("%y = memref.load %m : f32; func.return", "with 0 indices"),
        ("memref.store %n %m %i; func.return", "expected an element"),
        ("%y = bufferization.to_buffer %t : memref<2x3xi8>; func.return", "cannot turn"),
        ("%y = quant.qcast %t : tensor<2x3xi8>; func.return", "quantized elements"),
        ("%y = quant.dcast %q : tensor<2x3xf16>; func.return", "cannot turn"),
        ("%y = quant.scast %q : tensor<2x3xi16>; func.return", "cannot turn"),
        ("%y = quant.stats %t : tensor<2x3xf32>; func.return", "'layerStats'"),
        ("%y = fxpmath.real_add_ew %t %t : tensor<3xf32>; func.return", "cannot broadcast"),
        ("%y = fxpmath.real_matmul %t %t : tensor<2x3xf32>; func.return", "cannot multiply"),
        ("%y = stablehlo.add %t %t : tensor<3x2xf32>; func.return", "expected the shape"),
        ("%y = stablehlo.reshape %t : tensor<5xf32>; func.return", "differs in size"),
        (
            "%y = stablehlo.transpose %t {permutation = [0, 0]} : tensor<2x2xf32>; my.end",
            "distinct",
        ),
        ("%y = stablehlo.transpose %t {permutation = oops} : tensor<3x2xf32>; my.end", "a bad"),
        ("%y = stablehlo.concatenate %t %t {dimension = 0} : tensor<5x3xf32>; my.end", r"\[4, 3\]"),
        ("%y = stablehlo.reduce %t %z {dimensions = [0]} : tensor<2xf32>; my.end", r"shape \[3\]"),
        ("%y = hal.buffer.subspan %b %i : !hal.buffer; func.return", "needs 3 operands"),
        ("%y = hal.buffer.allocator %d : !hal.allocator; func.return", "must be !hal.buffer"),
        ("hal.command_buffer.push_descriptor_set %k %i %i %i %b; func.return", "each binding"),
        ("hal.device.switch %d {conditions = []};   hal.return; func.return", "one region for"),
        ("hal.device.switch %d {conditions = [#a]};   hal.return %f; func.return", "expected"),
        ("iree.dispatch_region %i %f;   iree.return; func.return", "block arguments"),
        (
            "flow.dispatch.workgroups %f {operandSegmentSizes = array<i32: 0, 2, 0, 0>};"
            "   flow.return; func.return",
            "does not split",
        ),
    ],
)
def test_invalid(body, message):
    with pytest.raises(InputError, match=message) as caught:
        build(function(body))
    assert caught.value.location


def test_a_name_is_defined_once_in_each_module():
    build("func @f()\nbuiltin.module\n  func @f()")
    with pytest.raises(InputError, match="a second time"):
        build("func @f()\nutil @f()")


def test_a_call_does_not_see_out_of_its_module():
    with pytest.raises(InputError, match="no function of its module"):
        build("func @g()\nbuiltin.module\n  func @f()\n    func.call {callee = @g}\n    my.end")


@pytest.mark.parametrize("seed", range(200))
def test_dominators_agree_with_networkx(seed):
    rng, blocks, graph = random.Random(seed), [Block() for _ in range(12)], nx.DiGraph()
    for block in blocks:
        targets = rng.choices(blocks[1:], k=rng.randint(1, 3))
        block.append(Operation("my.branch", successors=targets))
        graph.add_edges_from((block, target) for target in targets)
    parents = {
        child: parent for parent, each in dominator_tree(blocks[0]).items() for child in each
    }
    expected = nx.immediate_dominators(graph, blocks[0])
    assert parents == {block: parent for block, parent in expected.items() if block is not parent}
