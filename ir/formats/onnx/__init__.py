"""ONNX to and from the IR.

A model is one `func.func`. A node is an op `onnx.<OpType>`, or `onnx.<domain>.<OpType>`, located
at the node's name. Initializers are `onnx.Constant` ops, an omitted input is the result of
`onnx.NoValue`, and a subgraph is a region that ends in `onnx.Yield`.
"""

from quantsat.ir.formats.onnx.building import constant, known_value, operand
from quantsat.ir.formats.onnx.functions import inline_functions
from quantsat.ir.formats.onnx.inference import infer_types
from quantsat.ir.formats.onnx.model import (
    add_input,
    add_output,
    add_outputs,
    clone,
    input_names,
    main_block,
    mapped_clone,
    opset,
    output_names,
)
from quantsat.ir.formats.onnx.reading import external_data_names, external_files, model_files, read
from quantsat.ir.formats.onnx.types import data_type, element_of
from quantsat.ir.formats.onnx.writing import serialize, to_proto, write

__all__ = [
    "add_input",
    "add_output",
    "add_outputs",
    "clone",
    "constant",
    "data_type",
    "element_of",
    "external_data_names",
    "external_files",
    "infer_types",
    "inline_functions",
    "input_names",
    "known_value",
    "main_block",
    "mapped_clone",
    "model_files",
    "operand",
    "opset",
    "output_names",
    "read",
    "serialize",
    "to_proto",
    "write",
]
