"""MLIR's generic form to IR."""

import math
import re
import sys
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from quantsat.ir.attributes import UNIT
from quantsat.ir.collector import collector_paused
from quantsat.ir.core import FUNCTIONS, MAX_NESTING, Block, Module, Operation, Region, Value
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats.mlir.aliases import Aliases
from quantsat.ir.formats.mlir.locations import read_location
from quantsat.ir.formats.mlir.resources import read_resources
from quantsat.ir.formats.mlir.scanner import SUFFIX_NAME, Scanner, skip_space, without_comments
from quantsat.ir.formats.mlir.scope import Labels, Scope
from quantsat.ir.naming import name_values
from quantsat.ir.syntax import BARE_NAME, STRING, ParseError, group_end, read_name, unquote
from quantsat.ir.types import FunctionType, Type, parse_type

_RESULT = rf"%{SUFFIX_NAME}(?:\s*+:\s*+[1-9][0-9]{{0,8}})?\s*+"
_RESULTS = rf"{_RESULT}(?>,\s*+{_RESULT})*+"
_OPERAND = rf"%{SUFFIX_NAME}(?:#[0-9]++)?\s*+"
# An op up to the end of its operands, and a look at what follows on the same line.
_HEAD = re.compile(
    rf"\s*+()(?:({_RESULTS})=\s*+)?({STRING})\s*+\(\s*+({_OPERAND}(?>,\s*+{_OPERAND})*+)?\)"
    r"(?=([^\n]{0,400}+))"
)
_KEY = re.compile(rf"\s*+({BARE_NAME}|{STRING})\s*+(=)?")
_LABEL = re.compile(rf"\s*+\^({SUFFIX_NAME})")
_ARGUMENT = re.compile(rf"\s*+%({SUFFIX_NAME})\s*+:")
_ALIAS = re.compile(rf"\s*+([#!]{SUFFIX_NAME})\s*+=")
_LOCATION = re.compile(r"\s*+(loc)\s*+(?=\()")


class _Tail(NamedTuple):
    """All of an op that follows its operands, but for its location."""

    successors: Sequence[Block]
    properties: dict[str, str]
    regions: Sequence[Region]
    attributes: dict[str, str]
    signature: FunctionType
    alias_characters: int


class _CustomAssemblyError(InputError):
    pass


