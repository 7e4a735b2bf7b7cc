"""A parsed ONNX model as a module, with the types that the model declares."""

from collections import ChainMap
from collections.abc import Iterable

import numpy as np
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
)

from quantsat.ir.attributes import int_attribute, list_attribute, string_attribute
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.attributes import attribute_text
from quantsat.ir.formats.onnx.building import constant
from quantsat.ir.formats.onnx.tensors import Storage, make_inline, to_array
from quantsat.ir.formats.onnx.types import NONE, UNKNOWN, type_from_proto, without_sizes
from quantsat.ir.formats.onnx.validation import (
    NodeChecker,
    in_order,
    node_error,
    standard_domain,
    subgraphs,
)
from quantsat.ir.tensors import resource_attribute
from quantsat.ir.types import Type

Scope = ChainMap[str, Value]

_CONSTANT_DTYPES = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


def import_model(proto: ModelProto, storage: Storage) -> Module:
    """The module takes over `proto`, which is changed on the way."""
    opsets = {standard_domain(entry.domain): entry.version for entry in proto.opset_import}
    importer = _Importer(opsets, storage)
    block = importer.block(proto.graph, ChainMap(), "func.return")
    inputs = _true_inputs(proto.graph)
    attributes = {
        model.OPSETS: model.opsets_attribute(opsets),
        model.GRAPH_NAME: string_attribute(proto.graph.name),
        model.INPUT_NAMES: model.strings(value.name for value in inputs),
        model.INPUT_DIMS: _dim_names(inputs),
        model.OUTPUT_NAMES: model.strings(value.name for value in proto.graph.output),
        model.OUTPUT_DIMS: _dim_names(proto.graph.output),
    }
    for field in model.MODEL_NUMBERS:
        if number := getattr(proto, field):
            attributes[model.PREFIX + field] = int_attribute(number)
    for field in model.MODEL_TEXTS:
        if text := getattr(proto, field):
            attributes[model.PREFIX + field] = string_attribute(text)
    if proto.metadata_props:
        pairs = [model.strings([entry.key, entry.value]) for entry in proto.metadata_props]
        attributes[model.METADATA] = list_attribute(pairs)
    module = importer.module
    if proto.functions:
        library = ModelProto(functions=proto.functions)
        make_inline(library, storage)
        data = np.frombuffer(library.SerializeToString(deterministic=True), np.uint8)
        attributes[model.FUNCTIONS] = resource_attribute(module, data, "functions")
    return model.new_module(block, attributes, module.resources)


def _true_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    stored = {tensor.name for tensor in graph.initializer}
    stored.update(sparse.values.name for sparse in graph.sparse_initializer)
    return [value for value in graph.input if value.name not in stored]


def _dim_names(values: Iterable[ValueInfoProto]) -> str:
    shapes = (value.type.tensor_type.shape for value in values)
    return list_attribute([model.strings(dim.dim_param for dim in shape.dim) for shape in shapes])


class _Importer:
    def __init__(self, opsets: dict[str, int], storage: Storage) -> None:
        self.module = Module()
        self._checker = NodeChecker(opsets)
        self._storage = storage
        self._ids: dict[str, int] = {}  # each id in use, with the last suffix tried on it

    def block(self, graph: GraphProto, outer: Scope, terminator: str) -> Block:
        scope = outer.new_child()
        # Sizes in value_info go stale when someone frees a model's batch size, so infer them anew.
        types = {v.name: without_sizes(type_from_proto(v.type)) for v in graph.value_info}
        types |= {v.name: type_from_proto(v.type) for v in graph.output}
        block = Block(
            self._define(scope, value.name, Value(type_from_proto(value.type)))
            for value in _true_inputs(graph)
        )
        for tensor in graph.initializer:
            if tensor.data_type == TensorProto.STRING:
                graph.node.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
            else:
                op = constant(self.module, to_array(tensor, self._storage), tensor.name)
                self._define(scope, tensor.name, block.append(op).result)
        for sparse in graph.sparse_initializer:
            outputs = [sparse.values.name]
            graph.node.append(helper.make_node("Constant", [], outputs, sparse_value=sparse))
        for node in in_order(graph):
            node.domain = standard_domain(node.domain)
            self._checker.check(node)
            op = block.append(self._constant(node) or self._op(node, block, scope, types))
            for name, result in zip(node.output, op.results, strict=True):
                self._define(scope, name, result)
        for value in graph.output:
            if not value.name or value.name not in scope:
                raise InputError(f"nothing computes the output '{value.name}'", graph.name or None)
        block.append(Operation(terminator, [scope[value.name] for value in graph.output]))
        return block

    def _define(self, scope: Scope, name: str, value: Value) -> Value:
        if not name:
            return value
        if name in scope.maps[0]:
            raise InputError("this tensor is defined twice", name)
        value.id = name
        while value.id in self._ids:
            self._ids[name] += 1
            value.id = f"{name}_{self._ids[name]}"
        self._ids[value.id] = 0
        scope[name] = value
        return value

    def _constant(self, node: NodeProto) -> Operation | None:
        if node.op_type != "Constant" or node.domain:
            return None
        if len(node.attribute) != 1 or len(node.output) != 1:
            raise node_error(node, "a Constant needs one attribute and one output")
        (value,) = node.attribute
        if value.name in _CONSTANT_DTYPES:
            array = np.array(helper.get_attribute_value(value), _CONSTANT_DTYPES[value.name])
        elif value.type == AttributeProto.TENSOR and value.t.data_type != TensorProto.STRING:
            value.t.name = node.output[0]
            array = to_array(value.t, self._storage)
        else:
            return None
        op = constant(self.module, array, node.output[0])
        op.location = node.name or None
        return op

    def _op(self, node: NodeProto, block: Block, scope: Scope, types: dict[str, Type]) -> Operation:
        operands = []
        for name in node.input:
            if not name:
                operands.append(block.append(Operation(model.NO_VALUE, (), [Value(NONE)])).result)
            elif name in scope:
                operands.append(scope[name])
            else:
                raise node_error(node, f"nothing computes the input '{name}'")
        attributes = self._attributes(node)
        name = model.PREFIX + (f"{node.domain}.{node.op_type}" if node.domain else node.op_type)
        graphs = sorted(subgraphs(node), key=lambda graph: graph.name != "then_branch")
        graph_names = [graph.name for graph in graphs]
        if graphs and graph_names != model.usual_region_names(name):
            attributes[model.REGION_NAMES] = model.strings(graph_names)
        return Operation(
            name,
            operands,
            [Value(types.get(output, UNKNOWN) if output else NONE) for output in node.output],
            attributes,
            regions=[Region([self.block(graph.g, scope, model.YIELD)]) for graph in graphs],
            location=node.name or None,
        )

    def _attributes(self, node: NodeProto) -> dict[str, str]:
        attributes = {}
        unread = NodeProto(overload=node.overload or None)
        if "." in node.op_type:
            unread.domain, unread.op_type = node.domain, node.op_type
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPHS:
                raise node_error(
                    node, f"'{attribute.name}' is a list of graphs, which nothing runs"
                )
            if attribute.type == AttributeProto.GRAPH:
                continue
            if text := attribute_text(attribute, self.module, self._storage):
                attributes[attribute.name] = text
            else:
                make_inline(attribute, self._storage)
                unread.attribute.append(attribute)
        if serialized := unread.SerializeToString(deterministic=True):
            attributes[model.UNREAD] = f'"{serialized.hex()}"'
        return attributes
