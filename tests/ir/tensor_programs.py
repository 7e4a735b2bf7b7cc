"""Random StableHLO programs, each run in plain numpy while it is being made."""

import math

import numpy as np

from tests.ir.shorthand import build


def tensor(shape, element="i32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def array(numbers):
    listed = ", ".join(map(str, numbers))
    return f"array<i64: {listed}>" if listed else "array<i64>"


def random_shape(rng, count):
    """A shape with `count` elements, which may have dimensions of size 1."""
    shape = []
    for _ in range(rng.randint(0, 3)):
        shape.append(rng.choice([n for n in range(1, count + 1) if count % n == 0]))
        count //= shape[-1]
    shape.append(count)
    rng.shuffle(shape)
    return tuple(shape)


class Program:
    """A chain from %x to `self.id`, whose value is `self.value`.

    The elements may be numbers or anything else that has `+` and `*`; `zero` pads and starts sums.
    """

    def __init__(self, rng, x, zero, length):
        self.rng, self.zero, self.value, self.id = rng, zero, x, "%x"
        self.lines = ["%zero = stablehlo.constant {value = dense<0> : tensor<i32>} : tensor<i32>"]
        moves = [self.reshape] * 3 + [self.transpose, self.reverse, self.slice, self.pad]
        for _ in range(length):
            growing = [self.broadcast, self.concatenate, self.add] if self.value.size < 60 else []
            rng.choice(moves + growing + [self.reduce, self.product] * (self.value.ndim > 1))()
        header = f"func @f(%x: {tensor(x.shape)}) -> {tensor(self.value.shape)}"
        self.module = build("\n  ".join([header, *self.lines, f"func.return {self.id}"]))

    def emit(self, value, name, *others, **attributes):
        listed = ", ".join(f"{key} = {text}" for key, text in attributes.items())
        operands, self.id, self.value = " ".join([self.id, *others]), f"%v{len(self.lines)}", value
        op = f"{self.id} = stablehlo.{name} {operands} {{{listed}}} : {tensor(value.shape)}"
        self.lines.append(op)

    def reshape(self):
        self.emit(self.value.reshape(random_shape(self.rng, self.value.size)), "reshape")

    def transpose(self):
        order = self.rng.sample(range(self.value.ndim), self.value.ndim)
        self.emit(self.value.transpose(order), "transpose", permutation=array(order))

    def reverse(self):
        axes = self.rng.sample(range(self.value.ndim), self.rng.randint(1, self.value.ndim))
        self.emit(np.flip(self.value, axes), "reverse", dimensions=array(axes))

    def slice(self):
        starts = [self.rng.randint(0, size // 3) for size in self.value.shape]
        limits = [size - self.rng.randint(0, size // 3) for size in self.value.shape]
        strides = [self.rng.choice([1, 1, 2]) for _ in starts]
        self.emit(
            self.value[tuple(map(slice, starts, limits, strides))],
            "slice",
            start_indices=array(starts),
            limit_indices=array(limits),
            strides=array(strides),
        )

    def pad(self):
        axis, rank = self.rng.randrange(self.value.ndim), self.value.ndim
        least = -1 if self.value.shape[axis] > 2 else 0
        low, high = self.rng.randint(least, 2), self.rng.randint(least, 2)
        interior = self.rng.randint(0, 2) if self.value.size < 60 else 0
        first, *rest = np.split(self.value, self.value.shape[axis], axis)
        blank = [np.full_like(first, self.zero)]
        rows = blank * low + [first] + [row for each in rest for row in [*blank * interior, each]]
        rows += blank * high
        amounts = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": interior}
        self.emit(
            np.concatenate(rows[max(-low, 0) : len(rows) + min(high, 0)], axis),
            "pad",
            "%zero",
            **{name: array(n * (i == axis) for i in range(rank)) for name, n in amounts.items()},
        )

    def broadcast(self):
        rank = self.value.ndim + 1
        order = self.rng.sample(range(rank), rank)
        sizes = [2 if size == 1 else size for size in (*self.value.shape, 1)]
        value = np.broadcast_to(self.value[..., None], sizes).transpose(np.argsort(order))
        self.emit(value, "broadcast_in_dim", broadcast_dimensions=array(order[:-1]))

    def twin(self):
        """Go on with a reversed copy, and give the id and the value of the original."""
        original = self.id, self.value
        self.reverse()
        return original

    def concatenate(self):
        (other, value), axis = self.twin(), self.rng.randrange(self.value.ndim)
        joined = np.concatenate([self.value, value, value], axis)
        self.emit(joined, "concatenate", other, other, dimension=f"{axis} : i64")

    def add(self):
        other, value = self.twin()
        self.emit(self.value + value, "add", other)

    def reduce(self):
        axis = self.rng.randrange(self.value.ndim)
        value = self.value.sum(axis, dtype=self.value.dtype)
        self.emit(value, "reduce", "%zero", dimensions=array([axis]))
        a, b, total = (f"{self.id}{suffix}" for suffix in "abc")
        self.lines += [
            f"  ^entry({a}: tensor<i32>, {b}: tensor<i32>)",
            f"  {total} = stablehlo.add {a} {b} : tensor<i32>",
            f"  stablehlo.return {total}",
        ]

    def product(self):
        summed, free, *batch = self.rng.sample(range(self.value.ndim), self.value.ndim)
        if math.prod(self.value.shape) * self.value.shape[free] > 400:
            return
        other, value = self.twin()
        left, right = (each.transpose([*batch, free, summed]) for each in (self.value, value))
        fields = [f"{side}_batching_dimensions = {batch}" for side in ("lhs", "rhs") if batch]
        fields += [f"{side}_contracting_dimensions = [{summed}]" for side in ("lhs", "rhs")]
        self.emit(
            (left[..., :, None, :] * right[..., None, :, :]).sum(-1, dtype=left.dtype),
            "dot_general",
            other,
            dot_dimension_numbers=f"#stablehlo.dot<{', '.join(fields)}>",
        )
