"""What an op can be to a quantizer, whatever its dialect."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.tensors import Array
from quantsat.ir.types import ShapedType

Shape = tuple[int, ...]
Pads = Sequence[tuple[int, int]]


class Trait(Flag):
    NONE = 0
    VIEW = auto()
    """It shows the same elements in another shape, which takes no time."""
    REARRANGES = auto()
    """Its result has just the elements of its operand."""
    POOL = auto()
    """It takes the greatest of each window."""
    SUM = auto()
    """It adds its two operands, and does no more."""
    READS_SHAPE = auto()
    """Its operand's elements do not matter."""
    PERIODIC = auto()
    RANDOM = auto()
    SELECTS = auto()
    """It picks some elements by their values, so noise changes which, and their order."""
    MIXES_ROWS = auto()
    """Its result's rows are no longer its operands', in their order."""
    HOLDS_WEIGHTS = auto()
    """A large constant operand of it is a learned weight, even with nothing to measure that."""
    READS_PART = auto()
    """A run may use only a part of such an operand."""
    BIASED = auto()
    """Its third operand is a bias."""
    OPAQUE = auto()
    """Its constants must stay as they are: it is unknown, or quantized already."""


@dataclass(frozen=True)
class Window:
    """How a convolution slides over its input."""

    input_axes: Shape
    """The input's batch axis, its channel axis, and then its spatial axes."""
    weight_axes: Shape
    """Where the channel, and then each spatial axis, is among the weight's but that of outputs."""
    sizes: Shape
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Callable[[Shape], Pads]
    """Given the input's spatial sizes."""

    @property
    def spans(self) -> list[int]:
        return [
            (size - 1) * step + 1 for size, step in zip(self.sizes, self.dilations, strict=True)
        ]

    def sampled(self, input: Array, choose: Callable[[int], Array]) -> Array:
        """The windows that are chosen among so many, as [window, channel, offset...]."""
        input = np.moveaxis(input.transpose(self.input_axes), 1, -1)
        lengths, pads = input.shape[1:-1], self.pads(input.shape[1:-1])
        moves = zip(lengths, pads, self.spans, self.strides, strict=True)
        shape = len(input), *((size + sum(pad) - span) // by + 1 for size, pad, span, by in moves)
        samples, *positions = np.unravel_index(choose(math.prod(shape)), shape)
        offsets = np.indices(self.sizes).reshape(len(lengths), 1, -1)
        strides, dilations, starts, ends = (
            np.reshape(each, (-1, 1, 1))
            for each in (self.strides, self.dilations, [pad[0] for pad in pads], lengths)
        )
        places = np.array(positions)[:, :, None] * strides + offsets * dilations - starts
        inside = places.clip(0, ends - 1)
        windows = input[samples[:, None], *inside]
        windows[(places != inside).any(0)] = 0
        return np.asarray(
            windows.swapaxes(1, 2).reshape(len(samples), input.shape[-1], *self.sizes)
        )


@dataclass(frozen=True, eq=False)
class Linear:
    """An op that multiplies rows of its first operand by its second, a constant matrix."""

    op: Operation
    weight_shape: Shape
    axis: int
    """The weight's axis of output channels."""
    bias: Value | None
    """A constant, used nowhere else, that is added to each output channel."""
    channel_axis: int = -1
    """The input's axis that is summed over."""
    groups: int = 1
    window: Window | None = None
    geometry: Hashable = ()
    """The same for layers that make the same rows of one input."""

    @property
    def input(self) -> Value:
        return self.op.operands[0]

    @property
    def fan_in(self) -> int:
        """How many inputs each output sums over."""
        return math.prod(self.weight_shape) // self.weight_shape[self.axis]

    @property
    def rows_key(self) -> str:
        """The same for layers that see the same rows, as an attention's three projections do."""
        return repr((self.input.id, self.geometry))

    @property
    def channels_by_column(self) -> Array:
        """For each element of a row, the input channel within its group that it comes from."""
        sizes = self.window.sizes if self.window else ()
        return self._in_weight_order(np.indices((self.fan_in // math.prod(sizes), *sizes))[0])

    def rows(self, input: Array, count: int, random: np.random.Generator) -> Array:
        """Up to `count` of the input vectors that the weights multiply: [groups, rows, fan-in]."""

        def choose(total: int) -> Array:
            return np.sort(random.choice(total, min(count, total), replace=False))

        if self.window:
            rows, sizes = self.window.sampled(input, choose), self.window.sizes
        else:
            rows, sizes = np.moveaxis(input, self.channel_axis, -1).reshape(-1, self.fan_in), ()
            rows = rows[choose(len(rows))]
        rows = rows.astype(np.float32, copy=False)
        rows = rows.reshape(len(rows), self.groups, self.fan_in // math.prod(sizes), *sizes)
        return self._in_weight_order(rows).swapaxes(0, 1)

    def _in_weight_order(self, array: Array) -> Array:
        """An array that ends in [channel, offset...], with those as one axis."""
        order = self.window.weight_axes if self.window else (0,)
        kept = array.ndim - len(order)
        moved = np.moveaxis(array, range(kept, array.ndim), [kept + axis for axis in order])
        return moved.reshape(*array.shape[:kept], self.fan_in)


class Work(NamedTuple):
    """The arithmetic of a product or a convolution."""

    multiply_adds: int
    is_depthwise: bool = False
    taps: float = 0
    """For a window larger than 1: output positions x window size x groups."""
    channels: int = 0
    """The input channels of a group."""

    @staticmethod
    def of_convolution(
        outputs: int, filters: int, channels: int, window: int, groups: int
    ) -> "Work":
        taps = outputs * window * groups / max(filters, 1) if window > 1 else 0
        return Work(outputs * channels * window, groups > 1 and channels == 1, taps, channels)


class Dialect:
    """How one dialect's ops answer. An op is none of these things unless it says so."""

    def traits(self, name: str) -> Trait:
        return Trait.NONE

    def output_axis(self, name: str, op: Operation, rank: int) -> int | None:
        """The axis of the second operand, of this rank, that the output channels lie along."""
        return None

    def linear(self, op: Operation) -> Linear | None:
        return None

    def is_lookup(self, op: Operation) -> bool:
        """Whether it takes whole rows of its first operand, at the indices in its second."""
        return False

    def homogeneous_in(self, op: Operation, module: Module) -> Sequence[int]:
        """The operands in which to scale a channel, by a positive number, for its result to follow.

        For a convolution, those are its weights and its bias.
        """
        return ()

    def channel_factors(self, op: Operation) -> Value | None:
        """A vector, used nowhere else, that it first multiplies its input's channels by."""
        return None

    def clamp(self, op: Operation, module: Module) -> tuple[float, float] | None:
        """The constant bounds that it keeps its first operand within, if that is all it does."""
        return None

    def work(self, op: Operation, shape_of: Callable[[Value], Shape]) -> Work | None:
        return None


def constant_shape(value: Value | None) -> Shape | None:
    if value and value.producer and value.producer.name in CONSTANTS:
        return value.type.static_shape if isinstance(value.type, ShapedType) else None
    return None


def same_pads(spans: Sequence[int], strides: Sequence[int], sizes: Shape) -> Pads:
    """Those that leave one window for each stride, with the odd element after the input."""
    totals = (
        max((-(-size // stride) - 1) * stride + span - size, 0)
        for size, span, stride in zip(sizes, spans, strides, strict=True)
    )
    return [(total // 2, total - total // 2) for total in totals]
