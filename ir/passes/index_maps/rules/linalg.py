"""The rule for `linalg.generic`, and for the named ops that are short for one."""

from quantsat.ir.affine import Expression, constant, substitute
from quantsat.ir.attributes import as_int
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.linalg import Map, Structure, structure
from quantsat.ir.dialects.shapes import rank_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import ONE, ZERO, Indexing, Reads
from quantsat.ir.types import INDEX


def structured(indexing: Indexing, op: Operation, position: int, access: Access) -> Reads:
    """The result's index fixes some loops, and the others run through their range."""
    nest, first_output = structure(op), len(op.operands) - len(op.results)
    written = _loops_of(op, nest.maps[own := first_output + position])
    for other in range(first_output, len(op.operands)):
        if nest.used[other] and set(_loops_of(op, nest.maps[other])) != set(written):
            raise op.error("accumulates its results along different loops")
    loops = dict(zip(written, access.index, strict=True))
    may_not_run = _add_ranges(indexing, op, nest, loops)
    for number, (operand, map) in enumerate(zip(op.operands, nest.maps, strict=True)):
        if nest.used[number] or (number == own and may_not_run):
            try:
                index = [substitute(part, loops, indexing.simplify) for part in map]
            except KeyError:
                raise op.error("has a loop whose size no operand gives") from None
            yield operand, access.at(index)
    if op.name == "linalg.generic":
        yield from _captured(indexing, op, access, loops)
    else:
        yield from indexing.whole(indexing.captured(op), access)


def _loops_of(op: Operation, output: Map) -> list[str]:
    names = [part.text for part in output]
    if not all(map(_is_loop, output)) or len(set(names)) != len(names):
        raise op.error("does not write each element of its result")
    return names


def _is_loop(part: Expression) -> bool:
    return part.text.isidentifier()


def _add_ranges(
    indexing: Indexing, op: Operation, nest: Structure, loops: dict[str, Expression]
) -> bool:
    """Give each remaining loop its symbol. Says whether one of them may be empty."""
    may_be_empty = False
    for operand, map in zip(op.operands, nest.maps, strict=True):
        for axis, part in enumerate(map):
            if _is_loop(part) and part.text not in loops:
                size = indexing.symbols.size(operand, axis)
                description = f"each index of loop {len(loops)} of %{op.results[0].id}"
                loops[part.text] = (
                    ZERO if size == ONE else indexing.symbols.every(description, size)
                )
                may_be_empty |= size.low < 1
    return may_be_empty


def _captured(
    indexing: Indexing, op: Operation, access: Access, loops: dict[str, Expression]
) -> Reads:
    """What the body reads from outside. This is how a gather or a reversal is written."""
    if not (outer := set(indexing.captured(op))):
        return
    known: dict[Value, Expression] = {}
    for nested in op.regions[0].blocks[0].walk():
        if nested.parent is op and (number := _index(nested, known, loops)):
            known[nested.result] = number
        for position, value in enumerate(nested.operands):
            if value not in outer:
                continue
            if position or nested.name != "tensor.extract":
                yield from indexing.whole([value], access)
                continue
            # Under a guard an index may be out of bounds, so there it counts as unknown.
            parts = [
                _known(each, known) if nested.parent is op else None for each in nested.operands
            ]
            axes = range(rank_of(value))
            yield value, access.at(parts[1 + n] or indexing.symbols.along(value, n) for n in axes)


def _index(
    op: Operation, known: dict[Value, Expression], loops: dict[str, Expression]
) -> Expression | None:
    """The value of an op in the body, if it is a sum of loops and constants."""
    if len(op.results) != 1 or op.result.type != INDEX:
        return None
    if op.name == "linalg.index":
        return loops.get(f"d{op.read('dim', as_int)}")
    if op.name in ("arith.addi", "arith.subi"):
        left, right = (_known(operand, known) for operand in op.operands)
        if left and right:
            return left.plus(right, 1 if op.name == "arith.addi" else -1)
    return None


def _known(value: Value, known: dict[Value, Expression]) -> Expression | None:
    if value.type == INDEX and value.producer and value.producer.name == "arith.constant":
        return constant(value.producer.read("value", as_int))
    return known.get(value)
