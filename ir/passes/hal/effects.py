"""Which ops do nothing but yield their results. An op that is not listed may have effects."""

from quantsat.ir.core import CONSTANTS, Operation
from quantsat.ir.dialects.elementwise import FXPMATH, QUANT_CASTS, STABLEHLO
from quantsat.ir.dialects.hal_conditions import ALWAYS, parse_conditions

_QUERIES = {
    "hal": "allocator.select buffer.allocator buffer.length buffer.subspan buffer_usage "
    "buffer_view.buffer buffer_view.create buffer_view.dim buffer_view.dims "
    "buffer_view.element_type buffer_view.encoding_type buffer_view.rank command_buffer.device "
    "device.allocator device.query devices.count devices.get element_type encoding_type "
    "fence.create fence.join interface.binding.subspan memory_type tensor.export tensor.transients",
    "stablehlo": "broadcast broadcast_in_dim concatenate convolution dot dot_general dynamic_slice "
    "gather iota pad reshape reverse slice transpose",
    "tensor": "cast collapse_shape dim empty expand_shape extract extract_slice from_elements",
    "memref": "assume_alignment cast dim",
    "fxpmath": "real_matmul real_matmul_bias",
    "util": "align buffer.subspan cmp.eq cmp.ne null sizeof",
}
_PURE = frozenset({*CONSTANTS, *FXPMATH, *QUANT_CASTS, *STABLEHLO}) | {
    f"{dialect}.{name}" for dialect, names in _QUERIES.items() for name in names.split()
}


def is_pure(op: Operation) -> bool:
    if op.name == "hal.device.switch":
        return _is_pure_switch(op)
    if op.name == "hal.tensor.import":
        return not waits(op) and not consumes(op)
    known = op.name in _PURE or op.name.startswith(("arith.", "math."))
    return known and bool(op.results) and not op.regions and not op.successors


def waits(op: Operation) -> bool:
    return any(operand.type.text == "!hal.fence" for operand in op.operands)


def consumes(op: Operation) -> bool:
    """Whether an import takes over the ownership of its buffer."""
    return op.attribute("consume") not in (None, "false")


def _is_pure_switch(op: Operation) -> bool:
    may_abort = op.results and ALWAYS not in op.read("conditions", parse_conditions)
    return not may_abort and all(
        nested.name == "hal.return" or is_pure(nested)
        for region in op.regions
        for block in region.blocks
        for nested in block
    )
