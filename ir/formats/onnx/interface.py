"""What a model's file declares to its callers, which a rewritten model must declare too.

The IR holds the types that inference finds, and those may say more or less than the file did.
"""

from dataclasses import dataclass
from typing import Self

from onnx import GraphProto, ModelProto, TensorProto, numpy_helper

from quantsat.ir.formats.onnx.tensors import Storage, make_inline
from quantsat.ir.tensors import Array

_FIRST_VERSION_WITH_DEFAULTS = 4  # Before it, every initializer had to be an input too.


@dataclass(frozen=True)
class Interface:
    graph: GraphProto
    """With no nodes, and as its initializers, the defaults of optional inputs."""

    @classmethod
    def of(cls, model: ModelProto, storage: Storage) -> Self:
        graph, defaults = model.graph, _defaults(model)
        for tensor in defaults:
            make_inline(tensor, storage)
        constants = {tensor.name for tensor in graph.initializer}
        constants |= {sparse.values.name for sparse in graph.sparse_initializer}
        constants -= {tensor.name for tensor in defaults}
        declared = GraphProto(
            input=[value for value in graph.input if value.name not in constants],
            initializer=defaults,
        )
        rest = GraphProto()
        rest.CopyFrom(graph)
        for field, _ in rest.ListFields():
            if field.name not in ("output", "doc_string", "metadata_props"):
                rest.ClearField(field.name)
        declared.MergeFrom(rest)
        return cls(declared)

    @property
    def defaults(self) -> dict[str, Array]:
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in self.graph.initializer}

    def require_inputs(self, graph: GraphProto) -> None:
        """Take the defaults out of a graph, so that nothing mistakes them for constants."""
        optional = {tensor.name for tensor in self.graph.initializer}
        for index in reversed(range(len(graph.initializer))):
            if graph.initializer[index].name in optional:
                del graph.initializer[index]

    def declare(self, graph: GraphProto) -> None:
        del graph.input[:], graph.output[:]
        graph.MergeFrom(self.graph)


def _defaults(model: ModelProto) -> list[TensorProto]:
    """The initializers that are inputs too, unless an exporter just listed its weights there."""
    inputs = {value.name for value in model.graph.input}
    listed = [tensor for tensor in model.graph.initializer if tensor.name in inputs]
    read_as_weights = {
        name
        for node in model.graph.node
        if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")
        for name in node.input[1:]
    }
    is_deliberate = (
        model.ir_version >= _FIRST_VERSION_WITH_DEFAULTS
        and len(listed) < len(model.graph.initializer)
        and not any(tensor.name in read_as_weights for tensor in listed)
    )
    return listed if is_deliberate else []
