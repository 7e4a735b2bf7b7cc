"""What a module says of the ONNX model as a whole: its inputs, outputs and opsets.

All of that is kept in attributes of the one function, so it survives any change to the values.
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from quantsat.ir.attributes import (
    as_int,
    as_list,
    as_string,
    int_attribute,
    list_attribute,
    string_attribute,
    type_attribute,
)
from quantsat.ir.core import Block, Module, Operation, Region, Resource, Value
from quantsat.ir.errors import InputError
from quantsat.ir.types import FunctionType

T = TypeVar("T")

PREFIX = "onnx."
CONSTANT = "onnx.Constant"
NO_VALUE = "onnx.NoValue"
YIELD = "onnx.Yield"

# Attributes of the function.
INPUT_NAMES, OUTPUT_NAMES = "onnx.input_names", "onnx.output_names"
INPUT_DIMS, OUTPUT_DIMS = "onnx.input_dims", "onnx.output_dims"
OPSETS = "onnx.opsets"
METADATA = "onnx.metadata"
FUNCTIONS = "onnx.functions"
GRAPH_NAME = "onnx.graph_name"
MODEL_NUMBERS = ("ir_version", "model_version")
MODEL_TEXTS = ("producer_name", "producer_version", "domain", "doc_string")

# Attributes of an op.
REGION_NAMES = "onnx.region_names"
UNREAD = "onnx.unread"  # a NodeProto, in hex, with the parts that have no MLIR spelling


def new_module(graph: Block, attributes: dict[str, str], resources: dict[str, Resource]) -> Module:
    function = Operation(
        "func.func", attributes={"sym_name": '"main"'} | attributes, regions=[Region([graph])]
    )
    module = Module(Block(ops=[function]), resources)
    update_signature(module)
    return module


def main_function(module: Module) -> Operation:
    function = module.body.first
    if function and function.name == "builtin.module" and not function.next:
        # MLIR's tools print this wrapper around every program.
        function = only_block(function, 0).first
    if function is None or function.next or function.attribute(OPSETS) is None:
        raise InputError(
            f"this program is not an ONNX model, which is one func.func with '{OPSETS}'"
        )
    return function


def main_block(module: Module) -> Block:
    """The model's graph. Its arguments are the inputs, and its last op returns the outputs."""
    return only_block(main_function(module), 0)


def only_block(op: Operation, region: int) -> Block:
    blocks = op.regions[region].blocks if region < len(op.regions) else []
    if len(blocks) != 1 or blocks[0].last is None:
        raise op.error("needs regions of one block each to be written as ONNX")
    return blocks[0]


def terminator(block: Block) -> Operation:
    assert block.last is not None
    return block.last


def domain_and_type(op: Operation) -> tuple[str, str]:
    domain, _, op_type = op.name.removeprefix(PREFIX).rpartition(".")
    return domain, op_type


def usual_region_names(op_name: str) -> list[str]:
    return ["then_branch", "else_branch"] if op_name == "onnx.If" else ["body"]


def strings(texts: Iterable[str]) -> str:
    return list_attribute([string_attribute(text) for text in texts])


def as_strings(text: str | None) -> list[str]:
    return [as_string(item) for item in as_list(text or "[]")]


def input_names(module: Module) -> list[str]:
    return as_strings(main_function(module).attribute(INPUT_NAMES))


def output_names(module: Module) -> list[str]:
    return as_strings(main_function(module).attribute(OUTPUT_NAMES))


def opsets(module: Module) -> dict[str, int]:
    """The version of each imported domain. The standard domain's name is empty."""
    pairs = map(as_list, as_list(main_function(module).attribute(OPSETS) or "[]"))
    return {as_string(domain): as_int(version) for domain, version in pairs}


def opsets_attribute(versions: dict[str, int]) -> str:
    return list_attribute(
        [list_attribute([string_attribute(d), int_attribute(v)]) for d, v in versions.items()]
    )


def opset(module: Module) -> int:
    """The version of the standard operators, or 0 if the model uses none."""
    return opsets(module).get("", 0)


def output_values(module: Module) -> list[Value]:
    return terminator(main_block(module)).operands


def bind_inputs(module: Module, feed: Mapping[str, T]) -> dict[Value, T]:
    """A feed by input value, from one by input name."""
    inputs = zip(main_block(module).arguments, input_names(module), strict=True)
    return {value: feed[name] for value, name in inputs}


def update_signature(module: Module) -> None:
    block = main_block(module)
    signature = FunctionType(
        tuple(value.type for value in block.arguments),
        tuple(value.type for value in terminator(block).operands),
    )
    main_function(module).set_attribute("function_type", type_attribute(signature))
