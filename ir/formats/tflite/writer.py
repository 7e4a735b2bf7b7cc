"""From the IR to a `.tflite` file."""

import struct
from pathlib import Path

import numpy as np
from flatbuffers.builder import BuilderSizeError

from quantsat.ir.attributes import as_dict, as_int, as_list, as_string
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.drafts import drafted
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats.tflite.archive import append_files
from quantsat.ir.formats.tflite.layout import Chunks, lay_out
from quantsat.ir.formats.tflite.schema import Table, fb, filled, new_table, number_of, stored_array
from quantsat.ir.formats.tflite.tensors import give_type, packed
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import FloatType, QuantizedType, TensorType, element_type

_SCHEMA_VERSION = 3
_SOURCES = (tfl.CONSTANT, tfl.BYTES, tfl.EMPTY)
_SAMPLED_BYTES = 64


def serialize(module: Module, *, is_compact: bool = True) -> bytes:
    """The model without the files that it carries. To be compact, it copies each weight twice."""
    return b"".join(_chunks(module, is_compact))


def write(module: Module, path: Path) -> None:
    """Write the model whole or not at all."""
    chunks = _chunks(module, is_compact=True)
    with drafted(path) as draft, draft.open("wb") as file:
        file.writelines(chunks)
        if files := _arrays(module.functions()[0], tfl.FILES, module):
            append_files(file, files)


def _chunks(module: Module, is_compact: bool) -> Chunks:
    try:
        return _Writer(module).chunks(is_compact)
    except BuilderSizeError:
        raise LimitError("the tables of a .tflite model may have 2 GB at most") from None
    except (struct.error, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"an attribute does not fit LiteRT's schema: {error}") from None


