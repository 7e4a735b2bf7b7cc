"""A real program with a random fault is refused with a message, or else goes through."""

from functools import cache
from random import Random

import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.formats import json, mlir
from quantsat.ir.passes import hal, index_maps, memref
from quantsat.ir.types import parse_type
from quantsat.ir.verify import verify
from tests.ir import jax_programs
from tests.ir.passes.hal import test_against_iree
from tests.ir.passes.index_maps import test_linalg

TYPES = "index, f32, tensor<*xf32>, tensor<f32>, tensor<?x0xf32>, tensor<2x3x4xi32>, !hal.fence"
ATTRIBUTES = [
    "[]",
    "[[7]]",
    "array<i64: -1>",
    "array<i64: 0, 0>",
    "0",
    f"[{10**400}]",
    "unit",
    '"x"',
]


@cache
def programs():
    stages = jax_programs.exported, jax_programs.at_input_stage
    texts = [stage(name) for name in jax_programs.NAMES for stage in stages]
    texts.append(
        "\n".join(test_linalg.function(f"f{n}", *c) for n, c in enumerate(test_linalg.NAMED))
    )
    return [json.write(mlir.read(text)) for text in (*texts, *test_against_iree.generic().values())]


def damage(module, random):
    """Each kind of op is as likely to be hit as any other."""
    ops = list(module.walk())
    name = random.choice(sorted({op.name for op in ops}))
    op = random.choice([op for op in ops if op.name == name])
    match random.randrange(5):
        case 0 if op.operands:
            op.set_operands(random.choices(op.operands, k=random.randint(0, len(op.operands) + 1)))
        case 1 if values := [*op.operands, *op.results]:
            random.choice(values).type = parse_type(random.choice(TYPES.split(", ")))
        case 2 if op.properties:
            op.properties[random.choice(list(op.properties))] = random.choice(ATTRIBUTES)
        case 3 if op.properties:
            del op.properties[random.choice(list(op.properties))]
        case _:
            op.name = random.choice([*index_maps.rules.RULES, *hal.PATTERNS.by_op_name()])


@pytest.mark.parametrize(
    "seeds",
    [range(300), pytest.param(range(300, 6000), marks=pytest.mark.slow)],
    ids=["few", "many"],
)
def test_no_fault_ends_in_a_traceback(seeds):
    passed = 0
    for seed in seeds:
        random = Random(seed)
        module = json.read(random.choice(programs()[: random.choice([9, None])]))
        damage(module, random)
        try:
            verify(module)
        except InputError:
            continue
        for each in index_maps, hal, memref:
            try:
                each.PASS.run(module, each.PASS.options())
            except InputError as error:
                assert error.location, seed
            verify(module)
        passed += 1
    assert passed > len(seeds) / 4
