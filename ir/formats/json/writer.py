"""IR to JSON. Empty lists and maps are left out."""

import base64
from collections.abc import Iterable, Iterator
from operator import attrgetter

import msgspec
from msgspec import UNSET

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Block, Module, Region, Resource, Value
from quantsat.ir.formats.json.schema import (
    VERSION,
    BlockJson,
    ModuleJson,
    OperationJson,
    RegionJson,
    ResourceJson,
    ValueJson,
)
from quantsat.ir.naming import name_values

_id = attrgetter("id")


def write(module: Module) -> bytes:
    return b"".join(pieces(module))


def pieces(module: Module) -> Iterator[bytes]:
    """The text in order. Only one resource at a time is held as base64."""
    encode = msgspec.json.encode
    name_values(module)
    with collector_paused():
        ops = encode(ModuleJson(VERSION, _operations(module.body, lines=False)))
    if not module.resources:
        yield ops
        return
    yield ops[:-1] + b',"resources":{'
    for index, (name, each) in enumerate(module.resources.items()):
        yield b"," * bool(index) + encode({name: _resource(each)})[1:-1]
    yield b"}}"


@collector_paused()
def to_wire(module: Module, *, lines: bool = False) -> ModuleJson:
    """`lines` keeps each op's line, for a reader that reports to whoever has the MLIR text."""
    name_values(module)
    resources = {name: _resource(each) for name, each in module.resources.items()}
    return ModuleJson(VERSION, _operations(module.body, lines), resources)


def _operations(block: Block, lines: bool) -> list[OperationJson]:
    return [
        OperationJson(
            op.name,
            tuple(map(_id, op.operands)) if op.operands else (),
            _values(op.results) if op.results else (),
            tuple([successor.label for successor in op.successors]) if op.successors else (),
            op.properties or UNSET,
            op.attributes or UNSET,
            tuple([_region(region, lines) for region in op.regions]) if op.regions else (),
            op.location or "",
            op.line if lines else 0,
        )
        for op in block
    ]


def _region(region: Region, lines: bool) -> RegionJson:
    return RegionJson(
        [
            BlockJson(each.label, _values(each.arguments), _operations(each, lines))
            for each in region.blocks
        ]
    )


def _values(values: Iterable[Value]) -> tuple[ValueJson, ...]:
    return tuple([ValueJson(each.id, each.type.text, each.location or "") for each in values])


def _resource(resource: Resource) -> ResourceJson:
    data = base64.b64encode(resource.data).decode("ascii")
    return ResourceJson(data, alignment=resource.alignment)
