"""A module as the skeleton of an ONNX model, whose large tensors stay in the module's memory."""

import itertools
import string
from collections.abc import Iterable, Iterator

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

from quantsat.ir.attributes import as_int, as_list, as_string
from quantsat.ir.core import RETURNS, Block, Module, Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.attributes import attribute_protos
from quantsat.ir.formats.onnx.tensors import tensor_proto
from quantsat.ir.formats.onnx.types import NONE, type_to_proto, without_sizes
from quantsat.ir.tensors import as_array

_MIN_IR_VERSION = 4  # Before it, every initializer had to be an input too.
_DOMAINS_THAT_RUNTIMES_INFER = ("", "ai.onnx.ml", "com.microsoft")


class Skeleton:
    """`proto` refers to the tensors in `memory`, and calls each value by its entry in `names`.

    With `all_types` it declares every type that is known, not only those that a runtime needs.
    """

    def __init__(self, module: Module, *, all_types: bool = False) -> None:
        self.proto = ModelProto()
        self.memory: dict[str, memoryview] = {}
        self.names: dict[Value, str] = {}
        self._module = module
        self._all_types = all_types
        self._opsets = model.opsets(module)
        self._node_names: set[str] = set()
        self._taken: set[str] = set()
        self._short_names = _short_names()
        try:
            self._main_graph()
            self._header()
        except (ValueError, DecodeError) as error:
            raise InputError(f"the module cannot be written as ONNX: {error}") from None

    def _header(self) -> None:
        function, proto = model.main_function(self._module), self.proto
        if library := function.attribute(model.FUNCTIONS):
            proto.MergeFromString(as_array(library, self._module.resources).tobytes())
        for fields, read in (model.MODEL_NUMBERS, as_int), (model.MODEL_TEXTS, as_string):
            for field in fields:
                if text := function.attribute(model.PREFIX + field):
                    setattr(proto, field, read(text))
        for key, value in map(
            model.as_strings, as_list(function.attribute(model.METADATA) or "[]")
        ):
            proto.metadata_props.add(key=key, value=value)
        for domain, version in self._opsets.items():
            proto.opset_import.add(domain=domain, version=version)
        needed = helper.find_min_ir_version_for(proto.opset_import, ignore_unknown=True)
        proto.ir_version = max(proto.ir_version, min(needed, onnx.IR_VERSION), _MIN_IR_VERSION)
        proto.graph.name = as_string(function.attribute(model.GRAPH_NAME) or '""') or "main"

    def _main_graph(self) -> None:
        function, block = model.main_function(self._module), model.main_block(self._module)
        inputs, outputs = model.input_names(self._module), model.output_names(self._module)
        results = model.output_values(self._module)
        if (len(inputs), len(outputs)) != (len(block.arguments), len(results)):
            raise function.error("needs one name for each input and output")
        self._taken.update(inputs, outputs)
        self.names.update(zip(block.arguments, inputs, strict=True))
        # A name has one value, so an output that is called after an input is that input.
        arguments = dict(zip(inputs, block.arguments, strict=True))
        results = [arguments.get(name, v) for name, v in zip(outputs, results, strict=True)]
        for value, name in zip(results, outputs, strict=True):
            if _is_computed_in(block, value) or value.id == name:
                self.names.setdefault(value, name)
        # Ids are claimed first, so that no short name takes one.
        for value in _values_in(block):
            if value.id and value.id not in self._taken and value not in self.names:
                self.names[value] = value.id
                self._taken.add(value.id)
        graph = self.proto.graph
        self._body(block, graph)
        for name, value in dict(zip(outputs, results, strict=True)).items():
            if self._name(value) != name:
                graph.node.add(op_type="Identity", input=[self._name(value)], output=[name])
        graph.input.extend(map(_declaration, block.arguments, inputs))
        graph.output.extend(map(_declaration, results, outputs))
        _name_dims(graph.input, function.attribute(model.INPUT_DIMS))
        _name_dims(graph.output, function.attribute(model.OUTPUT_DIMS))

    def _subgraph(self, owner: Operation, block: Block, graph: GraphProto) -> None:
        graph.input.extend(_declaration(value, self._name(value)) for value in block.arguments)
        self._body(block, graph)
        returned = set()
        for value in model.terminator(block).operands:
            name = self._name(value)
            if value in returned or not _is_computed_in(block, value):
                name = self._fresh_name()
                graph.node.add(op_type="Identity", input=[self._name(value)], output=[name])
            returned.add(value)
            # ONNX Runtime allocates an If's results by these sizes, so a stale one would be fatal.
            type = without_sizes(value.type) if owner.name == "onnx.If" else value.type
            graph.output.append(ValueInfoProto(name=name, type=type_to_proto(type)))

    def _body(self, block: Block, graph: GraphProto) -> None:
        last = model.terminator(block)
        if last.name != model.YIELD and last.name not in RETURNS:
            raise last.error("cannot end an ONNX graph")
        for op in block:
            if op is last or op.name == model.NO_VALUE:
                continue
            if not op.name.startswith(model.PREFIX):
                raise op.error("is not an ONNX operator")
            if text := op.attribute("value") if op.name == model.CONSTANT else None:
                if op.result.users:
                    tensor = tensor_proto(text, self._module, self.memory)
                    tensor.name = self._name(op.result)
                    graph.initializer.append(tensor)
                continue
            node = self._node(op, graph)
            if self._all_types or node.domain not in _DOMAINS_THAT_RUNTIMES_INFER:
                graph.value_info.extend(
                    _declaration(value, self._name(value))
                    for value in op.results
                    if last not in value.users and type_to_proto(value.type)
                )

    def _node(self, op: Operation, graph: GraphProto) -> NodeProto:
        domain, op_type = model.domain_and_type(op)
        node = graph.node.add(
            op_type=op_type,
            domain=domain or None,
            input=map(self._name, op.operands),
            output=map(self._name, op.results),
        )
        # ONNX Runtime refuses two nodes with one name.
        if op.location and op.location not in self._node_names:
            node.name = op.location
            self._node_names.add(op.location)
        node.attribute.extend(attribute_protos(op, self._module, self.memory))
        if unread := op.attribute(model.UNREAD):
            node.MergeFromString(bytes.fromhex(as_string(unread)))
        self._opsets.setdefault(node.domain, 1)
        if op.regions:
            names = model.as_strings(op.attribute(model.REGION_NAMES))
            for index, name in enumerate(names or model.usual_region_names(op.name)):
                attribute = node.attribute.add(name=name, type=AttributeProto.GRAPH)
                attribute.g.name = name
                self._subgraph(op, model.only_block(op, index), attribute.g)
        return node

    def _name(self, value: Value) -> str:
        if value.type == NONE:
            return ""
        if value not in self.names:
            self.names[value] = self._fresh_name()
        return self.names[value]

    def _fresh_name(self) -> str:
        return next(name for name in self._short_names if name not in self._taken)


def _short_names() -> Iterator[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_letters, repeat=length))


def _values_in(block: Block) -> Iterator[Value]:
    for op in block.walk():
        yield from op.results
        for region in op.regions:
            for inner in region.blocks:
                yield from inner.arguments


def _is_computed_in(block: Block, value: Value) -> bool:
    producer = value.producer
    return producer is not None and producer.block is block and producer.name != model.CONSTANT


def _declaration(value: Value, name: str) -> ValueInfoProto:
    return ValueInfoProto(name=name, type=type_to_proto(value.type))


def _name_dims(values: Iterable[ValueInfoProto], text: str | None) -> None:
    for value, names in zip(values, map(model.as_strings, as_list(text or "[]")), strict=False):
        dims = value.type.tensor_type.shape.dim
        if len(dims) == len(names):
            for dim, name in zip(dims, names, strict=True):
                if name:
                    dim.dim_param = name
