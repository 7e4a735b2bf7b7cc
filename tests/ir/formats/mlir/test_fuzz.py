"""Damaged text is read or refused with an `InputError`. Nothing else may happen."""

import re
import sys
from contextlib import suppress
from random import Random

import pytest

from quantsat.ir import attributes
from quantsat.ir.errors import InputError
from quantsat.ir.formats import json, mlir
from quantsat.ir.passes.hal import PASS
from quantsat.ir.tensors import as_array
from quantsat.ir.types import bit_width, element_type, parse_type
from quantsat.ir.verify import verify
from tests.ir.formats.mlir.test_text import FEATURES
from tests.ir.passes.hal.checks import function
from tests.ir.passes.hal.test_random_programs import Program
from tests.ir.test_types import TYPES

ATTRIBUTES = [
    *["-12 : i8", "0x7FC00000 : f32", "1.5e+10", "true", r'"a\0A\\"', '@a::@"b"', "[1, [2], {a}]"],
    *["{a = 1, b}", "array<i32: 1, 2>", "array<f32: 1.0>", 'dense<"0x0102"> : tensor<2xi4>'],
    *["dense<[[1.0, 0xFF]]> : tensor<1x2xbf16>", "dense<(1.0,2.0)> : tensor<2xcomplex<f32>>"],
    *["dense<[true, false]> : vector<2xi1>", "dense<1> : tensor<2x!quant.uniform<u8:f32, 1.0>>"],
]
READERS = [getattr(attributes, name) for name in dir(attributes) if name.startswith("as_")]
ODD = [*'()[]{}<>"\\,:=%^#!@?*-.x0 \n\0é٣', "->", "//", "9" * 30, "9" * 5000, "i0", "1e999", "{-#"]
EFFORT = [1, pytest.param(40, marks=pytest.mark.slow)]


def damaged(text, random):
    tokens = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(tokens) + 1)
        end = start + random.choice([0, 1, 1, 1, 5])
        donor = random.randrange(len(tokens) + 1)
        tokens[start:end] = random.choice(
            [[], [random.choice(ODD)], tokens[donor : donor + 1], tokens[donor : donor + 8]]
        )
    return "".join(tokens)


@pytest.fixture(autouse=True)
def generic_form_only(monkeypatch):
    monkeypatch.setitem(sys.modules, "iree.compiler.tools.binaries", None)


@pytest.mark.parametrize("effort", EFFORT)
def test_programs(effort):
    random, accepted = Random(effort), 0
    texts = [FEATURES, FEATURES, mlir.write(function("\n".join(Program(3).lines)))]
    for _ in range(1000 * effort):
        try:
            module = mlir.read(damaged(random.choice(texts), random))
        except InputError as error:
            assert error.location.startswith("line ")
            continue
        accepted += 1
        written = mlir.write(module)
        assert mlir.write(mlir.read(written)) == written
        with suppress(InputError):
            verify(module)
            PASS.run(module, PASS.options())
            json.write(module)
    assert accepted > 20 * effort


@pytest.mark.parametrize("effort", EFFORT)
def test_types(effort):
    random, accepted = Random(effort), 0
    for _ in range(10_000 * effort):
        try:
            type = parse_type(damaged(random.choice(TYPES), random))
        except InputError:
            continue
        accepted += 1
        bit_width(element_type(type))
        assert parse_type(str(type)) == type
    assert accepted > 500 * effort


@pytest.mark.parametrize("effort", EFFORT)
def test_attributes(effort):
    random, accepted = Random(effort), 0
    for _ in range(3000 * effort):
        text = damaged(random.choice(ATTRIBUTES), random)
        for reader in *READERS, lambda text: as_array(text, {}):
            with suppress(InputError):
                reader(text)
                accepted += 1
    assert accepted > 300 * effort


@pytest.mark.parametrize(
    "piece", ['"\\', '\\"', "%a,", " ", "/", "#a", "<", "1:", "a:1:", "@a::", "() -> ", "1x"]
)
@pytest.mark.parametrize(
    "start", ["", '"a.b"(', '"a.b"() {x = ', '"a.b"() : () -> tensor<', '// \n"']
)
def test_long_repetitions_do_not_hang(start, piece):
    text = f"{start}{piece * 50_000}\n?"
    with pytest.raises(InputError):
        mlir.read(text)
    for reader in READERS:
        with suppress(InputError):
            reader(text.removeprefix('"a.b"() : () -> '))