class _Writer:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._codes: dict[tuple[int, str | None, int], int] = {}
        self._buffers: list[Array] = []
        self._alike: dict[tuple[int, bytes], list[int]] = {}

    def chunks(self, is_compact: bool) -> Chunks:
        functions = list(self.module.body)
        if not functions or any(op.name != "func.func" for op in functions):
            raise InputError("only a module of functions in the dialect tfl can be a .tflite model")
        model = self.table(fb.ModelT(version=_SCHEMA_VERSION), functions[0], tfl.MODEL)
        model.subgraphs = [_Subgraph(self).table(function) for function in functions]
        model.signatureDefs = [
            _signature(function, signature, subgraph, index)
            for index, (function, subgraph) in enumerate(
                zip(functions, model.subgraphs, strict=True)
            )
            for signature in tfl.signatures(function)
        ]
        model.metadata = [
            fb.MetadataT(name=name, buffer=self.buffer(data.reshape(-1).view(np.uint8)))
            for name, data in _arrays(functions[0], tfl.METADATA, self.module).items()
        ]
        # Readers from before there were 127 operators look at a field of one byte.
        most = fb.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
        model.operatorCodes = [
            fb.OperatorCodeT(min(number, most), custom, version, number)
            for number, custom, version in self._codes
        ]
        return lay_out(model, self._buffers, is_compact=is_compact)

    def table(self, table: Table, op: Operation, attribute: str) -> Table:
        return op.read(attribute, lambda text: filled(table, as_dict(text), self.module), table)

    def code(self, op: Operation) -> int:
        dialect, _, name = op.name.partition(".")
        if dialect != "tfl" or op.regions or not hasattr(fb.BuiltinOperator, name.upper()):
            raise op.error("is no operator of LiteRT")
        custom = op.read(tfl.CUSTOM_CODE, as_string, "") or None
        key = number_of("BuiltinOperator", name.upper()), custom, op.read(tfl.VERSION, as_int, 1)
        return self._codes.setdefault(key, len(self._codes))

    def buffer(self, data: Array) -> int:
        """The index of these bytes. Equal ones are stored once, and buffer 0 is the empty one."""
        if not len(data):
            return 0
        sample = data[:: len(data) // _SAMPLED_BYTES | 1].tobytes()
        alike = self._alike.setdefault((len(data), sample), [])
        for index in alike:
            if np.array_equal(self._buffers[index - 1], data):
                return index
        self._buffers.append(data)
        alike.append(len(self._buffers))
        return len(self._buffers)


class _Subgraph:
    def __init__(self, writer: _Writer) -> None:
        self._writer, self._module = writer, writer.module
        self._tensors: list[Table] = []
        self._indices: dict[Value, int] = {}

    def table(self, function: Operation) -> Table:
        block, end = tfl.block_of(function), tfl.terminator(function)
        subgraph = self._writer.table(fb.SubGraphT(), function, tfl.SUBGRAPH)
        locations = [value.location for value in block.arguments]
        subgraph.inputs = self._define(function, block.arguments, locations)
        subgraph.operators = []
        for op in block:
            if op.name == tfl.NO_VALUE:
                self._indices |= dict.fromkeys(op.results, -1)
            elif op.name in _SOURCES:
                self._add_source(op)
            elif op is not end:
                subgraph.operators.append(self._operator(op))
        subgraph.outputs, subgraph.tensors = self._operands(end), self._tensors
        for index, name in zip(subgraph.outputs, tfl.output_names(function), strict=False):
            self._tensors[index].name = name
        return subgraph

    def _operator(self, op: Operation) -> Table:
        operator = self._writer.table(fb.OperatorT(), op, tfl.OPERATOR)
        operator.opcodeIndex, operator.inputs = self._writer.code(op), self._operands(op)
        if count := op.read(tfl.INTERMEDIATES, as_int, 0):
            operator.inputs, operator.intermediates = np.split(operator.inputs, [-count])
        operator.outputs = self._define(op, list(op.results), [op.location])
        fields = {k: v for k, v in (op.attributes | op.properties).items() if "." not in k}
        options = op.read(
            tfl.OPTIONS,
            lambda text: filled(new_table(as_string(text)), fields, self._module),
            False,
        )
        if options:
            kind = type(options).__name__[:-1]
            union = "BuiltinOptions" if hasattr(fb.BuiltinOptions, kind) else "BuiltinOptions2"
            setattr(operator, f"b{union[1:]}Type", number_of(union, kind))
            setattr(operator, f"b{union[1:]}", options)
        elif fields:
            raise op.error(f"has attributes, but no '{tfl.OPTIONS}' to name their table")
        return operator

    def _add_source(self, op: Operation) -> None:
        (index,) = self._define(op, [op.result], [op.location])
        if op.name == tfl.EMPTY:
            return
        array = op.read("value", lambda text: stored_array(text, self._module))
        element = element_type(type := op.result.type)
        assert isinstance(type, TensorType)
        if op.name == tfl.CONSTANT and (array.shape, array.dtype) != (
            type.shape,
            numpy_dtype(element),
        ):
            raise op.error("has a value of another type than its result")
        data = packed(array, element) if op.name == tfl.CONSTANT else array.view(np.uint8).ravel()
        self._tensors[index].buffer = self._writer.buffer(data)

    def _define(self, op: Operation, values: list[Value], names: list[str | None]) -> Array:
        fields = op.read(tfl.TENSORS, as_list, list[str]())
        for position, value in enumerate(values):
            tensor = fb.TensorT(name=names[position] if position < len(names) else None)
            try:
                if position < len(fields):
                    filled(tensor, as_dict(fields[position]), self._module)
                give_type(tensor, value.type)
            except InputError as error:
                raise op.error(f"cannot be written: {error.message}") from None
            if isinstance(element := element_type(value.type), QuantizedType) and element.blocks:
                self._add_blocks(op, tensor, element)
            self._indices[value] = len(self._tensors)
            self._tensors.append(tensor)
        return np.array([self._indices[value] for value in values], np.int32)

    def _add_blocks(self, op: Operation, tensor: Table, element: QuantizedType) -> None:
        sizes = dict(element.blocks)
        if len(element.scale_shape) != 2 or sizes.get(0) != 1 or any(element.zero_points):
            raise op.error("cannot be written: blocks cut a matrix's rows, and have no zero point")
        scales, data = fb.TensorT(), np.array(element.scales, np.float16).view(np.uint8)
        give_type(scales, TensorType(element.scale_shape, FloatType("f16")))
        scales.buffer = self._writer.buffer(data)
        parameters = tensor.quantization
        parameters.detailsType = fb.QuantizationDetails.BlockwiseQuantization
        parameters.details = fb.BlockwiseQuantizationT(len(self._tensors), -1, sizes.get(1, 0))
        self._tensors.append(scales)

    def _operands(self, op: Operation) -> Array:
        if not all(value in self._indices for value in op.operands):
            raise op.error("uses a value that its function has not defined")
        return np.array([self._indices[value] for value in op.operands], np.int32)


def _signature(function: Operation, signature: tfl.Signature, subgraph: Table, index: int) -> Table:
    def maps(positions: dict[str, int], tensors: Array) -> list[Table]:
        if not all(0 <= position < len(tensors) for position in positions.values()):
            raise function.error(f"lacks a tensor that the signature '{signature.key}' names")
        return [fb.TensorMapT(name, int(tensors[at])) for name, at in positions.items()]

    sides = maps(signature.inputs, subgraph.inputs), maps(signature.outputs, subgraph.outputs)
    return fb.SignatureDefT(*sides, signature.key, index)


def _arrays(function: Operation, attribute: str, module: Module) -> dict[str, Array]:
    def read(text: str) -> dict[str, Array]:
        return {name: stored_array(each, module) for name, each in as_dict(text).items()}

    return function.read(attribute, read, dict[str, Array]())
