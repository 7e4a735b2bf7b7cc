"""Inlining calls. Exporters pass weights as arguments, which hides them from layers."""

import re

import networkx as nx

from quantsat.ir.cloning import Cloner
from quantsat.ir.core import CALLS, Module, Operation
from quantsat.ir.dialects.functions import Symbols, body, function_name, is_public
from quantsat.ir.errors import LimitError

MAX_INLINED_OPS = 1_000_000


def inline_calls(module: Module) -> None:
    """Callees go first, so each is copied whole."""
    symbols, functions = Symbols(), module.functions()
    callees = {
        function: {op: symbols.callee(op) for op in function.walk() if op.name in CALLS}
        for function in functions
    }
    calls: nx.DiGraph[Operation] = nx.DiGraph()
    calls.add_nodes_from(functions)
    calls.add_edges_from((each, callee) for each in functions for callee in callees[each].values())
    sizes: dict[Operation, int] = {}
    order = list(nx.dfs_postorder_nodes(calls))
    for function in order:
        called = callees[function].values()
        if not sizes.keys() >= set(called):
            raise function.error("calls itself, which IREE cannot compile")
        sizes[function] = sum(1 for _ in function.walk()) + sum(sizes[each] for each in called)
    if sum(sizes.values()) > MAX_INLINED_OPS:
        raise LimitError(f"with its calls inlined, the program has over {MAX_INLINED_OPS:,} ops")
    inlined = {
        callee
        for function in order
        for call, callee in callees[function].items()
        if _inline(call, callee)
    }
    # An attribute, such as a composite's decomposition, may name a function too.
    texts = (text for op in module.walk() for text in (op.attributes | op.properties).values())
    named = {name for text in texts if "@" in text for name in re.findall(r'@"?([\w.$<>-]+)', text)}
    for function in inlined:
        if not is_public(function) and function_name(function) not in named:
            function.erase()


def _inline(call: Operation, callee: Operation) -> bool:
    if len(blocks := body(callee)) != 1 or (end := blocks[0].last) is None:
        return False
    cloner = Cloner(dict(zip(blocks[0].arguments, call.operands, strict=True)))
    for op in blocks[0]:
        if op is not end:
            call.insert_before(cloner.op(op))
    for result, returned in zip(call.results, end.operands, strict=True):
        result.replace_uses(cloner.values[returned])
    call.erase()
    return True
