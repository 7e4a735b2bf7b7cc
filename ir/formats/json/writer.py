"""IR to JSON. Empty lists and maps are left out."""

import base64
from collections.abc import Iterable

import msgspec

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


def write(module: Module) -> bytes:
    return msgspec.json.encode(to_wire(module))


@collector_paused()
def to_wire(module: Module) -> ModuleJson:
    name_values(module)
    resources = {name: _resource(each) for name, each in module.resources.items()}
    return ModuleJson(VERSION, _operations(module.body), resources)


def _operations(block: Block) -> list[OperationJson]:
    return [
        OperationJson(
            op.name,
            [operand.id for operand in op.operands] if op.operands else [],
            _values(op.results) if op.results else [],
            [successor.label for successor in op.successors] if op.successors else [],
            op.properties,
            op.attributes,
            [_region(region) for region in op.regions] if op.regions else [],
            op.location or "",
        )
        for op in block
    ]


def _region(region: Region) -> RegionJson:
    return RegionJson(
        [
            BlockJson(each.label, _values(each.arguments), _operations(each))
            for each in region.blocks
        ]
    )


def _values(values: Iterable[Value]) -> list[ValueJson]:
    return [ValueJson(value.id, value.type.text, value.location or "") for value in values]


def _resource(resource: Resource) -> ResourceJson:
    data = base64.b64encode(resource.data).decode("ascii")
    return ResourceJson(data, alignment=resource.alignment)
