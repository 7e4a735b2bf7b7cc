"""IR to MLIR's generic form."""

import re
from collections.abc import Sequence
from functools import cache

from quantsat.ir.attributes import dict_attribute
from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.formats.mlir.locations import spell_location
from quantsat.ir.formats.mlir.resources import spell_resources
from quantsat.ir.formats.mlir.scanner import SUFFIX_NAME, is_term
from quantsat.ir.naming import name_values
from quantsat.ir.syntax import excerpt, quote
from quantsat.ir.types import FunctionType

_IS_NAME = re.compile(SUFFIX_NAME).fullmatch


@collector_paused()
def write(module: Module) -> str:
    name_values(module)
    writer = _Writer(located=any(op.location is not None for op in module.walk()))
    writer.blocks([module.body], "")
    if module.resources:
        writer.pieces += spell_resources(module.resources)
    return "".join(writer.pieces)


def _claim(wanted: str, taken: set[str]) -> str:
    """A name like `wanted` that MLIR accepts and that nothing else has."""
    name = wanted
    if name in taken or not _IS_NAME(name):
        name = stem = re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_.]", "_", wanted)
        suffix = len(taken)
        while name in taken:
            name, suffix = f"{stem}_{suffix}", suffix + 1
    taken.add(name)
    return name


class _Writer:
    def __init__(self, located: bool) -> None:
        self.located = located
        self.pieces: list[str] = []
        self.names: dict[Value, str] = {}
        self.labels: dict[Block, str] = {}
        # In generic form even a function sees the names of the regions around it.
        self.visible: set[str] = set()
        self.dictionaries: dict[tuple[tuple[str, str], ...], str] = {}
        self.quote = cache(quote)
        self.location = cache(self._location)

    def blocks(self, blocks: Sequence[Block], indent: str) -> None:
        declared = self._name_values(blocks)
        taken: set[str] = set()
        for block in blocks:
            if block.label or block.arguments or (block.region and not block.first):
                self.labels[block] = "^" + _claim(block.label or "bb0", taken)
        for block in blocks:
            if block in self.labels:
                self._header(block, indent[2:])
            for op in block:
                self._operation(op, indent)
        self.visible.difference_update(declared)

    def _name_values(self, blocks: Sequence[Block]) -> list[str]:
        """Name all the values of a region up front, since a use may come before its definition."""
        names, visible, declared = self.names, self.visible, []
        for block in blocks:
            values = list(block.arguments)
            for op in block:
                if op.results and op.results[0].id.endswith("#0"):
                    declared.append(group := _claim(op.results[0].id[:-2], visible))
                    names |= {value: f"%{group}#{n}" for n, value in enumerate(op.results)}
                else:
                    values += op.results
            for value in values:
                declared.append(name := _claim(value.id, visible))
                names[value] = "%" + name
        return declared

    def _header(self, block: Block, indent: str) -> None:
        arguments = [
            f"{self.names[argument]}: {argument.type.text}{self.location(argument.location)}"
            for argument in block.arguments
        ]
        listed = f"({', '.join(arguments)})" if arguments else ""
        self.pieces.append(f"{indent}{self.labels[block]}{listed}:\n")

    def _operation(self, op: Operation, indent: str) -> None:
        names, operands, results = self.names, op.operands, op.results
        if len(results) == 1 and not isinstance(results[0].type, FunctionType):
            result_types = results[0].type.text
        else:
            result_types = f"({', '.join([result.type.text for result in results])})"
        line = (
            f"{indent}{self._definition(results) if results else ''}"
            f"{self.quote(op.name)}({', '.join([names[operand] for operand in operands])})"
        )
        if op.successors:
            line += f"[{', '.join([self.labels[block] for block in op.successors])}]"
        if op.properties:
            line += f" <{self._dictionary(op.properties, op)}>"
        if op.regions:
            self.pieces.append(line)
            self._regions(op.regions, indent)
            line = ""
        if op.attributes:
            line += f" {self._dictionary(op.attributes, op)}"
        location = self.location(op.location)
        operand_types = ", ".join([operand.type.text for operand in operands])
        self.pieces.append(f"{line} : ({operand_types}) -> {result_types}{location}\n")

    def _definition(self, results: Sequence[Value]) -> str:
        first = self.names[results[0]]
        if first.endswith("#0"):
            return f"{first[:-2]}:{len(results)} = "
        if len(results) == 1:
            return f"{first} = "
        return f"{', '.join([self.names[result] for result in results])} = "

    def _regions(self, regions: Sequence[Region], indent: str) -> None:
        for index, region in enumerate(regions):
            self.pieces.append(", {\n" if index else " ({\n")
            self.blocks(region.blocks, indent + "  ")
            self.pieces.append(indent + "}")
        self.pieces.append(")")

    def _location(self, location: str | None) -> str:
        """MLIR gives an op with no `loc` its place in the text, unlike one that is unknown."""
        return f" {spell_location(location)}" if self.located or location is not None else ""

    def _dictionary(self, entries: dict[str, str], op: Operation) -> str:
        key = tuple(entries.items())
        if (spelled := self.dictionaries.get(key)) is None:
            for name, text in key:
                if not is_term(text.strip()):
                    raise op.error(f"has an attribute '{name}' that is not MLIR: {excerpt(text)}")
            spelled = self.dictionaries[key] = dict_attribute(entries)
        return spelled
