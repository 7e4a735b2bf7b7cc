"""Patterns that look through buffers, views and command buffers to what they were made from."""

from collections.abc import Iterable

from quantsat.ir.attributes import as_int, as_ints, int_attribute
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.segments import SEGMENT_SIZES
from quantsat.ir.passes.hal.rewriter import HalRewriter, Span, producer
from quantsat.ir.rewrite import Patterns
from quantsat.ir.types import INDEX, IndexType

PATTERNS = Patterns[HalRewriter]()

SUBSPAN = "hal.buffer.subspan"
HOST_SUBSPAN = "util.buffer.subspan"
CREATE_VIEW = "hal.buffer_view.create"
WHOLE_BUFFER = -1
"""As a length, this means up to the buffer's end, which a subspan and its source do not share."""

Range = tuple[int, int, int | None]
"""The positions of a buffer, an offset and any length among an op's operands."""


@PATTERNS.rewrites("hal.allocator.select")
def select_without_choice(op: Operation, rewriter: HalRewriter) -> bool:
    """If all candidates have one device, or one queue affinity, then so has the chosen one."""
    count, is_changed = len(op.operands) // 2 - 1, False
    for position, result in enumerate(op.results):
        candidates = set(op.operands[position * count : (position + 1) * count])
        if len(candidates) == 1 and result.users:
            rewriter.replace_value(result, candidates.pop())
            is_changed = True
    return is_changed


@PATTERNS.rewrites("hal.buffer.allocator")
def allocator_of_allocation(op: Operation, rewriter: HalRewriter) -> bool:
    allocation = producer(op.operands[0], "hal.allocator.allocate")
    return allocation is not None and rewriter.replace(op, allocation.operands[:1])


@PATTERNS.rewrites("hal.buffer.allocator")
def allocator_of_subspan(op: Operation, rewriter: HalRewriter) -> bool:
    if not producer(op.operands[0], SUBSPAN):
        return False
    root, _, _ = _span(op.operands[0], rewriter)
    return rewriter.set_operands(op, {0: root})


@PATTERNS.rewrites("hal.command_buffer.device")
def device_of_command_buffer(op: Operation, rewriter: HalRewriter) -> bool:
    creation = producer(op.operands[0], "hal.command_buffer.create")
    return creation is not None and rewriter.replace(op, creation.operands[:1])


@PATTERNS.rewrites("hal.buffer_view.buffer")
def buffer_of_view(op: Operation, rewriter: HalRewriter) -> bool:
    if not (view := producer(op.operands[0], CREATE_VIEW)):
        return False
    if not _has_range(view):
        return rewriter.replace(op, view.operands[:1])
    buffer = Value(op.result.type, op.result.id)
    rewriter.insert(Operation(SUBSPAN, view.operands[:3], [buffer], location=op.location), op)
    return rewriter.replace(op, [buffer])


@PATTERNS.rewrites("hal.buffer_view.dim")
def dim_of_view(op: Operation, rewriter: HalRewriter) -> bool:
    if not (view := producer(op.operands[0], CREATE_VIEW)):
        return False
    position = (5 if _has_range(view) else 3) + op.read("index", as_int)
    if position >= len(view.operands):
        return rewriter.decline(op, "the view has no such dimension")
    return rewriter.replace(op, [view.operands[position]])


@PATTERNS.rewrites("hal.buffer_view.dims")
def expand_dims(op: Operation, rewriter: HalRewriter) -> bool:
    dims = [Value(INDEX, result.id) for result in op.results]
    for index, dim in enumerate(dims):
        attributes = {"index": int_attribute(index, INDEX)}
        query = Operation("hal.buffer_view.dim", op.operands, [dim], attributes)
        query.location = op.location
        rewriter.insert(query, op)
    return rewriter.replace(op, dims)


@PATTERNS.rewrites(CREATE_VIEW)
def subspan_into_view(op: Operation, rewriter: HalRewriter) -> bool:
    return _has_range(op) and _fold_subspans(op, [(0, 1, 2)], rewriter)


@PATTERNS.rewrites("hal.command_buffer.fill_buffer")
def subspan_into_fill(op: Operation, rewriter: HalRewriter) -> bool:
    return _fold_subspans(op, [(1, 2, 3)], rewriter)


@PATTERNS.rewrites("hal.command_buffer.copy_buffer")
def subspans_into_copy(op: Operation, rewriter: HalRewriter) -> bool:
    return _fold_subspans(op, [(1, 2, 5), (3, 4, 5)], rewriter)


@PATTERNS.rewrites("hal.command_buffer.update_buffer")
def subspans_into_update(op: Operation, rewriter: HalRewriter) -> bool:
    return _fold_host_subspan(op, 1, rewriter) | _fold_subspans(op, [(4, 5, 6)], rewriter)


