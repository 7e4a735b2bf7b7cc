"""ONNX to and from the IR.

A model is one `func.func`. A node is an op `onnx.<OpType>`, or `onnx.<domain>.<OpType>`, located
at the node's name. Initializers are `onnx.Constant` ops, an omitted input is the result of
`onnx.NoValue`, and a subgraph is a region that ends in `onnx.Yield`.
"""

from quantsat.ir.formats.onnx.building import constant
from quantsat.ir.formats.onnx.copying import extract
from quantsat.ir.formats.onnx.functions import inline_functions
from quantsat.ir.formats.onnx.inference import infer_types, named_sizes
from quantsat.ir.formats.onnx.model import (
    bind_inputs,
    input_names,
    main_block,
    opset,
    output_names,
    output_values,
)
from quantsat.ir.formats.onnx.reading import (
    copy_model,
    external_files,
    model_files,
    read,
    read_interface,
    release_pages,
)
from quantsat.ir.formats.onnx.types import data_type
from quantsat.ir.formats.onnx.upgrade import can_upgrade, upgrade
from quantsat.ir.formats.onnx.writing import serialize, to_proto, write
from quantsat.ir.interfaces.onnx import operand
from quantsat.ir.tensors import known_value

__all__ = [
    "bind_inputs",
    "can_upgrade",
    "constant",
    "copy_model",
    "data_type",
    "external_files",
    "extract",
    "infer_types",
    "inline_functions",
    "input_names",
    "known_value",
    "main_block",
    "model_files",
    "named_sizes",
    "operand",
    "opset",
    "output_names",
    "output_values",
    "read",
    "read_interface",
    "release_pages",
    "serialize",
    "to_proto",
    "upgrade",
    "write",
]
