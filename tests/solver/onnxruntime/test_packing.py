import numpy as np
import pytest

from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.solver.backends.onnxruntime.lower.packing import Packer
from tests.onnx_models import Builder, session


@pytest.mark.parametrize(("bits", "casts_int4"), [*((n, False) for n in range(2, 8)), (4, True)])
def test_packed_integers_take_their_bits_and_unpack_exactly(tmp_path, bits, casts_int4):
    b = Builder(opset=21)
    b.output(b.Neg(b.input(1)))
    module = onnx.read(b.save(tmp_path))
    half = 1 << (bits - 1)
    integers = b.random.integers(-half, half, (125, 3, 64), np.int8)
    nodes = NodeBuilder(module).before(onnx.main_block(module).last)
    unpacked = Packer(module, casts_int4=casts_int4).packed(nodes, integers, bits)
    *ops, _ = block = onnx.main_block(module)
    model = onnx.to_proto(
        onnx.extract(module, ops, {v: v.type for v in block.arguments}, [unpacked])
    )
    (result,) = session(model).run(None, {"input 0": np.ones(1, np.float32)})
    np.testing.assert_array_equal(result, integers, strict=True)
    assert model.ByteSize() < integers.size * bits / 8 + 1500
