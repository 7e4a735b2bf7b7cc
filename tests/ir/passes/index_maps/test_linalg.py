import numpy as np

from quantsat.ir.formats import mlir
from quantsat.ir.passes.index_maps import PASS
from tests.ir.passes.index_maps.checks import reached
from tests.ir.shorthand import apply
from tests.iree import iree_opt


def function(name, op, *shapes):
    """A function of one op. `@` stands for its operands, and the last shape is its result's."""
    *_, result = types = [f"tensor<{shape}xf32>" if shape else "f32" for shape in shapes]
    names = [f"%{letter}" for letter in "abcd"[: len(types)]]
    arguments = ", ".join(map("{}: {}".format, names, types))
    operands = f"ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) "
    operands += f"outs({names[-1]} : {result})"
    text = op.replace("@", operands) if "@" in op else f"{op} {operands} -> {result}"
    return (
        f"func.func @{name}({arguments}) -> {result} {{ %y = linalg.{text} return %y : {result} }}"
    )


def steps(rank):
    return f"{{strides = dense<2> : tensor<{rank}xi64>, dilations = dense<3> : tensor<{rank}xi64>}}"


NAMED = [
    ("fill", "", "2x3"),
    ("map { arith.addf } @", "2x3", "2x3", "2x3"),
    ("transpose @ permutation = [1, 2, 0]", "2x3x4", "3x4x2"),
    ("broadcast @ dimensions = [1]", "2x4", "2x3x4"),
    ("reduce { arith.addf } @ dimensions = [0, 2]", "2x3x4", "3"),
    ("matmul", "2x3", "3x4", "2x4"),
    ("matvec", "2x3", "3", "2"),
    ("vecmat", "3", "3x4", "4"),
    ("batch_matvec", "5x2x3", "5x3", "5x2"),
    ("batch_vecmat", "5x3", "5x3x4", "5x4"),
    ("mmt4d", "2x3x4x2", "2x3x3x2", "2x2x4x3"),
    ("conv_2d", "4x5", "2x3", "3x3"),
    (f"conv_1d_ncw_fcw {steps(1)}", "2x3x8", "4x3x2", "2x4x3"),
    (f"conv_2d_nhwc_hwcf {steps(2)}", "2x6x8x3", "2x2x3x4", "2x2x3x4"),
    (f"conv_2d_ngchw_gfchw {steps(2)}", "1x2x3x6x8", "2x4x3x2x2", "1x2x4x2x3"),
    (f"conv_2d_nhwgc_gfhwc {steps(2)}", "1x6x8x2x3", "2x4x2x2x3", "1x2x3x2x4"),
    (f"conv_3d_ndhwc_dhwcf {steps(3)}", "1x4x6x8x3", "2x2x2x3x4", "1x1x2x3x4"),
    (f"depthwise_conv_2d_nchw_chw {steps(2)}", "2x3x6x8", "3x2x2", "2x3x2x3"),
    (f"depthwise_conv_2d_nhwc_hwcm {steps(2)}", "1x6x8x3", "2x2x3x2", "1x2x3x3x2"),
    (f"pooling_nhwc_max {steps(2)}", "2x6x8x3", "2x2", "2x2x3x3"),
    (f"pooling_ncw_sum {steps(1)}", "2x3x8", "2", "2x3x3"),
]


def needs(text):
    """For each function, what some elements of its result need of each argument."""
    module, found = mlir.read(text), []
    report = apply(PASS, module)
    assert not [each for each in report.skipped if "any element" in each.reason]
    for number, each in enumerate(module.functions()):
        arguments = each.regions[0].blocks[0].arguments
        points = list(np.ndindex(arguments[-1].type.shape))[::5]
        name = f"f{number}"
        found.append([reached(report, a.id, p, function=name) for a in arguments for p in points])
    return found


def test_named_ops_agree_with_the_generic_ops_that_mlir_makes_of_them():
    text = "\n".join(function(f"f{number}", *case) for number, case in enumerate(NAMED))
    generic = iree_opt(text, "--linalg-generalize-named-ops", "--mlir-print-op-generic")
    assert generic.count('"linalg.generic"') >= len(NAMED) - 1  # MLIR leaves `map` as it is.
    for case, named, general in zip(NAMED, needs(text), needs(generic), strict=True):
        assert named == general and any(named), case


def test_a_generic_op_with_divisions_a_reduction_and_a_table():
    module = mlir.read("""
        func.func @f(%a: tensor<3x4x5xi32>, %table: tensor<9x7xf32>, %sum: tensor<6xf32>)
            -> tensor<6xf32> {
          %six = arith.constant 6 : index
          %y = linalg.generic {
            indexing_maps = [
              affine_map<(i, k) -> (i floordiv 2, (i + 1) ceildiv 3 + i mod 2, k)>,
              affine_map<(i, k) -> (i)>],
            iterator_types = ["parallel", "reduction"]
          } ins(%a : tensor<3x4x5xi32>) outs(%sum : tensor<6xf32>) {
          ^bb0(%id: i32, %total: f32):
            %row = arith.index_cast %id : i32 to index
            %i = linalg.index 0 : index
            %column = arith.subi %six, %i : index
            %found = tensor.extract %table[%row, %column] : tensor<9x7xf32>
            %more = arith.addf %total, %found : f32
            linalg.yield %more : f32
          } -> tensor<6xf32>
          return %y : tensor<6xf32>
        }""")
    report = apply(PASS, module)
    for i in range(6):
        row = i // 2, -(-(i + 1) // 3) + i % 2
        assert reached(report, "arg0", (i,)) == {(*row, k) for k in range(5)}
        assert reached(report, "arg1", (i,)) == {(n, 6 - i) for n in range(9)}
        assert reached(report, "arg2", (i,)) == {(i,)}
