"""quantsat in the middle of a real IREE compilation."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from iree import runtime

from quantsat.ir.attributes import as_ints, ints_attribute
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.segments import SEGMENT_SIZES, operand_groups, segment_sizes
from quantsat.ir.formats import json, mlir
from quantsat.ir.passes import constants, hal
from quantsat.ir.types import INDEX, TensorType, parse_type
from quantsat.ir.verify import verify
from tests.iree import compile_, iree_opt

STAGES = ["abi", "dispatch-creation", "flow", "stream", "hal"]
CASES = pytest.mark.parametrize(
    ("program", "backend"),
    [
        pytest.param(
            name, backend, marks=[] if (name, backend) == ("layers", "vmvx") else pytest.mark.slow
        )
        for name in ("layers", "loop", "dynamic")
        for backend in ("vmvx", "llvm-cpu")
    ],
)


def source(program):
    return (Path(__file__).parent / "programs" / f"{program}.mlir").read_text()


@cache
def stage(program, backend, name, *flags):
    printing = "--mlir-print-op-generic", "--mlir-print-debuginfo"
    return compile_(source(program), backend, f"--compile-to={name}", *printing, *flags).decode()


def run(binary):
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape, np.float32) for shape in ((4, 8), (8, 4))]
    results = runtime.load_vm_flatbuffer(binary, driver="local-sync").main(*inputs)
    return [
        each.to_host().tolist() for each in (results if isinstance(results, tuple) else [results])
    ]


@cache
def expected(program, backend):
    return run(compile_(source(program), backend))


def finish(module, backend, name):
    verify(module)
    return run(compile_(mlir.write(module), backend, f"--compile-from={name}"))


def apply(pass_, module):
    verify(module)
    return pass_.run(module, pass_.options())


@CASES
@pytest.mark.parametrize("name", STAGES)
def test_each_stage_goes_to_json_and_back_unchanged(program, backend, name):
    text = stage(program, backend, name)
    module = json.read(json.write(mlir.read(text)))
    verify(module)
    printed = iree_opt(text, "--mlir-print-debuginfo")
    assert iree_opt(mlir.write(module), "--mlir-print-debuginfo") == printed
    from_custom = mlir.write(mlir.read(printed))
    assert iree_opt(from_custom) == iree_opt(text)


@CASES
def test_iree_finishes_after_hal_canonicalize(program, backend):
    module = mlir.read(stage(program, backend, "hal"))
    apply(hal.PASS, module)
    assert finish(module, backend, "hal") == expected(program, backend)


@CASES
def test_iree_finishes_after_subspans_are_folded(program, backend):
    module = mlir.read(stage(program, backend, "hal", "--iree-hal-indirect-command-buffers=false"))
    for op in list(module.walk()):
        bind_through_subspans(op)
    report = apply(hal.PASS, module)
    assert report.rewrites["subspans_into_dispatch"] and report.rewrites["subspan_into_view"]
    assert all(op.name != "hal.buffer.subspan" for op in module.walk())
    assert finish(module, backend, "hal") == expected(program, backend)


@CASES
def test_iree_finishes_after_rematerialize_constants(program, backend):
    module = mlir.read(stage(program, backend, "dispatch-creation"))
    regions = [op for op in module.walk() if op.name == "flow.dispatch.workgroups"]
    moved = sum(map(move_constants_out, regions))
    iree_opt(mlir.write(module))
    assert apply(constants.PASS, module).copied >= moved > 0
    assert finish(module, backend, "dispatch-creation") == expected(program, backend)


def bind_through_subspans(op):
    """IREE has folded its own output. Turn each (buffer, offset) back into (subspan, 0)."""
    match op.name:
        case "hal.buffer_view.create":
            ranges = [(0, 1, 2)]
        case "hal.command_buffer.fill_buffer":
            ranges = [(1, 2, 3)]
        case "hal.command_buffer.copy_buffer":
            ranges = [(1, 2, 5), (3, 4, 5)]
        case "hal.command_buffer.dispatch":
            n = op.read(SEGMENT_SIZES, as_ints)[-1]
            ranges = [(i - 3 * n, i - 2 * n, i - n) for i in range(n)]
        case _:
            return
    for buffer, offset, length in ranges:
        operands = [op.operands[position] for position in (buffer, offset, length)]
        subspan = Operation("hal.buffer.subspan", operands, [Value(operands[0].type)])
        zero = Operation("arith.constant", (), [Value(INDEX)], {"value": "0 : index"})
        op.set_operand(buffer % len(op.operands), op.insert_before(subspan).result)
        op.set_operand(offset % len(op.operands), op.insert_before(zero).result)


def move_constants_out(region):
    """Pass each constant of a dispatch region in as an argument. Returns how many there were."""
    entry = region.regions[0].blocks[0]
    groups = operand_groups(region)
    found = [op for op in entry if op.name == "arith.constant"]
    for constant in found:
        type = constant.result.type
        argument = inner = Value(type)
        if isinstance(type, TensorType):
            argument = Value(parse_type(f"!iree_tensor_ext.dispatch.tensor<readonly:{type}>"))
            window = {
                SEGMENT_SIZES: ints_attribute([1, 0, 0, 0, 0], 32),
                "static_offsets": ints_attribute([0] * len(type.shape)),
                "static_sizes": ints_attribute(type.shape),
                "static_strides": ints_attribute([1] * len(type.shape)),
            }
            load = "iree_tensor_ext.dispatch.tensor.load"
            constant.insert_before(Operation(load, [argument], [inner], properties=window))
        constant.result.replace_uses(inner)
        argument.owner = entry
        entry.arguments.insert(len(groups[1]), argument)
        groups[1].append(region.insert_before(constant.detach()).result)
    region.set_operands(value for group in groups for value in group)
    region.set_attribute(SEGMENT_SIZES, segment_sizes(groups))
    return len(found)
