"""Working out the types of a module's values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from onnx import GraphProto, ValueInfoProto, checker, defs, shape_inference

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.exporter import Skeleton
from quantsat.ir.formats.onnx.types import UNKNOWN, type_from_proto
from quantsat.ir.formats.onnx.validation import find_schema, subgraphs
from quantsat.ir.types import TensorType


def infer_types(module: Module) -> None:
    """Fill in what shape inference can tell of each value, without touching the weights."""
    skeleton = Skeleton(module, all_types=True)
    try:
        inferred = shape_inference.infer_shapes(skeleton.proto)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError) as error:
        raise InputError(f"the model's types do not agree: {error}") from None
    values = {name: value for value, name in skeleton.names.items()}
    for declaration in _declarations(inferred.graph):
        if declaration.name in values and (type := type_from_proto(declaration.type)) != UNKNOWN:
            values[declaration.name].type = type
    opsets = model.opsets(module)
    for op in model.main_block(module).walk():
        if any(value.type == UNKNOWN for value in (*op.operands, *op.results)):
            _share_element_types(op, opsets)
    model.update_signature(module)


def named_sizes(module: Module) -> dict[Value, list[int | str | None]]:
    """Each value's sizes, as far as they are known. Open ones with one name are equal.

    Exporters name inputs' sizes carelessly, so no two inputs are taken to share one.
    """
    skeleton = Skeleton(module)
    for index, input in enumerate(skeleton.proto.graph.input):
        for axis, dim in enumerate(input.type.tensor_type.shape.dim):
            if not dim.HasField("dim_value"):
                dim.dim_param = f"input {index} axis {axis}"
    try:
        inferred = shape_inference.infer_shapes(skeleton.proto, data_prop=True)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError):
        return {}
    values = {name: value for value, name in skeleton.names.items()}
    return {
        values[each.name]: [
            dim.dim_value or (None if dim.dim_param[:5] in ("", "unk__") else dim.dim_param)
            for dim in each.type.tensor_type.shape.dim
        ]
        for each in _declarations(inferred.graph)
        if each.name in values and each.type.tensor_type.HasField("shape")
    }


def _declarations(graph: GraphProto) -> Iterator[ValueInfoProto]:
    yield from (*graph.input, *graph.value_info, *graph.output)
    for node in graph.node:
        for attribute in subgraphs(node):
            yield from _declarations(attribute.g)


def _share_element_types(op: Operation, opsets: dict[str, int]) -> None:
    """ONNX's inference stops at a custom op, but a float weight still makes a MatMul float."""
    domain, op_type = model.domain_and_type(op)
    schema = find_schema(domain, op_type, opsets.get(domain, 0))
    if schema is None:
        return
    groups: defaultdict[str, list[Value]] = defaultdict(list)
    sides: list[tuple[Sequence[Value], Sequence[defs.OpSchema.FormalParameter]]] = [
        (op.operands, schema.inputs),
        (op.results, schema.outputs),
    ]
    for values, parameters in sides:
        for index, value in enumerate(values if parameters else ()):
            parameter = parameters[min(index, len(parameters) - 1)]
            if parameter.is_homogeneous:
                groups[parameter.type_str].append(value)
    for group in groups.values():
        known = next((v.type for v in group if isinstance(v.type, TensorType)), None)
        for value in group:
            if known and value.type == UNKNOWN:
                value.type = TensorType(None, known.element)
