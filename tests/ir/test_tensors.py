import ml_dtypes
import numpy as np
import pytest

from quantsat.ir.core import Module, Operation
from quantsat.ir.errors import InputError
from quantsat.ir.formats import mlir
from quantsat.ir.tensors import as_array, dense_attribute, resource_attribute
from quantsat.ir.types import parse_type
from tests.iree import iree_opt

DTYPES = [np.bool_, np.int8, np.uint16, np.int64, np.uint64, np.float16, np.float32, np.float64]
DTYPES += [np.complex64, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4]


def arrays():
    random = np.random.default_rng(0)
    for dtype in DTYPES:
        for shape in (), (0, 2), (2, 3), (3, 50):
            numbers = random.integers(0, 14, shape)
            if dtype in (np.bool_, ml_dtypes.int4):
                yield np.asarray(numbers - 7 if dtype is ml_dtypes.int4 else numbers % 2).astype(
                    dtype
                )
            else:
                yield np.asarray(numbers * 9 / 7).astype(dtype)
    yield np.array([np.inf, -np.inf, np.nan, -0.0, 1e-45, 1e20], np.float32)
    yield np.array([0.0, -0.0], np.float32)
    yield np.full((200,), -3, np.int32)


@pytest.mark.parametrize("hex_from", [-1, 0])
def test_constants_survive_being_read_and_printed_by_mlir(hex_from):
    module = Module()
    for array in arrays():
        module.body.append(Operation("test.op", attributes={"value": dense_attribute(array)}))
    printed = iree_opt(
        mlir.write(module),
        "--mlir-print-op-generic",
        f"--mlir-print-elementsattrs-with-hex-if-larger={hex_from}",
    )
    _, *ops = mlir.read(printed).walk()
    for op, array in zip(ops, arrays(), strict=True):
        found = as_array(op.attribute("value"), {})
        assert found.shape == array.shape
        assert found.tobytes() == array.astype(found.dtype).tobytes(), op.attribute("value")


def test_a_resource_is_not_copied_and_gets_a_free_name():
    module, array = Module(), np.arange(6, dtype=np.float32).reshape(2, 3)
    first, second = (resource_attribute(module, array, "0/w") for _ in range(2))
    assert first != second
    assert np.shares_memory(as_array(second, module.resources), array)


def test_a_quantized_constant_holds_its_stored_integers():
    type = parse_type("tensor<2x!quant.uniform<u8:f32, 0.5>>")
    assert as_array(dense_attribute(np.array([1, 200]), type), {}).tolist() == [1, 200]


@pytest.mark.parametrize(
    "text",
    [
        "dense<[1, 2]> : tensor<3xi8>",
        "dense<[1]> : tensor<3xi8>",
        "dense<256> : tensor<i8>",
        "dense<1.5> : tensor<i8>",
        "dense<1> : tensor<?xi8>",
        'dense<"0x0102"> : tensor<3xi8>',
        "dense_resource<gone> : tensor<3xi8>",
    ],
)
def test_constants_that_do_not_fit_are_refused(text):
    with pytest.raises(InputError):
        as_array(text, {})
