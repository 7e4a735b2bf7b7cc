"""Rules for HAL ops. Only their leading operands are checked, so the forms of 2021 pass too."""

from collections.abc import Sequence

from quantsat.ir.attributes import as_int, as_list
from quantsat.ir.core import Operation
from quantsat.ir.dialects.functions import body, signature
from quantsat.ir.dialects.hal_executables import CONSTANT_BLOCK, exits, keys
from quantsat.ir.dialects.segments import SEGMENT_SIZES, operand_groups
from quantsat.ir.verify.rules import (
    ANY,
    INDEX,
    INTEGER,
    TENSOR,
    Kind,
    Rule,
    check_yields,
    expect_types,
    has_dynamic_sizes,
    one_of,
    one_region,
    op_rule,
    values_rule,
)

_ALLOCATOR = one_of("!hal.allocator")
_BUFFER = one_of("!hal.buffer")
_COMMANDS = one_of("!hal.command_buffer")
_DEVICE = one_of("!hal.device")
_FENCE = one_of("!hal.fence")
_HOST_BUFFER = one_of("!util.buffer")
_VIEW = one_of("!hal.buffer_view")
_BUFFER_OR_SLOT = one_of("!hal.buffer", "index")
_CODE = one_of("i32")

_view_of_range = values_rule("operand", [_BUFFER, INDEX, INDEX, _CODE, _CODE], INDEX)
_view_of_buffer = values_rule("operand", [_BUFFER, _CODE, _CODE], INDEX)
_binding_buffers = values_rule("binding", [], _BUFFER_OR_SLOT)
_binding_ranges = values_rule("binding offset or length", [], INDEX)


def _create_view(op: Operation) -> None:
    (_view_of_range if INDEX.holds(op.operands[1].type) else _view_of_buffer)(op, op.operands)


def _dimension(op: Operation) -> None:
    if op.read("index", as_int) < 0:
        raise op.error("has a negative 'index'")


def _descriptor_set(op: Operation) -> None:
    count, spare = divmod(len(op.operands) - 3, 4)
    if spare:
        raise op.error("needs an ordinal, a buffer, an offset and a length for each binding")
    kinds = [*[ANY] * 3, *[INTEGER] * count, *[_BUFFER_OR_SLOT] * count]
    values_rule("operand", kinds, INDEX)(op, op.operands)


def _bindings(op: Operation) -> None:
    if op.attribute(SEGMENT_SIZES) is None:
        return
    groups = operand_groups(op)
    if len(groups) < 4 or len({len(group) for group in groups[-3:]}) != 1:
        raise op.error("needs a buffer, an offset and a length for each binding")
    buffers, offsets, lengths = groups[-3:]
    _binding_buffers(op, buffers)
    _binding_ranges(op, offsets + lengths)


def _segments(op: Operation) -> None:
    if op.attribute(SEGMENT_SIZES) is not None:
        operand_groups(op)


def _indirect_bindings(op: Operation) -> None:
    _bindings(op)
    if op.attribute(SEGMENT_SIZES) is not None and sum(map(len, operand_groups(op)[:-3])) < 5:
        raise op.error("needs its workgroup count ahead of its bindings")


def _selection(op: Operation) -> None:
    count = len(op.operands) // 2 - 1
    types = [result.type for result in op.results for _ in range(count)]
    expect_types(op, "candidates", op.operands[:-2], types)


def _tensor_barrier(op: Operation) -> None:
    expect_types(op, "results", op.results, [source.type for source in op.operands[:-1]])


def _transients(op: Operation) -> None:
    expect_types(op, "results", op.results, [op.operands[0].type])


def _constant_block(op: Operation) -> None:
    one_region(op)
    type, blocks = signature(op), body(op)
    if not blocks or [each.text for each in type.inputs] not in ([], ["!hal.device"]):
        raise op.error("needs a body that takes a device or nothing")
    if len(keys(op)) != len(type.results):
        raise op.error("needs a key for each result")
    expect_types(op, "arguments", blocks[0].arguments, type.inputs)
    for exit in exits(op):
        expect_types(exit, "operands", exit.operands, type.results)


