"""From a `.tflite` file to the IR. Weights stay in the file, which is mapped."""

import mmap
import struct
from pathlib import Path

import numpy as np

from quantsat.ir.attributes import (
    dict_attribute,
    int_attribute,
    list_attribute,
    string_attribute,
    type_attribute,
)
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats.tflite.archive import packed_files
from quantsat.ir.formats.tflite.schema import IDENTIFIER, Table, fb, fields_of, names, text_of
from quantsat.ir.formats.tflite.tensors import in_blocks, listed, storage_of, take_type, unpacked
from quantsat.ir.naming import name_values
from quantsat.ir.syntax import excerpt
from quantsat.ir.tensors import Array, dense_attribute, resource_attribute, tensor_attribute
from quantsat.ir.types import FunctionType, NoneType, OpaqueType, TensorType

# What the schema's package raises when an offset leads outside the file, or to something else.
_DAMAGE = (struct.error, TypeError, ValueError, IndexError, AttributeError, OverflowError)
# Tables may share their parts, so a short file could stand for any amount of work.
_MOST_EXPANSION, _TABLE_BYTES, _ALLOWANCE_BYTES = 8, 32, 1 << 20
_MOST_INLINE_ELEMENTS = 32


def read(path: Path, name: str | None = None) -> Module:
    """Errors call the file by `name`, if it is a copy of the user's."""
    name = name or str(path)
    if path.is_dir():
        raise InputError("is a folder, not a file", name)
    with path.open("rb") as file:
        if file.read(8)[4:] != IDENTIFIER:
            raise InputError("is not a .tflite model", name)
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            return _Reader(content).module(packed_files(file))
        except LimitError as error:
            raise LimitError(error.message, name) from None
        except InputError as error:
            raise InputError(f"is damaged, or too new: {error.message}", name) from None
        except _DAMAGE:
            raise InputError("is truncated or damaged", name) from None


class _Reader:
    """Each part takes from a table what the IR has a place for, and keeps the rest as text."""

    def __init__(self, content: mmap.mmap) -> None:
        self._bytes = np.frombuffer(content, np.uint8)
        self._model = fb.Model.GetRootAs(content)
        self._budget = _MOST_EXPANSION * len(content) + _ALLOWANCE_BYTES
        self._constants: dict[tuple[int, TensorType], str | None] = {}
        self.result = Module()

    def module(self, files: dict[str, Array]) -> Module:
        model, module = self._model, self.result
        self.codes = self.tables(model, "OperatorCodes")
        functions = [
            module.body.append(_Subgraph(self, model.Subgraphs(index), index).function())
            for index in range(model.SubgraphsLength())
        ]
        if not functions:
            raise InputError("it has no subgraph")
        functions[0].attributes |= self._about(files)
        name_values(module)
        return module

    def _about(self, files: dict[str, Array]) -> dict[str, str]:
        rest = fb.ModelT()
        rest.version, rest.description = self._model.Version(), self._model.Description()
        rest.externalBufferGroups = self.tables(self._model, "ExternalBufferGroups") or None
        rest.externalBuffers = self.tables(self._model, "ExternalBuffers") or None
        metadata = {
            text_of(each.name): self.data(each.buffer)
            for each in self.tables(self._model, "Metadata")
        }
        about = {tfl.MODEL: dict_attribute(fields_of(rest, self.result))}
        for attribute, arrays in (tfl.METADATA, metadata), (tfl.FILES, files):
            entries = {k: tensor_attribute(self.result, v, k) for k, v in arrays.items()}
            about |= {attribute: dict_attribute(entries)} if entries else {}
        return about

    def signatures(self, subgraph: int) -> list[Table]:
        found = self.tables(self._model, "SignatureDefs")
        if any(each.subgraphIndex >= self._model.SubgraphsLength() for each in found):
            raise InputError("a signature names a subgraph that is not there")
        return [each for each in found if each.subgraphIndex == subgraph]

    def tables(self, owner: Table, field: str) -> list[Table]:
        found = []
        for index in range(getattr(owner, f"{field}Length")()):
            view = getattr(owner, field)(index)
            found.append(getattr(fb, f"{type(view).__name__}T").InitFromObj(view))
            self._charge(found[-1])
        return found

    def data(self, index: int) -> Array:
        """The bytes of a buffer. Past 2 GB, they lie behind the tables."""
        if index >= self._model.BuffersLength():
            if index:
                raise InputError(f"there is no buffer {index}")
            return self._bytes[:0]
        buffer = self._model.Buffers(index)
        if buffer.Offset() > 1:
            return self.span(buffer.Offset(), buffer.Size())
        return self._bytes[:0] if buffer.DataIsNone() else np.asarray(buffer.DataAsNumpy())

    def span(self, offset: int, size: int) -> Array:
        if offset + size > len(self._bytes):
            raise InputError("data lie past its end")
        return self._bytes[offset : offset + size]

    def constant(self, buffer: int, type: TensorType) -> str | None:
        """The attribute for a dense tensor. Tensors that share a buffer share it too."""
        stored = TensorType(type.shape, storage_of(type.element))
        if (key := (buffer, stored)) not in self._constants:
            array, text = unpacked(self.data(buffer), stored), None
            if array is not None and array.size <= _MOST_INLINE_ELEMENTS:
                text = dense_attribute(array, stored)
            elif array is not None:
                self._charge(array if array.flags.writeable else None)
                text = resource_attribute(self.result, array, f"buffer{buffer}", stored)
            self._constants[key] = text
        return self._constants[key]

    def _charge(self, part: object) -> None:
        if isinstance(part, np.ndarray | bytes):
            self._budget -= np.size(part) if isinstance(part, np.ndarray) else len(part)
        elif isinstance(part, list) or hasattr(part, "Pack"):
            self._budget -= _TABLE_BYTES
            for each in part if isinstance(part, list) else vars(part).values():
                self._charge(each)
        if self._budget < 0:
            raise LimitError(f"its tables stand for over {_MOST_EXPANSION} times its size")


