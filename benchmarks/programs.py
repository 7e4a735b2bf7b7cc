"""Programs of a chosen size and shape for each pass, as MLIR text in generic form."""

import random
import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from iree.compiler.tools.binaries import find_tool

from quantsat.ir.formats import mlir

SHAPES = ("wide", "deep", "shared", "iree", "constants")
STABLEHLO = Path(__file__).parents[1] / "tests/ir/programs/layers.mlir"
MATRIX = "tensor<8x8xf32>"
BUFFER = "!hal.buffer"


class Value(NamedTuple):
    name: str
    type: str


class Builder:
    """One function's body. `shape` decides which earlier values each step builds on."""

    def __init__(self, ops: int, shape: str, *argument_types: str) -> None:
        self.ops, self.shape, self.random = ops, shape, random.Random(0)
        self.lines: list[str] = []
        self.count = self.names = 0
        self.arguments = [self.value(type) for type in argument_types]

    @property
    def full(self) -> bool:
        return self.count >= self.ops

    def value(self, type: str) -> Value:
        self.names += 1
        return Value(f"%{self.names}", type)

    def source(self, made: Sequence[Value]) -> Value:
        """Wide: always the first value. Deep: the last. Otherwise any, so many are shared."""
        if self.shape in ("wide", "deep"):
            return made[0 if self.shape == "wide" else -1]
        return made[int(len(made) * self.random.random() ** 3)]

    def op(self, name: str, operands: Sequence[Value], type: str = "", extra: str = "") -> Value:
        self.count += 1
        result = self.value(type) if type else Value("", "")
        head = f'{result.name} = "{name}"' if type else f'"{name}"'
        names, types = (", ".join(each[part] for each in operands) for part in (0, 1))
        self.lines.append(f"  {head}({names}){extra and ' ' + extra} : ({types}) -> {type or '()'}")
        return result

    def constant(self, literal: object, type: str = "index") -> Value:
        return self.op("arith.constant", [], type, f"<{{value = {literal} : {type}}}>")

    def weights(self, rows: int) -> Value:
        numbers = bytes(self.random.choices(range(60, 64), k=rows * 8 * 4))
        return self.constant(f'dense<"0x{numbers.hex()}">', f"tensor<{rows}x8xf32>")

    def function(self, results: Sequence[Value]) -> str:
        results = list(results)
        if self.shape == "constants":  # 16 KiB for every hundred ops.
            results += [self.weights(512) for _ in range(self.ops // 100)]
        self.op("func.return", results)
        inputs, outputs = (", ".join(v.type for v in each) for each in (self.arguments, results))
        properties = f'<{{function_type = ({inputs}) -> ({outputs}), sym_name = "main"}}>'
        header = f"^entry({', '.join(f'{name}: {type}' for name, type in self.arguments)}):"
        return "\n".join(
            [f'"func.func"() {properties} ({{', header, *self.lines, "}) : () -> ()\n"]
        )

    def ends(self, made: Sequence[Value]) -> Sequence[Value]:
        """The values to return, so that none of the program is dead."""
        return made[-1:] if self.shape == "deep" else made[1:]


def hal(ops: int, shape: str) -> str:
    """Fills and copies through subspans and views, at offsets that are sums of constants."""
    b = Builder(ops, shape, "!hal.command_buffer", BUFFER, "i32")
    commands, buffer, word = b.arguments
    buffers, length, flags = [buffer], b.constant(64), "<{flags = 0 : i64}>"
    while not b.full:
        offset = b.op("arith.addi", [b.constant(4 * b.random.randrange(256)), length], "index")
        part = b.op("hal.buffer.subspan", [b.source(buffers), offset, length], BUFFER)
        b.op("hal.command_buffer.fill_buffer", [commands, part, offset, length, word], "", flags)
        layout = [part, offset, length, word, word, length]
        view = b.op("hal.buffer_view.create", layout, "!hal.buffer_view")
        target = b.op("hal.buffer_view.buffer", [view], BUFFER)
        copied = [commands, b.source(buffers), offset, target, length, length]
        b.op("hal.command_buffer.copy_buffer", copied, "", flags)
        buffers.append(part)
    return b.function([])


def arithmetic(ops: int, shape: str) -> str:
    """The part of `hal` that xDSL can canonicalize too: sums of constants, and of zero."""
    b = Builder(ops, shape, "i32")
    made = list(b.arguments)
    while not b.full:
        terms = [b.constant(b.random.randrange(1, 256), "i32") for _ in range(2)]
        same = b.op("arith.addi", [b.source(made), b.constant(0, "i32")], "i32")
        made.append(b.op("arith.muli", [same, b.op("arith.addi", terms, "i32")], "i32"))
    return b.function(b.ends(made))


def calls(ops: int, shape: str) -> str:
    """Blocks that pass a tensor and a counter on, with a call in each."""
    b = Builder(ops, shape, MATRIX, "i32")
    made, count = b.arguments[:1], b.arguments[1]
    while not b.full:
        called = b.op("func.call", [b.source(made), count], MATRIX, "<{callee = @step}>")
        total = b.op("arith.addf", [called, b.source(made)], MATRIX)
        label = f"^bb{b.count}"
        b.op("cf.br", [total, b.op("arith.addi", [count, count], "i32")], "", f"[{label}]")
        passed, count = b.value(MATRIX), b.value("i32")
        b.lines.append(f"{label}({passed.name}: {MATRIX}, {count.name}: i32):")
        made.append(passed)
    step = f'function_type = ({MATRIX}, i32) -> {MATRIX}, sym_name = "step"'
    declaration = f'"func.func"() <{{{step}, sym_visibility = "private"}}> ({{}}) : () -> ()\n'
    return declaration + b.function(b.ends(made))


def layouts(ops: int, shape: str) -> str:
    """Elementwise ops between reshapes and transposes."""
    b = Builder(ops, shape, MATRIX)
    made = list(b.arguments)
    while not b.full:
        flat = b.op("stablehlo.reshape", [b.source(made)], "tensor<4x16xf32>")
        square = b.op("stablehlo.reshape", [b.op("stablehlo.tanh", [flat], flat.type)], MATRIX)
        turned = b.op("stablehlo.transpose", [square], MATRIX, "<{permutation = array<i64: 1, 0>}>")
        made.append(b.op("stablehlo.add", [turned, b.source(made)], MATRIX))
    return b.function(b.ends(made))


def reshapes(count: int) -> str:
    """A stack of reshapes between shapes that share few strides."""
    b = Builder(count, "deep", "tensor<720xf32>")
    value, shapes = (
        b.arguments[0],
        ["8x90", "9x16x5", "45x16", "3x10x24", "20x36", "5x6x4x6", "48x15"],
    )
    for step in range(count):
        value = b.op("stablehlo.reshape", [value], f"tensor<{shapes[step % len(shapes)]}xf32>")
    return b.function([value])


def regions(ops: int, shape: str) -> str:
    """Dispatch regions that each take a small constant."""
    b = Builder(ops, shape, MATRIX)
    made, workload, constants = list(b.arguments), b.constant(64), list[Value]()
    while not b.full:
        if shape != "shared" or len(constants) < 10:
            constants.append(b.constant(f"dense<{b.count}.0>", MATRIX))
        x, c = b.value(MATRIX), b.value(MATRIX)
        b.op("iree.return", [b.op("stablehlo.add", [x, c], MATRIX)])
        body = [f"  ^bb0({x.name}: {MATRIX}, {c.name}: {MATRIX}):", *b.lines[-2:]]
        del b.lines[-2:]
        operands = [workload, b.source(made), b.random.choice(constants[-10:])]
        made.append(b.op("iree.dispatch_region", operands, MATRIX, "\n".join(["({", *body, "})"])))
    return b.function(b.ends(made))


def statistics(ops: int, shape: str) -> str:
    """Matrix products and sums, with a range on every result."""
    b = Builder(ops, shape, MATRIX)

    def measured(value: Value) -> Value:
        low, high = -b.random.uniform(1, 4), b.random.uniform(1, 4)
        range_ = f"{{layerStats = dense<[{low:.3f}, {high:.3f}]> : tensor<2xf32>}}"
        return b.op("quant.stats", [value], MATRIX, range_)

    made = [measured(b.arguments[0])]
    while not b.full:
        product = measured(b.op("fxpmath.real_matmul", [b.source(made), b.weights(8)], MATRIX))
        made.append(measured(b.op("fxpmath.real_add_ew", [product, b.source(made)], MATRIX)))
    return b.function(b.ends(made))


def real_iree(ops: int, stage: str) -> str:
    """What IREE makes of a small model, in as many modules as it takes."""
    text = _compiled(stage)
    copies = max(1, round(ops / sum(1 for _ in mlir.read(text).walk())))
    return "".join(text.replace("layers.mlir", f"{copy}.mlir") for copy in range(copies))


@cache
def _compiled(stage: str) -> str:
    if stage == "stablehlo":
        return mlir.write(mlir.read(STABLEHLO.read_text()))
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    flags += [f"--compile-to={stage}", "--mlir-print-op-generic", "--mlir-print-debuginfo"]
    command = [find_tool("iree-compile"), STABLEHLO.name, *flags]
    text = subprocess.check_output(command, cwd=STABLEHLO.parent, text=True)
    return mlir.write(mlir.read(text))  # With no aliases, copies can stand side by side.


class Task(NamedTuple):
    generator: Callable[[int, str], str]
    iree_stage: str | None
    """The stage of IREE's output that the pass can run on."""


TASKS = {
    "hal-canonicalize": Task(hal, "hal"),
    "memref-calling-convention": Task(calls, "abi"),
    "index-maps": Task(layouts, "stablehlo"),
    "rematerialize-constants": Task(regions, "dispatch-creation"),
    "infer-quantized-types": Task(statistics, None),
    "parse": Task(hal, "stream"),
    "print": Task(hal, "stream"),
}


def program(task: str, shape: str, ops: int) -> str | None:
    generator, stage = TASKS[task]
    if shape != "iree":
        return generator(ops, shape)
    return real_iree(ops, stage) if stage else None
