"""Writes functions as MLIR text in generic form, without quantsat's help."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from benchmarks.inputs import shapes


class Value(NamedTuple):
    name: str
    type: str


class Builder:
    """One function's body. `shape` decides which earlier values each step builds on."""

    def __init__(self, ops: int, shape: str, *argument_types: str) -> None:
        self.ops, self.shape, self.random = ops, shape, Random(0)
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
        return shapes.source(made, self.shape, self.random)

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

    def region(self, start: int, *arguments: Value) -> str:
        """Take the lines from `start` on out of the body, as a region for the next op."""
        lines, self.lines[start:] = self.lines[start:], []
        return "\n".join(["{", "  " + _label("^bb0", arguments), *lines, "}"])

    def function(self, results: Sequence[Value], name: str = "main") -> str:
        results = list(results)
        if self.shape == "constants":  # 16 KiB for every hundred ops.
            results += [self.weights(512) for _ in range(self.ops // 100)]
        self.op("func.return", results)
        inputs, outputs = (", ".join(v.type for v in each) for each in (self.arguments, results))
        properties = f'<{{function_type = ({inputs}) -> ({outputs}), sym_name = "{name}"}}>'
        header = _label("^entry", self.arguments)
        return "\n".join(
            [f'"func.func"() {properties} ({{', header, *self.lines, "}) : () -> ()\n"]
        )

    def ends(self, made: Sequence[Value]) -> Sequence[Value]:
        """The values to return, so that none of the program is dead."""
        return made[-1:] if self.shape == "deep" else made[1:]


def _label(label: str, arguments: Sequence[Value]) -> str:
    return f"{label}({', '.join(f'{name}: {type}' for name, type in arguments)}):"