@PATTERNS.rewrites(HOST_SUBSPAN)
def host_subspan_of_subspan(op: Operation, rewriter: HalRewriter) -> bool:
    return _fold_host_subspan(op, 0, rewriter)


@PATTERNS.rewrites("hal.command_buffer.dispatch.indirect")
def subspans_into_indirect_dispatch(op: Operation, rewriter: HalRewriter) -> bool:
    count = op.read(SEGMENT_SIZES, as_ints, [0])[-1]
    return _fold_subspans(op, [(3, 4, None), *_bindings(op, count)], rewriter)


@PATTERNS.rewrites("hal.command_buffer.push_descriptor_set")
def subspans_into_descriptor_set(op: Operation, rewriter: HalRewriter) -> bool:
    return _fold_subspans(op, _bindings(op, (len(op.operands) - 3) // 4), rewriter)


@PATTERNS.rewrites("hal.command_buffer.dispatch")
def subspans_into_dispatch(op: Operation, rewriter: HalRewriter) -> bool:
    if not any(producer(operand, SUBSPAN) for operand in op.operands):
        return False
    if op.attribute(SEGMENT_SIZES) is not None:
        count = op.read(SEGMENT_SIZES, as_ints)[-1]
        return _fold_subspans(op, _bindings(op, count), rewriter)
    # With no sizes given, the bindings are known only if none of them is a slot's index.
    buffers = [n for n, operand in enumerate(op.operands) if operand.type.text == "!hal.buffer"]
    bindings = _bindings(op, len(buffers))
    rest = op.operands[buffers[-1] + 1 :]
    if buffers != [buffer for buffer, _, _ in bindings] or any(v.type != INDEX for v in rest):
        return rewriter.decline(op, f"its bindings cannot be told apart without '{SEGMENT_SIZES}'")
    return _fold_subspans(op, bindings, rewriter)


def _has_range(view: Operation) -> bool:
    """Whether this is today's `create`, which takes an offset and a length."""
    return isinstance(view.operands[1].type, IndexType)


def _bindings(op: Operation, count: int) -> list[Range]:
    """The last operands are `count` buffers, then as many offsets, then as many lengths."""
    first = len(op.operands) - 3 * count
    return [(n, n + count, n + 2 * count) for n in range(first, first + count)]


def _fold_subspans(op: Operation, ranges: Iterable[Range], rewriter: HalRewriter) -> bool:
    """Bytes `offset…` of a subspan are bytes `subspan's offset + offset…` of its source."""
    operands, edits = op.operands, {}
    for buffer, offset, length in ranges:
        if not producer(operands[buffer], SUBSPAN):
            continue
        if length is not None and rewriter.integers.get(operands[length]) == WHOLE_BUFFER:
            rewriter.decline(op, "a length of -1 reaches to the end of the subspan")
            continue
        span = _span(operands[buffer], rewriter)
        root, total, constant = _advance(span, operands[offset], op, rewriter)
        if constant or total is None:
            total = rewriter.add(total, rewriter.constant(constant, INDEX, op), op)
        edits[buffer], edits[offset] = root, total
    return bool(edits) and rewriter.set_operands(op, edits)


def _fold_host_subspan(op: Operation, position: int, rewriter: HalRewriter) -> bool:
    """The operands from `position` on are a host buffer, its size and an offset into it."""
    if not (subspan := producer(op.operands[position], HOST_SUBSPAN)):
        return False
    source, size, start, _ = subspan.operands
    offset = rewriter.add(start, op.operands[position + 2], op)
    return rewriter.set_operands(op, dict(enumerate([source, size, offset], position)))


def _span(buffer: Value, rewriter: HalRewriter) -> Span:
    """Where a chain of subspans starts. Each link is summed once, however many ops use it."""
    spans, links = rewriter.spans, []
    while (span := spans.get(buffer)) is None or _is_stale(span):
        if (link := producer(buffer, SUBSPAN)) is None:
            span = buffer, None, 0
            break
        links.append(link)
        buffer = link.operands[0]
    while links:
        link = links.pop()
        span = spans[link.results[0]] = _advance(span, link.operands[1], link, rewriter)
    return span


def _advance(span: Span, offset: Value, before: Operation, rewriter: HalRewriter) -> Span:
    root, dynamic, constant = span
    if (known := rewriter.integers.get(offset)) is not None:
        return root, dynamic, constant + known
    return root, rewriter.add(dynamic, offset, before), constant


def _is_stale(span: Span) -> bool:
    """Whether a value in the span has since been folded away."""
    root, dynamic, _ = span
    return _is_erased(root) or (dynamic is not None and _is_erased(dynamic))


def _is_erased(value: Value) -> bool:
    return isinstance(value.owner, Operation) and value.owner.block is None
