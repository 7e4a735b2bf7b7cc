"""Patterns for fences and queue barriers. A null fence is one that has been reached."""

from quantsat.ir.attributes import as_int
from quantsat.ir.core import CALLS, RETURNS, Operation, Value
from quantsat.ir.dialects.hal_queues import queue_fences
from quantsat.ir.passes.hal.rewriter import HalRewriter, producer
from quantsat.ir.rewrite import Patterns

PATTERNS = Patterns[HalRewriter]()

AWAIT, CREATE, JOIN, SIGNAL = (
    f"hal.fence.{name}" for name in ("await", "create", "join", "signal")
)
BARRIER = "hal.device.queue.barrier"
_TAKE_NULL = CALLS | RETURNS | {AWAIT, JOIN, "hal.tensor.alias", "hal.tensor.import"}


@PATTERNS.rewrites(JOIN, AWAIT)
def drop_needless_fences(op: Operation, rewriter: HalRewriter) -> bool:
    """Waiting for a null fence, or for one fence twice, adds nothing."""
    first = int(op.name == AWAIT)  # It starts with its timeout.
    kept = [fence for fence in dict.fromkeys(op.operands[first:]) if not _is_null(fence)]
    if first + len(kept) == len(op.operands):
        return False
    return rewriter.reset_operands(op, op.operands[:first] + kept)


@PATTERNS.rewrites(JOIN)
def join_of_one_or_none(op: Operation, rewriter: HalRewriter) -> bool:
    if len(op.operands) > 1 or not _has_no_flags(op, rewriter):
        return False
    return rewriter.replace(op, op.operands[:] or [_null_for(op, rewriter)])


@PATTERNS.rewrites(AWAIT)
def await_of_none(op: Operation, rewriter: HalRewriter) -> bool:
    if len(op.operands) > 1:
        return False
    return rewriter.replace(op, [rewriter.constant(0, op.result.type, op)])


@PATTERNS.rewrites(SIGNAL)
def fence_signaled_at_once(op: Operation, rewriter: HalRewriter) -> bool:
    """A fence that is signaled before anything else sees it may as well be null."""
    (fence,) = op.operands
    if not (creation := _creation(fence)) or creation.block is not op.block:
        return False
    rewriter.watch(fence, op)
    for user in fence.users:
        if user is op:
            continue
        if (beside := _holder_beside(user, op)) and rewriter.order.precedes(beside, op):
            return rewriter.decline(op, "the fence is used before it is signaled")
        if user.name not in _TAKE_NULL and not _only_waits(user, fence):
            return rewriter.decline(op, f"'{user.name}' may not take a null fence")
    rewriter.erase(op)
    return rewriter.replace(creation, [_null_for(creation, rewriter)])


@PATTERNS.rewrites(BARRIER)
def barrier_without_wait(op: Operation, rewriter: HalRewriter) -> bool:
    wait, signal = op.operands[2:4]
    if not _is_null(wait) or _is_null(signal) or not _has_no_flags(op, rewriter):
        return False
    rewriter.insert(Operation(SIGNAL, [signal], location=op.location), op)
    return rewriter.erase(op)


@PATTERNS.rewrites(BARRIER)
def barrier_into_signaler(op: Operation, rewriter: HalRewriter) -> bool:
    """If a fence only leads from one op to the barrier, that op can signal the barrier's fence."""
    link, signal = op.operands[2:4]
    creation = _creation(link)
    if not creation or creation.block is not op.block or link is signal or _is_null(signal):
        return False
    rewriter.watch(link, op)
    rewriter.watch(signal, op)
    if not (signaler := _sole_signaler(link, op, rewriter)):
        return rewriter.decline(op, "its wait fence does not just link it to an earlier op")
    for user in signal.users:
        beside, precedes = _holder_beside(user, op), rewriter.order.precedes
        if beside and precedes(beside, op) and not precedes(beside, signaler):
            return rewriter.decline(op, "an op could see its fence signaled too early")
    if not _has_no_flags(op, rewriter):
        return False
    if not _is_defined_before(signal, signaler, rewriter):
        late = _creation(signal)
        if not late or not all(_is_defined_before(v, signaler, rewriter) for v in late.operands):
            return rewriter.decline(op, "its signal fence is defined too late")
        rewriter.insert(late.detach(), signaler)
    rewriter.set_operands(signaler, {signaler.operands.index(link): signal})
    return rewriter.erase(op)


def _sole_signaler(fence: Value, barrier: Operation, rewriter: HalRewriter) -> Operation | None:
    """The fence's one other user, if that signals it earlier in the barrier's block."""
    if len(fence.users) != 2:
        return None
    user = next(each for each in fence.users if each is not barrier)
    if user.block is not barrier.block or fence.users[user] > 1:
        return None
    # A callee that has the fence to itself must signal it, or the barrier would wait for ever.
    signals = user.name in CALLS or user.name in (SIGNAL, "hal.tensor.barrier")
    fences = queue_fences(user)
    signals = fences.signal is fence if fences else signals
    return user if signals and rewriter.order.precedes(user, barrier) else None


def _only_waits(op: Operation, fence: Value) -> bool:
    fences = queue_fences(op)
    return fences is not None and fences.signal is not fence


def _holder_beside(op: Operation | None, other: Operation) -> Operation | None:
    """The op or the one around it that is in the block of `other`."""
    while op is not None and op.block is not other.block:
        op = op.parent
    return op


def _is_defined_before(value: Value, op: Operation, rewriter: HalRewriter) -> bool:
    """For a value that a later op of the same block uses."""
    source = value.producer
    return source is None or source.block is not op.block or rewriter.order.precedes(source, op)


def _creation(fence: Value) -> Operation | None:
    """The op that makes this fence unsignaled. One of 2022 took timepoints, and does not count."""
    creation = producer(fence, CREATE)
    return creation if creation and len(creation.operands) == 1 else None


def _is_null(fence: Value) -> bool:
    return producer(fence, "util.null") is not None


def _null_for(op: Operation, rewriter: HalRewriter) -> Value:
    null = Operation("util.null", (), [Value(op.result.type)], location=op.location)
    return rewriter.insert(null, op).result


def _has_no_flags(op: Operation, rewriter: HalRewriter) -> bool:
    return op.read("flags", as_int, 0) == 0 or rewriter.decline(op, "it has flags")