class _Subgraph:
    def __init__(self, reader: _Reader, view: Table, index: int) -> None:
        self._reader, self._module, self._view, self._index = reader, reader.result, view, index
        self._tensors = reader.tables(view, "Tensors")
        self._names = [text_of(tensor.name) for tensor in self._tensors]
        self._buffers = [tensor.buffer for tensor in self._tensors]
        self._types = [take_type(tensor) for tensor in self._tensors]
        self._values: dict[int, Value] = {}
        self._block = Block()

    def function(self) -> Operation:
        view = self._view
        inputs = [view.Inputs(at) for at in range(view.InputsLength())]
        outputs = [view.Outputs(at) for at in range(view.OutputsLength())]
        arguments, fields = self._define(inputs, named=len(inputs))
        for index, value in zip(inputs, arguments, strict=True):
            value.location = self._names[index] or None
        self._block = Block(arguments)
        for operator in self._reader.tables(view, "Operators"):
            self._add_operator(operator)
        results = [self._value(self._checked(index)) for index in outputs]
        self._block.append(Operation("func.return", results))
        rest = fb.SubGraphT()
        rest.name, rest.debugMetadataIndex = view.Name(), view.DebugMetadataIndex()
        types = (tuple(value.type for value in side) for side in (arguments, results))
        attributes = {
            "sym_name": string_attribute(f"subgraph{self._index}" if self._index else "main"),
            "function_type": type_attribute(FunctionType(*types)),
            tfl.SUBGRAPH: dict_attribute(fields_of(rest, self._module)),
            tfl.OUTPUT_NAMES: list_attribute(string_attribute(self._names[i]) for i in outputs),
        }
        function = Operation(
            "func.func", (), (), attributes | fields, None, [Region([self._block])]
        )
        if found := self._reader.signatures(self._index):
            tfl.set_signatures(function, [_signature(each, inputs, outputs) for each in found])
        return function

    def _add_operator(self, operator: Table) -> None:
        vectors = operator.inputs, operator.outputs, operator.intermediates
        inputs, outputs, intermediates = map(listed, vectors)
        code = self._reader.codes[operator.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        if (name := names("BuiltinOperator").get(number)) is None:
            raise InputError(f"it has the unknown operator {number}")
        attributes = self._options(operator) | {tfl.VERSION: int_attribute(code.version)}
        if code.customCode:
            attributes[tfl.CUSTOM_CODE] = string_attribute(text_of(code.customCode))
        if intermediates:
            attributes[tfl.INTERMEDIATES] = int_attribute(len(intermediates))
        rest = fb.OperatorT()
        for field in "customOptions", "customOptionsFormat", "mutatingVariableInputs":
            setattr(rest, field, getattr(operator, field))
        rest.debugMetadataIndex = operator.debugMetadataIndex
        if (offset := operator.largeCustomOptionsOffset) > 1:
            rest.customOptions = self._reader.span(offset, operator.largeCustomOptionsSize)
        if fields := fields_of(rest, self._module):
            attributes[tfl.OPERATOR] = dict_attribute(fields)
        operands = [self._value(index) for index in inputs + intermediates]
        self._add(f"tfl.{name.lower()}", operands, outputs, attributes)

    def _options(self, operator: Table) -> dict[str, str]:
        if (options := operator.builtinOptions or operator.builtinOptions2) is None:
            return {}
        kind = string_attribute(type(options).__name__[:-1])
        return fields_of(options, self._module, in_full=True) | {tfl.OPTIONS: kind}

    def _add(
        self, name: str, operands: list[Value], outputs: list[int], attributes: dict[str, str]
    ) -> None:
        results, fields = self._define(outputs, named=1)
        location = (self._names[outputs[0]] or None) if outputs else None
        self._block.append(
            Operation(name, operands, results, attributes | fields, location=location)
        )

    def _define(self, indices: list[int], named: int) -> tuple[list[Value], dict[str, str]]:
        """New values, and the other fields of their tensors. The first so many have locations."""
        values, fields = [], []
        for position, index in enumerate(map(self._checked, indices)):
            if index in self._values:
                raise InputError(f"the tensor {self._named(index)} is written after it is in use")
            tensor = self._tensors[index]
            if tensor.quantization and hasattr(tensor.quantization.details, "scales"):
                self._take_blocks(index)
            self._values[index] = Value(self._types[index])
            values.append(self._values[index])
            tensor.buffer, tensor.name = 0, tensor.name if position >= named else None
            fields.append(fields_of(tensor, self._module))
        text = list_attribute(map(dict_attribute, fields))
        return values, {tfl.TENSORS: text} if any(fields) else {}

    def _value(self, index: int) -> Value:
        """Constants and variables are defined where they are first used."""
        if index == -1 and index not in self._values:
            self._values[index] = Value(NoneType())
            self._block.append(Operation(tfl.NO_VALUE, results=[self._values[index]]))
        elif index not in self._values:
            name, attributes = self._source(self._checked(index))
            self._add(name, [], [index], attributes)
        return self._values[index]

    def _source(self, index: int) -> tuple[str, dict[str, str]]:
        type, buffer = self._types[index], self._buffers[index]
        if not len(data := self._reader.data(buffer)):
            return tfl.EMPTY, {}
        if self._tensors[index].sparsity or isinstance(type.element, OpaqueType):
            return tfl.BYTES, {"value": tensor_attribute(self._module, data, f"buffer{buffer}")}
        if (text := self._reader.constant(buffer, type)) is None:
            raise InputError(f"{len(data):,} bytes do not fit the tensor {self._named(index)}")
        return tfl.CONSTANT, {"value": text}

    def _take_blocks(self, index: int) -> None:
        """Their scales are a tensor of their own."""
        details = self._tensors[index].quantization.details
        at = self._checked(details.scales)
        scales = unpacked(self._reader.data(self._buffers[at]), self._types[at])
        is_usual = isinstance(details, fb.BlockwiseQuantizationT) and details.zeroPoints < 0
        if not is_usual or scales is None or scales.dtype != np.float16:
            raise InputError(
                f"the scales of {self._named(index)} are not float16, in blocks, with no zero point"
            )
        self._types[index] = in_blocks(self._types[index], details.blockSize, scales)
        self._tensors[index].quantization = None

    def _checked(self, index: int) -> int:
        if not 0 <= index < len(self._tensors):
            raise InputError(f"subgraph {self._index} has no tensor {index}")
        return index

    def _named(self, index: int) -> str:
        return excerpt(self._names[index]) if self._names[index] else str(index)


def _signature(table: Table, inputs: list[int], outputs: list[int]) -> tfl.Signature:
    def positions(maps: list[Table] | None, tensors: list[int]) -> dict[str, int]:
        if any(each.tensorIndex not in tensors for each in maps or ()):
            raise InputError("a signature names a tensor that is no input or output")
        return {text_of(each.name): tensors.index(each.tensorIndex) for each in maps or ()}

    sides = positions(table.inputs, inputs), positions(table.outputs, outputs)
    return tfl.Signature(text_of(table.signatureKey), *sides)
