"""The `tensor` dialect's slices, pads and reshapes. Each reader checks its op's operands."""

from collections.abc import Iterator
from dataclasses import dataclass

from quantsat.ir.attributes import as_ints, as_list
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import ranked_shape

DYNAMIC = -(1 << 63)
"""In a list of static numbers: the next dynamic operand."""


@dataclass
class Window:
    """The part of a tensor that an op reads or writes. An entry is a number or a value."""

    offsets: list[int | Value]
    sizes: list[int | Value]
    strides: list[int | Value]


def window(op: Operation) -> Window:
    """An op's window, whose dynamic entries are its last operands. Empty means the whole."""
    return Window(*_mixed_lists(op, "offsets", "sizes", "strides"))


def kept_axes(op: Operation, whole: Value, part: Value) -> list[int]:
    """The dimensions of the op's window that `part` has. It may lack those of size 1."""
    sizes, remaining, kept = window(op).sizes, list(ranked_shape(op, part)), []
    for axis, size in enumerate(sizes):
        if remaining and remaining[0] == (size if isinstance(size, int) else None):
            kept.append(axis)
            del remaining[0]
        elif size != 1:
            break
    else:
        if not remaining and len(sizes) == len(ranked_shape(op, whole)):
            return kept
    raise op.error(f"has a window that does not fit {whole.type} and {part.type}")


def paddings(op: Operation) -> list[tuple[int | Value, int | Value]]:
    """The low and high padding of each dimension."""
    lows, highs = _mixed_lists(op, "low", "high")
    if any(len(ranked_shape(op, value)) != len(lows) for value in (op.operands[0], *op.results)):
        raise op.error("needs a low and a high padding for each dimension")
    return list(zip(lows, highs, strict=True))


def reassociation(op: Operation, collapsed: Value, expanded: Value) -> list[list[int]]:
    """For each dimension of the collapsed tensor, those of the expanded one that it joins."""
    groups = op.read("reassociation", lambda text: list(map(as_ints, as_list(text))))
    joined = [axis for group in groups for axis in group]
    if len(groups) != len(ranked_shape(op, collapsed)) or not all(groups):
        raise op.error(f"needs a group of dimensions for each one of {collapsed.type}")
    if groups and joined != list(range(len(ranked_shape(op, expanded)))):
        raise op.error(f"needs to list each dimension of {expanded.type} in order")
    return groups


def _mixed_lists(op: Operation, *names: str) -> Iterator[list[int | Value]]:
    lists = [op.read(f"static_{name}", as_ints, list[int]()) for name in names]
    count = sum(numbers.count(DYNAMIC) for numbers in lists)
    if len({len(numbers) for numbers in lists}) != 1 or count >= len(op.operands):
        raise op.error(f"needs its {' and '.join(names)} for each dimension")
    dynamic = iter(op.operands[len(op.operands) - count :])
    for numbers in lists:
        yield [next(dynamic) if number == DYNAMIC else number for number in numbers]
