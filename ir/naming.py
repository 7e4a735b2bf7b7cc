"""Names for the values and blocks that passes have added."""

from collections.abc import Iterator
from itertools import count

from quantsat.ir.core import FUNCTIONS, Block, Module, Region, Value


def name_values(module: Module) -> None:
    """Make ids unique in each function and labels in each region, keeping all that already are.

    Nothing branches to an entry block, so it needs no label.
    """
    scopes = [[module.body]]
    while scopes:
        values: list[Value] = []
        for block in scopes.pop():
            _collect(block, values, scopes)
        _name_values(values)


def _collect(block: Block, values: list[Value], scopes: list[list[Block]]) -> None:
    """Gather the values of one scope. Each function met on the way is a scope of its own."""
    values += block.arguments
    for op in block:
        values += op.results
        for region in op.regions:
            if len(region.blocks) > 1:
                _label_blocks(region)
            if op.name in FUNCTIONS:
                scopes.append(region.blocks)
            else:
                for nested in region.blocks:
                    _collect(nested, values, scopes)


def _name_values(values: list[Value]) -> None:
    taken = {value.id for value in values}
    if len(taken) == len(values) and "" not in taken:
        return
    fresh, seen = _fresh_names("", taken), {""}
    for value in values:
        if value.id in seen:
            value.id = next(fresh)
        seen.add(value.id)


def _label_blocks(region: Region) -> None:
    fresh, seen = _fresh_names("bb", {block.label for block in region.blocks}), {""}
    for block in region.blocks:
        if block.label in seen and block is not region.blocks[0]:
            block.label = next(fresh)
        seen.add(block.label)


def _fresh_names(prefix: str, taken: set[str]) -> Iterator[str]:
    return (name for number in count() if (name := f"{prefix}{number}") not in taken)
