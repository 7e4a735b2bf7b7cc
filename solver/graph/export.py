"""The graph for people to look at: as DOT, and as data for the report."""

from quantsat.solver.graph.model import Anchor, Constraint, ConstraintGraph, Picks
from quantsat.solver.read.aliases import layer_name
from quantsat.solver.report import Graph, GraphEdge, GraphNode

_STYLES = {
    "operand": "style=filled, fillcolor=yellow",
    "result": "style=filled, fillcolor=lightblue",
    "constraint": "style=dotted",
}
_ESCAPES = str.maketrans(
    {chr(code): " " for code in range(32)} | {"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"}
)


def describe(graph: ConstraintGraph, picks: Picks | None = None) -> Graph:
    ids = {node: position for position, node in enumerate(graph.network)}
    return Graph(
        nodes=[_describe_node(node, id, picks) for node, id in ids.items()],
        edges=[GraphEdge(source=ids[tail], target=ids[head]) for tail, head in graph.network.edges],
    )


def to_dot(graph: Graph) -> str:
    nodes = (
        f'  n{node.id} [label="{node.label.translate(_ESCAPES)}", {_STYLES[node.kind]}];'
        for node in graph.nodes
    )
    edges = (f"  n{edge.source} -> n{edge.target};" for edge in graph.edges)
    return "\n".join(["digraph constraints {", "  rankdir=LR;", *nodes, *edges, "}", ""])


def _describe_node(node: Anchor | Constraint, id: int, picks: Picks | None) -> GraphNode:
    if isinstance(node, Constraint):
        return GraphNode(id=id, kind="constraint", label=node.kind)
    op = node.site.op if node.site else node.value.producer
    lines = [f"{op.name} {node.kind} {node.index}" if op else node.kind, f"%{node.value.id}"]
    if node.cluster.range:
        lines.append(f"[{node.cluster.range.low:.4g}, {node.cluster.range.high:.4g}]")
    return GraphNode(
        id=id,
        kind="operand" if node.kind == "operand" else "result",
        label="\n".join([*lines, " | ".join(node.formats)]),
        op=layer_name(op) if op else None,
        picked=None if picks is None else node.picked_format(picks),
    )
