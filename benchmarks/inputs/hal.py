"""Programs for HAL canonicalization, which the peers can read too."""

from benchmarks.inputs.builder import Builder

BUFFER = "!hal.buffer"
VIEW = "!hal.buffer_view"
COMMANDS = "!hal.command_buffer"
FENCE = "!hal.fence"
FLAGS = "<{flags = 0 : i64}>"


def commands(ops: int, shape: str) -> str:
    """Fills and copies through subspans and views, at offsets that are sums of constants."""
    b = Builder(ops, shape, COMMANDS, BUFFER, "i32")
    recording, buffer, word = b.arguments
    buffers, length = [buffer], b.constant(64)
    while not b.full:
        offset = b.op("arith.addi", [b.constant(4 * b.random.randrange(256)), length], "index")
        part = b.op("hal.buffer.subspan", [b.source(buffers), offset, length], BUFFER)
        b.op("hal.command_buffer.fill_buffer", [recording, part, offset, length, word], "", FLAGS)
        layout = [part, offset, length, word, word, length]
        view = b.op("hal.buffer_view.create", layout, VIEW)
        target = b.op("hal.buffer_view.buffer", [view], BUFFER)
        copied = [recording, b.source(buffers), offset, target, length, length]
        b.op("hal.command_buffer.copy_buffer", copied, "", FLAGS)
        buffers.append(part)
    return b.function([])


def arithmetic(ops: int, shape: str) -> str:
    """The part of `commands` that xDSL can canonicalize too: sums of constants, and of zero."""
    b = Builder(ops, shape, "i32")
    made = list(b.arguments)
    while not b.full:
        terms = [b.constant(b.random.randrange(1, 256), "i32") for _ in range(2)]
        same = b.op("arith.addi", [b.source(made), b.constant(0, "i32")], "i32")
        made.append(b.op("arith.muli", [same, b.op("arith.addi", terms, "i32")], "i32"))
    return b.function(b.ends(made))


def fences(ops: int) -> str:
    """Submissions that are chained by barriers, joins and fences that are signaled at once."""
    b = Builder(ops, "deep", "!hal.device", "i64", COMMANDS, FENCE)
    device, queue, recording, latest = b.arguments
    while not b.full:
        ready, done, passed = (b.op("hal.fence.create", [device], FENCE, FLAGS) for _ in range(3))
        b.op("hal.fence.signal", [ready])
        wait = b.op("hal.fence.join", [latest, ready], FENCE, FLAGS)
        b.op("hal.device.queue.execute", [device, queue, wait, done, recording], "", FLAGS)
        b.op("hal.device.queue.barrier", [device, queue, done, passed], "", FLAGS)
        latest = passed
    return b.function([latest])


def nested(ops: int) -> str:
    """Many small functions, with loops around branches, and offsets that only a run decides."""
    functions: list[str] = []
    while ops > 0:
        b = Builder(min(ops, 30 + 17 * (len(functions) % 5)), "", COMMANDS, BUFFER, "i32", "i1")
        b.random.seed(len(functions))
        while not b.full:
            _loop(b)
        functions.append(b.function([], f"record{len(functions)}"))
        ops -= b.count
    return "".join(functions)


def _loop(b: Builder) -> None:
    recording, buffer, word, flag = b.arguments
    zero, step, end = (b.constant(4 * n) for n in (0, b.random.randint(1, 64), 4096))
    window = b.op("hal.buffer.subspan", [buffer, step, end], BUFFER)
    body, position = len(b.lines), b.value("index")
    offset = b.op("arith.addi", [position, zero], "index")
    part = b.op("hal.buffer.subspan", [window, offset, step], BUFFER)
    view = b.op("hal.buffer_view.create", [part, zero, step, word, word, step], VIEW)

    branch = len(b.lines)
    length = b.op("hal.buffer_view.dim", [view], "index", "<{index = 0 : index}>")
    b.op("hal.command_buffer.fill_buffer", [recording, part, zero, length, word], "", FLAGS)
    b.op("scf.yield", [])
    then = b.region(branch)
    target = b.op("hal.buffer_view.buffer", [view], BUFFER)
    copied = [recording, window, b.constant(4 * b.random.randrange(256)), target, zero, step]
    b.op("hal.command_buffer.copy_buffer", copied, "", FLAGS)
    b.op("scf.yield", [])
    b.op("scf.if", [flag], "", f"({then}, {b.region(branch)})")

    b.op("scf.yield", [])
    b.op("scf.for", [zero, end, step], "", f"({b.region(body, position)})")
