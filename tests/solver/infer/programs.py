"""Short spellings for programs with statistics, on top of the IR shorthand."""

import re

import numpy as np
import yaml

from quantsat.ir.interpreter import run
from quantsat.ir.types import QuantizedType, element_type
from quantsat.solver.infer import PASS
from tests.ir import shorthand

T = "tensor<2x2xf32>"


def expand(text):
    """`stats %x [a, b]`, `const v`, `add`, `sub`, `mul`, `div`, `matmul`, `dense` and `return`.

    `T` is a float matrix, and the default type. `T<e>` is the same shape of `e`, and `Q8(s:z)` a
    quantized type.
    """
    for pattern, replacement in {
        r"= stats (%\w+) (\[.*?\])(?:, (.*?))?( : [QTtvfb]\S*)?$": _stats,
        r"= const (.*?)(?: : (.*))?$": _constant,
        r"= (add|sub|mul|div) ": r"= fxpmath.real_\1_ew ",
        r"= matmul ": "= fxpmath.real_matmul ",
        r"= dense %": "= fxpmath.real_matmul_bias %",
        r"= ([qds]cast) ": r"= quant.\1 ",
        r"^( *)return\b": r"\1func.return",
        r"^( *%\w+ = (?:[^:{\n]|\{.*\})*)$": r"\1 : T",
        r"Q(\d+)\((.*?)\)": r"tensor<2x2x!quant.uniform<i\1:f32, \2>>",
        r"\bT<(.*?)>": r"tensor<2x2x\1>",
        r"\bT\b": T,
    }.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def _stats(match):
    value, numbers, more, type = match.groups("")
    listed = f"layerStats = dense<{numbers}> : tensor<2xf32>{more and ', '}{more}"
    return f"= quant.stats {value} {{{listed}}}{type}"


def _constant(match):
    value, type = match[1], match[2] or "T"
    literal = f"dense<{value}>" if re.match("T|tensor|vector", type) else value
    return f"= arith.constant {{value = {literal} : {type}}} : {type}"


def build(text):
    return shorthand.build(expand(text))


def check(before, after=None, **options):
    return shorthand.check(PASS, expand(before), after and expand(after), **options)


class Inferred:
    """A program after the pass, which has kept all that a pass promises."""

    def __init__(self, text, **options):
        self.original, self.module = build(text), build(text)
        self.report = shorthand.apply(PASS, self.module, **options)
        self.reasons = "\n".join(each.reason for each in self.report.skipped)

    def op(self, id):
        return next(op for op in self.module.walk() if op.results and op.results[0].id == id)

    def type(self, id):
        return element_type(self.op(id).result.type)

    def operand_types(self, id):
        return [element_type(value.type) for value in self.op(id).operands]

    def named(self, name):
        return [op for op in self.module.walk() if op.name == name]

    def bits(self, *ids):
        """The storage width of each result, or None for float."""
        types = map(self.type, ids)
        return [t.storage.width if isinstance(t, QuantizedType) else None for t in types]

    def error(self, *inputs):
        """The largest difference from the float program."""
        expected, actual = (run(each, "f", *inputs) for each in (self.original, self.module))
        return max(np.abs(a - b).max() for a, b in zip(expected, actual, strict=True))


def covered(type):
    """The least and greatest real number of a per-tensor type."""
    return [(end - type.zero_points[0]) * type.scales[0] for end in type.storage_range]


def target_file(folder, **fields):
    path = folder / "own.yaml"
    path.write_text(yaml.safe_dump({"name": "own", **fields}, sort_keys=False))
    return str(path)
