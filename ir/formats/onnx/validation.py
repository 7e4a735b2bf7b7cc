"""What ONNX Runtime demands of a graph, which is less than ONNX's own checker does."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache
from typing import Any

import onnx
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, checker, defs

from quantsat.ir.errors import InputError

_UNCHECKED_ATTRIBUTES = (AttributeProto.GRAPH, AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR)


def node_error(node: NodeProto, message: str) -> InputError:
    place = node.name or (f"%{node.output[0]} = {node.op_type}" if node.output else node.op_type)
    return InputError(message, place)


def check_text(model: ModelProto) -> None:
    """Protobuf hands over text that is not UTF-8 as bytes, where all later code expects a str."""
    pending: list[Any] = [model]
    while pending:
        message = pending.pop()
        for field, value in message.ListFields():
            if field.name in ("doc_string", "metadata_props") and message is not model:
                continue  # These are dropped unread.
            if field.message_type:
                pending += value if field.is_repeated else [value]
            elif field.type == field.TYPE_STRING:
                for text in value if field.is_repeated else [value]:
                    if isinstance(text, bytes):
                        raise InputError(f"the {field.name} {text[:80]!r} is not UTF-8 text")


def standard_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


@cache
def find_schema(domain: str, op_type: str, version: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, version, domain)
    except defs.SchemaError:
        return None


class NodeChecker:
    """Checks standard nodes against their schemas. Other nodes are their runtime's business."""

    def __init__(self, opsets: dict[str, int]) -> None:
        self._opsets = opsets
        self._context = checker.C.CheckerContext()
        self._context.ir_version = onnx.IR_VERSION
        self._context.opset_imports = opsets

    def check(self, node: NodeProto) -> None:
        if not node.op_type or (not node.domain and node.op_type in ("NoValue", "Yield")):
            raise node_error(node, f"'{node.op_type}' is not an operator")
        if not node.domain and "" not in self._opsets:
            raise node_error(node, "the model does not say which opset it uses")
        schema = find_schema(node.domain, node.op_type, self._opsets.get(node.domain, 0))
        if schema is None:
            return
        if any(attribute.type in _UNCHECKED_ATTRIBUTES for attribute in node.attribute):
            # ONNX's checker would want the outer names, and the files of large tensors.
            if len(node.input) < schema.min_input or len(node.output) < schema.min_output:
                raise node_error(node, f"{node.op_type} has too few inputs or outputs")
            given = {attribute.name for attribute in node.attribute}
            for name, attribute in schema.attributes.items():
                if attribute.required and name not in given:
                    raise node_error(node, f"{node.op_type} needs the attribute '{name}'")
            return
        try:
            checker.check_node(node, self._context)
        except checker.ValidationError as error:
            raise node_error(node, f"invalid {node.op_type}: {error}") from None


def subgraphs(node: NodeProto) -> list[AttributeProto]:
    return [attribute for attribute in node.attribute if attribute.type == AttributeProto.GRAPH]


def in_order(graph: GraphProto) -> Iterator[NodeProto]:
    """The nodes, each after those that it reads from, and otherwise as they are listed."""
    missing = {name for node in graph.node for name in node.output if name}
    waiting: defaultdict[str, list[tuple[NodeProto, list[str]]]] = defaultdict(list)
    for listed in graph.node:
        ready = deque([(listed, _names_read(listed))])
        while ready:
            node, needs = ready.popleft()
            while needs and needs[-1] not in missing:
                needs.pop()
            if needs:
                waiting[needs[-1]].append((node, needs))
                continue
            yield node
            for name in node.output:
                missing.discard(name)
                ready += waiting.pop(name, ())
    for name, nodes in waiting.items():
        raise node_error(nodes[0][0], f"the graph has a cycle that '{name}' depends on")


def _names_read(node: NodeProto) -> list[str]:
    names = list(node.input)
    for attribute in subgraphs(node):
        graph = attribute.g
        own = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in _names_read(inner)]
        names += (name for name in (*read, *(v.name for v in graph.output)) if name not in own)
    return names
