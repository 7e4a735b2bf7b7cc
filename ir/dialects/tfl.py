"""The `tfl` dialect: what holds a `.tflite` model in the IR, beside LiteRT's own operators."""

from typing import NamedTuple, Self

from quantsat.ir.attributes import (
    as_dict,
    as_int,
    as_list,
    as_string,
    dict_attribute,
    int_attribute,
    list_attribute,
    string_attribute,
)
from quantsat.ir.core import Block, Operation, Value
from quantsat.ir.dialects.functions import body
from quantsat.ir.types import NoneType

CONSTANT = "tfl.pseudo_const"
BYTES = "tfl.pseudo_bytes"
"""A constant that is no dense array of numbers: strings, or sparse weights."""
EMPTY = "tfl.pseudo_empty"
"""A tensor that nothing in the file fills: a variable, or one with external data."""
NO_VALUE = "tfl.no_value"
"""An optional operand that is left out."""

# Attributes of an op.
OPTIONS, VERSION, CUSTOM_CODE = "tfl.options", "tfl.version", "tfl.custom_code"
OPERATOR, TENSORS = "tfl.operator", "tfl.tensors"
"""The fields of an operator, and of each of its results, that the IR has no other place for."""
INTERMEDIATES = "tfl.intermediates"
"""How many of the last operands are the operator's intermediate tensors."""
# Attributes of a function, which also has `TENSORS` for its arguments.
SUBGRAPH, OUTPUT_NAMES, SIGNATURES = "tfl.subgraph", "tfl.output_names", "tfl.signatures"
# Attributes of the first function.
MODEL, METADATA, FILES = "tfl.model", "tfl.metadata", "tfl.files"


class Signature(NamedTuple):
    """A way to call a function, with the position that each name of an input or output has."""

    key: str
    inputs: dict[str, int]
    outputs: dict[str, int]

    @classmethod
    def parse(cls, text: str) -> Self:
        entries = as_dict(text)
        inputs, outputs = (
            {name: as_int(each) for name, each in as_dict(entries.get(side, "{}")).items()}
            for side in ("inputs", "outputs")
        )
        return cls(as_string(entries.get("key", '""')), inputs, outputs)

    def __str__(self) -> str:
        inputs, outputs = (
            dict_attribute({name: int_attribute(position) for name, position in side.items()})
            for side in (self.inputs, self.outputs)
        )
        key = string_attribute(self.key)
        return dict_attribute({"key": key, "inputs": inputs, "outputs": outputs})


def signatures(function: Operation) -> list[Signature]:
    none: list[Signature] = []
    return function.read(SIGNATURES, lambda text: [*map(Signature.parse, as_list(text))], none)


def set_signatures(function: Operation, all: list[Signature]) -> None:
    function.attributes[SIGNATURES] = list_attribute(map(str, all))


def output_names(function: Operation) -> list[str]:
    return function.read(OUTPUT_NAMES, lambda text: [*map(as_string, as_list(text))], list[str]())


def block_of(function: Operation) -> Block:
    blocks = body(function)
    if len(blocks) != 1 or not (blocks[0].last and blocks[0].last.name == "func.return"):
        raise function.error("must be one block that ends in 'func.return' to be a subgraph")
    return blocks[0]


def terminator(function: Operation) -> Operation:
    end = block_of(function).last
    assert end is not None
    return end


def operand(op: Operation, index: int) -> Value | None:
    """An optional operand, or None if it is left out."""
    present = index < len(op.operands) and not isinstance(op.operands[index].type, NoneType)
    return op.operands[index] if present else None


def activation(op: Operation) -> str:
    """What is fused into the op, such as `RELU`."""
    return op.read("fused_activation_function", as_string, "NONE")
