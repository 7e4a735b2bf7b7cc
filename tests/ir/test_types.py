import pytest

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.types import (
    F32,
    I32,
    IntegerType,
    MemRefType,
    QuantizedType,
    TensorType,
    bit_width,
    parse_type,
    with_element,
)
from tests.iree import iree_opt

TYPES = [
    *"i1 si4 ui64 index none bf16 f8E4M3FN complex<f32> tuple<> !hal.buffer".split(),  # noqa: SIM905
    "tuple<i32, tensor<2xf32>>",
    "tensor<f32>",
    "tensor<*xi8>",
    "tensor<0x?x4xindex>",
    'tensor<4xf32, "a, <b">',
    "vector<2x4xf16>",
    "vector<[4]xf16>",
    "memref<4xf32, strided<[2], offset: ?>>",
    "memref<4xf32, affine_map<(d0) -> (d0 * 2)>, 1>",
    "memref<*xf32, 3>",
    "() -> ()",
    "(i32, (f32) -> ()) -> ((i1) -> i1)",
    "(i32) -> (i1, i1)",
    "!util.list<!hal.buffer>",
    "!quant.uniform<i8:f32, 0.037564418067230126:35>",
    "!quant.uniform<i32:f32, 1.0e-05>",
    "tensor<2x!quant.uniform<u8<1:255>:f16:0, {0.5:128,2.0}>>",
    "tensor<2x4x!quant.uniform<i4:f32:{0:1, 1:2}, {{1.0:1,2.0},{3.0,4.0:-2}}>>",
    "!quant.calibrated<f32<-1.0:1.0>>",
]


@pytest.mark.parametrize("text", TYPES)
def test_a_type_is_written_as_it_is_read(text):
    assert str(parse_type(text)) == text


def test_mlir_reads_our_spellings_and_we_read_its_own():
    printed = iree_opt(
        "".join(f'"test.op"() : () -> ({text})\n' for text in TYPES[:-1]),
        "--mlir-print-local-scope",
    )
    theirs = [line.partition(" : ")[2] for line in printed.splitlines() if "test.op" in line]
    assert [parse_type(text).results[0] for text in theirs] == list(map(parse_type, TYPES[:-1]))


def test_parts_are_told_apart():
    assert parse_type(" tensor< 2 x ? x f32 > ") == TensorType((2, None), F32)
    assert parse_type("memref<2xf32, 1>") == MemRefType((2,), F32, memory_space="1")
    assert parse_type("!quant.uniform<u8:f32:1, {0.5:3, 2.0}>") == QuantizedType(
        IntegerType(8), False, F32, (0.5, 2.0), (3, 0), axis=1
    )
    assert with_element(parse_type("memref<2xf32, 1>"), I32) == parse_type("memref<2xi32, 1>")


def test_bit_widths():
    texts = [
        "i4",
        "index",
        "complex<bf16>",
        "f6E2M3FN",
        "!quant.uniform<i16:f32, 1.0>",
        "tensor<f32>",
    ]
    assert [bit_width(parse_type(text)) for text in texts] == [4, 64, 32, 6, 16, None]


@pytest.mark.parametrize(
    "text",
    [
        *["", "f31", "tensor", "tensor<>", "tensor<4>", "tensor<4xf32", "tensor<4xf32> x"],
        *["tensor<-1xf32>", "tensor<4xf32,>", "vector<?xf32>", "(i32)", "(i32,) -> ()"],
        *["!quant.uniform<i8:f32>", "!quant.uniform<i8:f32, 0.0>", "!quant.uniform<i8:f32, nan>"],
        *["!quant.uniform<i8:f32:0, 1.0>", "!quant.uniform<i8:f32, {1.0}>", "!a.b<x> loc<y>"],
        "!quant.uniform<i8:f32:{0:1}, {{1.0},{1.0,2.0}}>",
    ],
)
def test_malformed_types_are_refused(text):
    with pytest.raises(InputError):
        parse_type(text)


@pytest.mark.parametrize("text", ["tuple<" * 5000 + ">" * 5000, "() -> (" * 5000 + ")" * 5000])
def test_deep_types_are_refused(text):
    with pytest.raises(LimitError):
        parse_type(text)