@collector_paused()
def read(text: str) -> Module:
    """Read generic form, or custom assembly if the extra `mlir` is installed. Does not verify."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        module = _Reader(text).module()
    except _CustomAssemblyError as error:
        module = _read_custom(text, str(error.location))
    name_values(module)  # In MLIR, sibling regions may use the same names.
    return module


def _read_custom(text: str, place: str) -> Module:
    from quantsat.ir.formats.mlir.custom import to_generic

    module = _Reader(to_generic(text, place)).module()
    # iree-opt locates whatever has no location at its place in the input, which is no file.
    for op in module.walk():
        op.line = 0
        if op.location and (found := re.fullmatch(r"<stdin>:(\d+):\d+", op.location)):
            op.location, op.line = None, int(found[1])
        for block in (block for region in op.regions for block in region.blocks):
            for argument in block.arguments:
                if argument.location and argument.location.startswith("<stdin>:"):
                    argument.location = None
    return module


def _place(text: str, offset: int) -> str:
    line_start = text.rfind("\n", 0, offset) + 1
    line = text.count("\n", 0, line_start) + 1
    return f"line {line}, column {offset - line_start + 1}"


class _Reader(Scanner):
    def __init__(self, text: str) -> None:
        super().__init__(without_comments(text))
        self.aliases = Aliases()
        self.scope = Scope()
        self.depth = 0
        self.line, self.line_counted_to = 1, 0
        # Programs repeat themselves, so most ops end in a text that has been read before.
        self.known_tails: dict[str, _Tail] = {}
        # Locations are read last, because their aliases may be defined below their uses.
        self.located: list[tuple[Operation | Value, str, int]] = []

    def module(self) -> Module:
        try:
            return self._top_level()
        except ParseError as error:
            offset = self.offset if error.offset is None else error.offset
            raise InputError(error.message, _place(self.text, offset)) from None
        except LimitError as error:
            raise LimitError(error.message, _place(self.text, self.offset)) from None

    def _top_level(self) -> Module:
        module, labels = Module(), Labels()
        while not self.at_end():
            if alias := self.match(_ALIAS):
                self.aliases.define(alias[1], *self.term())
            elif self.take("{-#"):
                module.resources |= read_resources(self)
            elif _HEAD.match(self.text, self.offset):
                self._operations(module.body, labels)
            else:
                raise self._bad_operation()
        labels.close()
        self.scope.close()
        self._resolve_locations()
        return module

    def _operations(self, block: Block, labels: Labels) -> None:
        """Read ops until something else comes."""
        text, known_tails = self.text, self.known_tails
        while head := _HEAD.match(text, self.offset):
            _, results, literal, operands, rest = head.groups()
            start, self.offset = head.start(1), head.end()
            line = self.line = self.line + text.count("\n", self.line_counted_to, start)
            self.line_counted_to = start
            name = sys.intern(unquote(literal))

            tail_text = rest.partition(" loc(")[0]
            if tail := known_tails.get(tail_text):
                self.offset += len(tail_text)
                if tail.alias_characters:
                    self.aliases.charge(tail.alias_characters)
            else:
                tail = self._tail(name, labels)
                whole = self.offset == head.end() + len(tail_text) and len(tail_text) < 390
                if whole and not tail.regions and not tail.successors:
                    known_tails[tail_text] = tail
            successors, properties, regions, attributes, signature, _ = tail

            op = Operation(
                name,
                self._operands(operands, signature.inputs, start),
                self._results(results, signature.results, start),
                attributes.copy(),
                properties=properties.copy(),
                regions=regions,
                successors=successors,
            )
            op.line = line
            block.append(op)
            self._location(op)

    def _operands(self, listed: str | None, types: Sequence[Type], start: int) -> list[Value]:
        names = listed.replace("%", "").replace(",", " ").split() if listed else ()
        if len(names) != len(types):
            raise ParseError(f"{len(names)} operands are given {len(types)} types", start)
        return list(map(self.scope.use, names, types, repeat(start)))

    def _results(self, listed: str | None, types: Sequence[Type], start: int) -> list[Value]:
        if listed is None:
            return [Value(type) for type in types]
        names: list[str] = []
        for result in listed.split(","):
            name, _, count = result.strip()[1:].partition(":")
            if count:
                numbers = range(min(int(count), len(types) + 1))
                names += [f"{name.strip()}#{number}" for number in numbers]
            else:
                names.append(name)
        if len(names) != len(types):
            raise ParseError(f"the names do not match the op's {len(types)} result types", start)
        return list(map(self.scope.define, names, types, repeat(start)))

    def _tail(self, name: str, labels: Labels) -> _Tail:
        added = self.aliases.added
        successors = self._successors(labels) if self.take("[") else ()
        properties = {}
        if self.take("<"):
            self.expect("{")
            properties = self._dictionary()
            self.expect(">")
        regions = self._regions(name) if self.take("(") else ()
        attributes = self._dictionary() if self.take("{") else {}
        self.expect(":")
        start = self.offset
        if not isinstance(signature := self._type(), FunctionType):
            self.offset = start
            raise self.expected("the op's type, as '(operands) -> results'")
        added = self.aliases.added - added
        return _Tail(successors, properties, regions, attributes, signature, added)

    def _successors(self, labels: Labels) -> list[Block]:
        blocks: list[Block] = []
        while not blocks or self._continues("]"):
            label = self.require(_LABEL, "a block such as ^bb1")
            blocks.append(labels.use(label[1], label.start(1) - 1))
        return blocks

    def _dictionary(self) -> dict[str, str]:
        entries: dict[str, str] = {}
        more = not self.take("}")
        while more:
            key = self.require(_KEY, "an attribute's name")
            if (name := read_name(key[1])) in entries:
                raise ParseError(f"the attribute '{name}' is given twice", key.start(1))
            entries[name] = self.aliases.expand(*self.term()) if key[2] else UNIT
            more = self._continues("}")
        return entries

    def _regions(self, name: str) -> list[Region]:
        if self.depth == MAX_NESTING:
            raise LimitError(f"'{name}' nests deeper than the limit of {MAX_NESTING} regions")
        self.depth += 1
        outer = self.scope
        if name in FUNCTIONS:
            self.scope = Scope()
        regions: list[Region] = []
        while not regions or self._continues(")"):
            regions.append(self._region())
        if self.scope is not outer:
            self.scope.close()
        self.scope = outer
        self.depth -= 1
        return regions

    def _region(self) -> Region:
        self.expect("{")
        blocks: list[Block] = []
        labels, outer_values = Labels(), len(self.scope.visible)
        while not self.take("}"):
            if self.at("^"):
                blocks.append(self._block_header(labels))
            elif blocks:
                raise self._bad_operation()
            else:
                blocks.append(Block())
            self._operations(blocks[-1], labels)
        labels.close()
        self.scope.forget_after(outer_values)
        return Region(blocks)

    def _block_header(self, labels: Labels) -> Block:
        label = self.require(_LABEL, "a block's name")
        block = labels.define(label[1], label.start(1) - 1)
        more = self.take("(") and not self.take(")")
        while more:
            name = self.require(_ARGUMENT, "an argument, as '%name: type'")
            argument = self.scope.define(name[1], self._type(), name.start(1) - 1)
            argument.owner = block
            block.arguments.append(argument)
            self._location(argument)
            more = self._continues(")")
        self.expect(":")
        return block

    def _type(self) -> Type:
        text, start = self.term()
        text = self.aliases.expand(text, start)
        try:
            return parse_type(text)
        except ParseError as error:
            raise ParseError(error.message, start) from None

    def _location(self, holder: Operation | Value) -> None:
        if found := _LOCATION.match(self.text, self.offset):
            self.offset = group_end(self.text, found.end(), math.inf)
            self.located.append(
                (holder, "loc" + self.text[found.end() : self.offset], found.start(1))
            )

    def _continues(self, closer: str) -> bool:
        """After an item of a list: whether a comma follows, and not the closing bracket."""
        if self.take(closer):
            return False
        if self.take(","):
            return True
        raise self.expected(f"',' or '{closer}'")

    def _resolve_locations(self) -> None:
        known: dict[str, str | None] = {}
        for holder, text, offset in self.located:
            self.offset = offset
            if text not in known:
                known[text] = read_location(self.aliases.expand(text, offset))
            holder.location = location = known[text]
            if location:
                self.aliases.charge(max(0, len(location) - len(text)))

    def _bad_operation(self) -> InputError:
        """Go over the head of an op piece by piece, to find what is wrong with it."""
        if self.match(re.compile(rf"\s*+{_RESULTS}")):
            self.expect("=")
        self.offset = skip_space(self.text, self.offset)
        if re.compile(BARE_NAME).match(self.text, self.offset):
            return _CustomAssemblyError(
                "expected an op in generic form", _place(self.text, self.offset)
            )
        self.require(re.compile(STRING), 'an op, such as "dialect.name"(…)')
        self.expect("(")
        while True:
            self.require(re.compile(rf"\s*+{_OPERAND}"), "an operand, such as %0")
            if not self.take(","):
                return self.expected("',' or ')'")
