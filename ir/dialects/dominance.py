"""Dominators by Lengauer and Tarjan's algorithm, which stays near linear on any graph."""

from quantsat.ir.core import Block
from quantsat.ir.dialects.control_flow import successors


def dominator_tree(entry: Block) -> dict[Block, list[Block]]:
    """The children of each reachable block."""
    blocks, parents, predecessors = _search(entry)
    forest = _Forest(len(blocks))
    semi, dominators = forest.semi, [0] * len(blocks)
    waiting: list[list[int]] = [[] for _ in blocks]
    for node in range(len(blocks) - 1, 0, -1):
        semi[node] = min(semi[forest.lowest(each)] for each in predecessors[node])
        waiting[semi[node]].append(node)
        parent = forest.ancestors[node] = parents[node]
        while waiting[parent]:
            other = waiting[parent].pop()
            lowest = forest.lowest(other)
            dominators[other] = lowest if semi[lowest] < semi[other] else parent
    tree: dict[Block, list[Block]] = {block: [] for block in blocks}
    for node in range(1, len(blocks)):
        if dominators[node] != semi[node]:
            dominators[node] = dominators[dominators[node]]
        tree[blocks[dominators[node]]].append(blocks[node])
    return tree


def _search(entry: Block) -> tuple[list[Block], list[int], list[list[int]]]:
    """The blocks in depth-first order and, by those numbers, their parents and predecessors."""
    numbers: dict[Block, int] = {}
    parents: list[int] = []
    predecessors: list[list[int]] = []
    stack = [(entry, 0)]
    while stack:
        block, source = stack.pop()
        if block not in numbers:
            numbers[block] = len(numbers)
            parents.append(source)
            predecessors.append([])
            stack += [(target, numbers[block]) for target in reversed(successors(block))]
        predecessors[numbers[block]].append(source)
    return list(numbers), parents, predecessors


class _Forest:
    """The part of the search tree that has been processed, with compressed paths."""

    def __init__(self, size: int) -> None:
        self.semi = list(range(size))
        self.ancestors = [-1] * size
        self._best = list(range(size))

    def lowest(self, node: int) -> int:
        """The node with the least semidominator on the way up from `node`, the root aside."""
        ancestors, best, path = self.ancestors, self._best, []
        step = node
        while ancestors[step] >= 0 and ancestors[ancestors[step]] >= 0:
            path.append(step)
            step = ancestors[step]
        for step in reversed(path):
            above = ancestors[step]
            best[step] = min(best[step], best[above], key=self.semi.__getitem__)
            ancestors[step] = ancestors[above]
        return best[node]
