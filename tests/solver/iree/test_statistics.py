"""infer-quantized-types with the target `iree`."""

import pytest

import quantsat
from quantsat.ir.formats import mlir
from tests.solver.iree import programs


def with_statistics(program):
    type = program.types["%x"]
    bounds = "layerStats = dense<[-4.0, 4.5]> : tensor<2xf32>"
    hint = f'%s = "quant.stats"(%x) {{{bounds}}} : ({type}) -> {type}'
    head, body = program.text.split("\n", 1)
    return mlir.read("\n".join([head, hint, body.replace("%x", "%s")]))


def infer(module, **options):
    return quantsat.run_pass(module, "infer-quantized-types", target="iree", **options)


@pytest.mark.parametrize(
    ("name", "pin"),
    [
        ("heads", "dot_general=static8"),
        ("weights_first", "dot_general=dynamic8"),
        ("patches", "convolution=dynamic8"),
        ("contracted_last", None),
    ],
)
def test_the_result_compiles_and_keeps_every_channel(name, pin):
    program = getattr(programs, name)()
    report = infer(module := with_statistics(program), pin=[f"stablehlo.{pin}"] if pin else [])
    assert report.changed
    assert report.size_ratio < 0.3
    assert program.worst_channel_sqnr(text := mlir.write(module)) > 30
    assert not infer(module).changed
    assert mlir.write(module) == text


def test_an_input_with_no_range_stays_float():
    module = mlir.read(programs.dense().text)
    assert infer(module).size_ratio < 0.3
    assert "xi32>" not in mlir.write(module)


def test_options_that_would_leave_casts_are_refused():
    with pytest.raises(quantsat.InputError, match="remove_statistics"):
        infer(with_statistics(programs.dense()), remove_statistics=False)


@pytest.mark.parametrize("target", ["fxpmath", "iree"])
def test_a_product_that_stays_float_is_not_called_faster(target):
    program = programs.Program(512, 512)
    bias = program.define("stablehlo.constant dense<0.7> : tensor<512xf32>", "tensor<512xf32>")
    wide = program.op("stablehlo.broadcast_in_dim {}, dims = [1]", bias, shape=(512, 512))
    square = program.product("%x", "%x", "[1] x [0]", (512, 512))
    program.op("stablehlo.add {}", square, wide, shape=(512, 512))
    report = quantsat.run_pass(mlir.read(program.text), "infer-quantized-types", target=target)
    assert report.speedup < 1.03


@pytest.mark.parametrize("target", ["fxpmath", "iree"])
def test_a_small_constant_that_only_floats_use_keeps_its_values(target):
    program = programs.Program(2)
    program.define("stablehlo.constant dense<[0.5, 1.0e-6]> : tensor<2xf32>", "tensor<2xf32>")
    module = mlir.read(program.text)
    assert not quantsat.run_pass(module, "infer-quantized-types", target=target).changed