def _switch(op: Operation) -> None:
    if len(op.read("conditions", as_list)) != len(op.regions):
        raise op.error("needs one region for each condition")
    if any(region.blocks and region.blocks[0].arguments for region in op.regions):
        raise op.error("has a case that takes arguments")
    check_yields(op, "hal.return", [result.type for result in op.results])


def _leading(operands: Sequence[Kind], results: Sequence[Kind], *checks: Rule) -> Rule:
    return op_rule(operands, results, *checks, more_operands=ANY)


RULES: dict[str, Rule] = {
    "hal.tensor.import": _leading([ANY], [TENSOR], _segments),
    "hal.tensor.export": _leading([TENSOR], [ANY], _segments),
    "hal.tensor.barrier": op_rule([ANY], [], _tensor_barrier, more_operands=ANY, more_results=ANY),
    "hal.tensor.transients": _leading([TENSOR], [TENSOR], _transients),
    "hal.allocator.select": _leading([ANY, ANY], [_DEVICE, INTEGER], _selection),
    "hal.allocator.allocate": _leading([_ALLOCATOR], [_BUFFER]),
    "hal.buffer.allocator": op_rule([_BUFFER], [_ALLOCATOR]),
    "hal.buffer.subspan": op_rule([_BUFFER, INDEX, INDEX], [_BUFFER]),
    "hal.buffer_view.create": _leading([_BUFFER, ANY, ANY], [_VIEW], _create_view),
    "hal.buffer_view.buffer": op_rule([_VIEW], [_BUFFER]),
    "hal.buffer_view.dim": op_rule([_VIEW], [INDEX], _dimension),
    "hal.buffer_view.dims": op_rule([_VIEW], [], more_results=INDEX),
    "hal.command_buffer.create": _leading([_DEVICE], [_COMMANDS]),
    "hal.command_buffer.device": op_rule([_COMMANDS], [_DEVICE]),
    "hal.command_buffer.fill_buffer": _leading([_COMMANDS, _BUFFER_OR_SLOT, INDEX, INDEX, ANY], []),
    "hal.command_buffer.copy_buffer": _leading(
        [_COMMANDS, _BUFFER_OR_SLOT, INDEX, _BUFFER_OR_SLOT, INDEX, INDEX], []
    ),
    "hal.command_buffer.push_descriptor_set": _leading([_COMMANDS, ANY, ANY], [], _descriptor_set),
    "hal.command_buffer.dispatch": _leading([_COMMANDS], [], _bindings),
    "hal.command_buffer.dispatch.indirect": _leading(
        [_COMMANDS, ANY, ANY, _BUFFER_OR_SLOT, INDEX], [], _indirect_bindings
    ),
    "hal.command_buffer.update_buffer": _leading(
        [_COMMANDS, _HOST_BUFFER, INDEX, INDEX, _BUFFER_OR_SLOT, INDEX, INDEX], []
    ),
    "util.buffer.subspan": op_rule([_HOST_BUFFER, INDEX, INDEX, INDEX], [_HOST_BUFFER]),
    "hal.fence.create": _leading([], [_FENCE]),
    "hal.fence.join": op_rule([], [_FENCE], more_operands=_FENCE),
    "hal.fence.await": op_rule([INTEGER], [INTEGER], more_operands=_FENCE),
    "hal.fence.signal": op_rule([_FENCE], []),
    "hal.device.queue.barrier": op_rule([_DEVICE, INTEGER, _FENCE, _FENCE], []),
    "hal.interface.binding.subspan": op_rule([], [ANY], has_dynamic_sizes, more_operands=INDEX),
    CONSTANT_BLOCK: op_rule([], [], _constant_block),
    "hal.device.switch": op_rule([_DEVICE], [], _switch, more_results=ANY),
}
