"""Small StableHLO programs, and running them with IREE's own tools."""

import numpy as np
from iree import runtime

from tests.iree import compile_


def tensor(shape, element="f32"):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


class Program:
    """One function of one input. In the text that `op` takes, `{}` stands for the operands."""

    def __init__(self, *shape, element="f32"):
        self.random, self.shape, self.element = np.random.default_rng(0), shape, element
        self.lines, self.types, self.others = [], {"%x": tensor(shape, element)}, ""

    def define(self, text, type):
        self.types[name := f"%v{len(self.lines)}"] = type
        self.lines.append(f"{name} = {text}")
        return name

    def weight(self, *shape, axis=-1):
        """Its channels along `axis` differ in size, so that scales along another would show."""
        array = np.moveaxis(self.random.normal(size=shape), axis, -1)
        array *= np.logspace(0, -2, shape[axis]) / np.sqrt(array.size / shape[axis])
        data = np.moveaxis(array, -1, axis).astype("f").tobytes().hex()
        return self.define(f'stablehlo.constant dense<"0x{data}"> : {tensor(shape)}', tensor(shape))

    def op(self, text, *operands, shape, element="f32"):
        types = ", ".join(self.types[each] for each in operands)
        line = text.replace("{}", ", ".join(operands))
        return self.define(
            f"{line} : ({types}) -> {tensor(shape, element)}", tensor(shape, element)
        )

    def product(self, left, right, summed, shape):
        text = "stablehlo.dot_general {}, contracting_dims = " + summed
        return self.op(text, left, right, shape=shape)

    def convolution(self, weight, layout, window, shape, groups=1):
        counts = f"batch_group_count = 1 : i64, feature_group_count = {groups} : i64"
        text = f"stablehlo.convolution({{}}) dim_numbers = {layout}, window = {{{window}}}"
        return self.op(f"{text} {{{counts}}}", "%x", weight, shape=shape)

    @property
    def text(self):
        name, type = list(self.types.items())[-1]
        head = f'func.func @main(%x: {self.types["%x"]} loc("x")) -> {type} {{'
        return "\n".join([head, *self.lines, f"return {name} : {type}", "}", self.others])

    def inputs(self, count):
        if self.element == "i32":
            return self.random.integers(0, 64, (count, *self.shape), np.int32)
        return self.random.normal(0.3, size=(count, *self.shape)).astype("f")

    def save(self, folder):
        (folder / "model.mlir").write_text(self.text)
        np.savez(folder / "samples.npz", x=np.concatenate(self.inputs(40)))
        return folder / "model.mlir", folder / "samples.npz"

    def worst_channel_sqnr(self, text, axis=-1):
        """In dB, on fresh inputs."""
        fresh = self.inputs(16)
        expected, actual = (np.moveaxis(_run(each, fresh), axis, 0) for each in (self.text, text))
        signal, noise = (
            np.square(y).reshape(len(y), -1).sum(1) for y in (expected, actual - expected)
        )
        return 10 * np.log10(signal / noise).min()


def _run(text, inputs):
    binary = compile_(text, "llvm-cpu")
    main = runtime.load_vm_flatbuffer(binary, driver="local-sync").main
    return np.concatenate([np.array(main(each).to_host()) for each in inputs])


def dense():
    p = Program(1, 8, 64)
    p.product("%x", p.weight(64, 48), "[2] x [0]", (1, 8, 48))
    return p


def half():
    p = Program(1, 8, 64)
    weight = p.weight(64, 48)
    x, weight = (
        p.op("stablehlo.convert {}", each, shape=shape, element="f16")
        for each, shape in (("%x", p.shape), (weight, (64, 48)))
    )
    text = "stablehlo.dot_general {}, contracting_dims = [2] x [0]"
    p.op(
        "stablehlo.convert {}",
        p.op(text, x, weight, shape=(1, 8, 48), element="f16"),
        shape=(1, 8, 48),
    )
    return p


def contracted_last():
    p = Program(1, 64, 8)
    p.product("%x", p.weight(48, 64, axis=0), "[1] x [1]", (1, 8, 48))
    return p


def heads():
    p = Program(1, 8, 4, 16)
    p.product("%x", p.weight(16, 4, 48), "[2, 3] x [1, 0]", (1, 8, 48))
    return p


def weights_first():
    p = Program(1, 8, 64)
    y = p.product(p.weight(48, 64, axis=0), "%x", "[1] x [2]", (48, 1, 8))
    p.op("stablehlo.transpose {}, dims = [1, 2, 0]", y, shape=(1, 8, 48))
    return p


def _channels_first(weight, window, shape, groups=1):
    p = Program(1, 8, 9, 10)
    layout = "[b, f, 0, 1]x[o, i, 0, 1]->[b, 0, 1, f]"
    p.convolution(p.weight(*weight, axis=0), layout, window, shape, groups)
    return p


def strided():
    window = "stride = [2, 1], pad = [[1, 0], [2, 3]], rhs_dilate = [1, 2]"
    return _channels_first((16, 8, 3, 2), window, (1, 4, 13, 16))


def patches():
    return _channels_first((16, 8, 2, 3), "stride = [2, 3]", (1, 4, 3, 16))


def grouped():
    return _channels_first((16, 4, 3, 3), "stride = [1, 1]", (1, 7, 8, 16), groups=2)


def table():
    p = Program(1, 32, element="i32")
    layout = (
        "offset_dims = [2], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2"
    )
    text = f"dimension_numbers = #stablehlo.gather<{layout}>, slice_sizes = array<i64: 1, 48>"
    p.op(
        f'"stablehlo.gather"({{}}) <{{{text}}}>', p.weight(64, 48, axis=0), "%x", shape=(1, 32, 48)
    )
    return p


def loop():
    """As JAX writes it: the loop carries the weights, and hands them to a function."""
    p = Program(1, 8, 64)
    weight, state, matrix, count = p.weight(64, 64), p.types["%x"], tensor((64, 64)), "tensor<i32>"
    zero, one, end = (
        p.define(f"stablehlo.constant dense<{n}> : {count}", count) for n in (0, 1, 3)
    )
    p.lines.append(f"""%r:3 = stablehlo.while(%w = {weight}, %i = {zero}, %h = %x)
      : {matrix}, {count}, {state}
      cond {{
        %go = stablehlo.compare LT, %i, {end} : ({count}, {count}) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      }} do {{
        %y = func.call @step(%h, %w) : ({state}, {matrix}) -> {state}
        %j = stablehlo.add %i, {one} : {count}
        stablehlo.return %w, %j, %y : {matrix}, {count}, {state}
      }}""")
    p.types["%r#2"] = state
    p.others = f"""func.func private @step(%h: {state}, %w: {matrix}) -> {state} {{
      %y = stablehlo.dot_general %h, %w, contracting_dims = [2] x [0]
        : ({state}, {matrix}) -> {state}
      %z = chlo.erf %y : {state} -> {state}
      return %z : {state}
    }}"""
    return p
