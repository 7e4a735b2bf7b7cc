"""JSON to IR: resolves ids and labels, in whatever order they are defined."""

import base64
from collections.abc import Callable, Sequence
from sys import intern

from msgspec import UNSET

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import (
    FUNCTIONS,
    Block,
    Module,
    Operation,
    Region,
    Resource,
    Value,
)
from quantsat.ir.errors import InputError
from quantsat.ir.formats.json.decoding import decode
from quantsat.ir.formats.json.schema import (
    VERSION,
    ModuleJson,
    OperationJson,
    RegionJson,
    ResourceJson,
    ValueJson,
)
from quantsat.ir.types import NoneType, parse_type

BlobResolver = Callable[[str], bytes | memoryview]
"""Gives the bytes that have a SHA-256 digest, or raises a `QuantsatError`."""


def read(text: str | bytes, resolve: BlobResolver | None = None) -> Module:
    return from_wire(decode(text, ModuleJson), resolve)


@collector_paused()
def from_wire(data: ModuleJson, resolve: BlobResolver | None = None) -> Module:
    """Build the module, which uses `data` up. It is not yet verified."""
    if data.version not in (VERSION, UNSET):
        raise InputError(f"this release reads IR version {VERSION}, not {data.version}", "version")
    module, scope = Module(), _Scope(in_function=False)
    scope.fill(module.body, data.ops or [], {}, 0)
    scope.close()
    data.ops = UNSET  # The caller may hold on to `data`, and a pass has better use for this memory.
    for name, resource in data.resources.items():
        content = _content(resource, f"resources.{name}", resolve)
        module.resources[name] = Resource(content, resource.alignment)
    return module


class _Values(dict[str, Value]):
    """Values by id. Asking for an id ahead of its definition gives the value that it will have."""

    def __init__(self) -> None:
        self.awaited: dict[str, Value] = {}

    def __missing__(self, id: str) -> Value:
        return self.awaited.setdefault(id, Value(NoneType(), id))


class _Scope:
    """The ids of one function, or of all that lies outside functions."""

    def __init__(self, in_function: bool) -> None:
        self.in_function = in_function
        self.defined = _Values()
        self.awaited = self.defined.awaited

    def fill(
        self, block: Block, ops: list[OperationJson], labels: dict[str, Block], depth: int
    ) -> None:
        lookup = self.defined.__getitem__
        for data in ops:
            operands = map(lookup, data.operands)
            attributes, properties = data.attributes or None, data.properties or None
            op = block.append(Operation(intern(data.name), operands, (), attributes, properties))
            op.location, op.line = data.location or None, data.line
            if data.results:
                op.results = self._define(data.results, op, op)
            if data.successors:
                op.successors = [_successor(op, label, labels) for label in data.successors]
            if data.regions:
                op.regions = [self._region(region, op, depth + 1) for region in data.regions]

    def close(self) -> None:
        for id, value in self.awaited.items():
            raise next(iter(value.users)).error(f"uses the undefined value '{id}'")

    def _region(self, data: RegionJson, op: Operation, depth: int) -> Region:
        op.check_depth(depth)
        if op.name in FUNCTIONS:
            scope = _Scope(in_function=True)
            region = scope._blocks(data, op, depth)
            scope.close()
            return region
        outer = len(self.defined)
        region = self._blocks(data, op, depth)
        # Ops that are functions in all but name, such as initializers, may use the same ids.
        while not self.in_function and len(self.defined) > outer:
            self.defined.popitem()
        return region

    def _blocks(self, data: RegionJson, op: Operation, depth: int) -> Region:
        region = Region([Block(label=block.label) for block in data.blocks])
        region.owner = op
        labels: dict[str, Block] = {}
        for block in region.blocks:
            if block.label and labels.setdefault(block.label, block) is not block:
                raise op.error(f"has two blocks labelled '{block.label}'")
        for block, wire in zip(region.blocks, data.blocks, strict=True):
            block.arguments = self._define(wire.arguments, block, op)
            self.fill(block, wire.ops, labels, depth)
        return region

    def _define(
        self, wire: Sequence[ValueJson], owner: Operation | Block, op: Operation
    ) -> list[Value]:
        defined, awaited, values = self.defined, self.awaited, []
        for data in wire:
            if (id := data.id) in defined:
                raise op.error(f"repeats the id '{id}'")
            try:
                type = parse_type(data.type)
            except InputError as error:
                message = f"'{op.name}' gives '{id}' an invalid type: {error}"
                raise error.__class__(message, op.place) from None
            if awaited and id in awaited:
                value = awaited.pop(id)
                value.type = type
            else:
                value = Value(type, id)
            value.owner, value.location = owner, data.location or None
            defined[id] = value
            values.append(value)
        return values


def _successor(op: Operation, label: str, labels: dict[str, Block]) -> Block:
    if label not in labels:
        raise op.error(f"branches to '{label}', which is no block of its region")
    return labels[label]


def _content(data: ResourceJson, place: str, resolve: BlobResolver | None) -> bytes | memoryview:
    if data.blob is not UNSET and data.data is UNSET:
        if resolve is None:
            raise InputError("only a service can look up a blob; give the bytes as 'data'", place)
        return resolve(data.blob)
    if data.data is UNSET or data.blob is not UNSET:
        raise InputError("a resource needs exactly one of 'data' and 'blob'", place)
    try:
        return base64.b64decode(data.data, validate=True)
    except ValueError as error:
        raise InputError(f"'data' is not base64: {error}", place) from None
