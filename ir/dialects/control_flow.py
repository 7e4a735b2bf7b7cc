"""Branches, and the order of the blocks that they join."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from quantsat.ir.core import RETURNS, Block, Operation, Region, Value

Node = TypeVar("Node", Block, Operation)

BRANCHES = frozenset({"cf.br", "cf.cond_br", "cf.switch"})
TERMINATORS = (
    RETURNS
    | BRANCHES
    | {"flow.return", "hal.return", "iree.return", "onnx.Yield", "stablehlo.return"}
)


def edges(branch: Operation) -> Iterator[tuple[Block, list[Value]]]:
    """Each successor of a `cf` branch, with the operands that become its arguments."""
    start = first_passed(branch)
    for successor in branch.successors:
        yield successor, branch.operands[start : start + len(successor.arguments)]
        start += len(successor.arguments)


def first_passed(branch: Operation) -> int:
    """The position of the first operand that is passed on, after any condition or flag."""
    return 0 if branch.name == "cf.br" else 1


def successors(block: Block) -> Sequence[Block]:
    return block.last.successors if block.last else ()


def reverse_postorder(roots: Iterable[Block]) -> list[Block]:
    """The blocks that `roots` reach. An edge to an earlier block closes a loop."""
    return postorder(roots, successors)[::-1]


def postorder(roots: Iterable[Node], children: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """All that `roots` reach, each after its children except where that would close a cycle."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        node, remaining = stack[-1]
        for following in remaining:
            if following not in seen:
                seen.add(following)
                stack.append((following, iter(children(following))))
                break
        else:
            stack.pop()
            if node:
                order.append(node)
    return order


def definition_order(region: Region) -> list[Block]:
    """All blocks, such that a verified region defines each value before it uses it."""
    if len(region.blocks) < 2:
        return region.blocks
    reachable = reverse_postorder(region.blocks[:1])
    if len(reachable) == len(region.blocks):
        return reachable
    return list(dict.fromkeys(reachable + reverse_postorder(reversed(region.blocks))))
