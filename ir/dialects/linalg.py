"""Linalg's structured ops: a nest of loops, and for each operand a map from them to its indices."""

import re
from dataclasses import dataclass

from quantsat.ir.affine import Expression, dimension, parse_map
from quantsat.ir.attributes import as_ints, as_list
from quantsat.ir.core import Operation
from quantsat.ir.dialects.shapes import rank_of

Map = tuple[Expression, ...]

_SAME_INDEX = "abs add ceil copy div div_unsigned erf exp fill floor log map max min mul negf \
    powf reciprocal round rsqrt select sqrt square sub tanh"
# The loops of the left, the right and the result. Any further inputs are scalar zero points.
_CONTRACTIONS = {
    "dot": "k,k,",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn",
    "mmt4d": "MKmk,NKnk,MNmn",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_mmt4d": "bMKmk,bNKnk,bMNmn",
    "quantized_matmul": "mk,kn,mn",
    "quantized_batch_matmul": "bmk,bkn,bmn",
}
_CONVOLUTION = re.compile(r"(depthwise_)?conv_([123])d(?:_([a-z]{3,6})_([a-z]{2,6})(?:_q)?)?")
_POOLING = re.compile(r"pooling_([a-z]{3,5})_(?:sum|max|min)(?:_unsigned)?")
_SPATIAL = "dhw"


@dataclass(frozen=True)
class Structure:
    maps: list[Map]
    """One for each operand. The last operands hold the initial values of the results."""
    used: list[bool]
    """Whether the body looks at each operand's element."""


def structure(op: Operation) -> Structure:
    """That of an op on tensors, checked against the ranks of its operands."""
    first_output = len(op.operands) - len(op.results)
    if first_output < 0 or [v.type for v in op.operands[first_output:]] != [
        result.type for result in op.results
    ]:
        raise op.error("needs an initial value for each result")
    maps = _maps(op)
    if list(map(len, maps)) != [rank_of(operand) for operand in op.operands]:
        raise op.error("needs a map of the right rank for each operand")
    blocks = [block for region in op.regions for block in region.blocks]
    if len(blocks) != 1 or len(blocks[0].arguments) not in (first_output, len(maps)):
        raise op.error("needs a body with an argument for each input")
    used = [bool(argument.users) for argument in blocks[0].arguments]
    return Structure(maps, used + [False] * (len(maps) - len(used)))


def _maps(op: Operation) -> list[Map]:
    name = op.name.removeprefix("linalg.")
    if op.attribute("indexing_maps") is not None:
        return op.read("indexing_maps", lambda text: list(map(parse_map, as_list(text))))
    if name in _SAME_INDEX.split():
        return [_loops(rank_of(operand)) for operand in op.operands]
    if name in _CONTRACTIONS:
        return _by_letters(op, *_CONTRACTIONS[name].split(","))
    if name in ("transpose", "broadcast", "reduce"):
        return _rearranged(op)
    if found := _POOLING.fullmatch(name):
        window = "".join(letter for letter in found[1] if letter in _SPATIAL)
        return _windowed(op, found[1], window, found[1])
    if found := _CONVOLUTION.fullmatch(name):
        input, kernel = (found[group] or _SPATIAL[-int(found[2]) :] for group in (3, 4))
        output = input + "m" * ("m" in kernel) if found[1] else input.replace("c", "f")
        return _windowed(op, input, kernel, output)
    raise op.error("has no 'indexing_maps'")


def _rearranged(op: Operation) -> list[Map]:
    count = len(op.results)
    if len(op.operands) != 2 * count:
        raise op.error("needs an input for each result")
    loops = _loops(max(rank_of(operand) for operand in op.operands))
    if op.name == "linalg.transpose":
        order = op.read("permutation", as_ints)
        if sorted(order) != list(range(len(loops))):
            raise op.error(f"needs a permutation of its dimensions, not {order}")
        return [loops, tuple([loops[axis] for axis in order])]
    dropped = op.read("dimensions", as_ints)
    fewer = tuple([loop for axis, loop in enumerate(loops) if axis not in dropped])
    return [fewer, loops] if op.name == "linalg.broadcast" else [loops] * count + [fewer] * count


def _windowed(op: Operation, input: str, kernel: str, output: str) -> list[Map]:
    """The op's name spells each layout. A capital stands for a position within the window."""
    spatial = [letter for letter in input if letter in _SPATIAL]
    strides, dilations = (op.read(n, as_ints, [1] * len(spatial)) for n in ("strides", "dilations"))
    if not len(strides) == len(dilations) == len(spatial):
        raise op.error("needs a stride and a dilation for each spatial dimension")
    window = "".join(letter.upper() if letter in _SPATIAL else letter for letter in kernel)
    places = {
        letter: _loop(letter) * stride + _loop(letter.upper()) * dilation
        for letter, stride, dilation in zip(spatial, strides, dilations, strict=True)
    }
    _, *others = _by_letters(op, input, window, output)
    return [tuple([places.get(letter, _loop(letter)) for letter in input]), *others]


def _by_letters(op: Operation, left: str, right: str, output: str) -> list[Map]:
    layouts = [left, right, *[""] * (len(op.operands) - 3), output]
    return [tuple(map(_loop, layout)) for layout in layouts]


def _loop(letter: str) -> Expression:
    """Only the maps give the loops meaning, so any distinct numbers will do."""
    return dimension(ord(letter))


def _loops(count: int) -> Map:
    return tuple(map(dimension, range(count)))
