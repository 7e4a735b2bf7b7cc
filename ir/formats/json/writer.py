"""IR to JSON. Empty lists and maps are left out."""

import base64
from collections.abc import Iterable

from pydantic_core import to_json

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Block, Module, Operation, Region, Resource, Value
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
    return to_json(to_wire(module))


@collector_paused()
def to_wire(module: Module) -> ModuleJson:
    name_values(module, label_entries=False)
    data: ModuleJson = {"version": VERSION, "ops": [_operation(op) for op in module.body]}
    if module.resources:
        data["resources"] = {name: _resource(each) for name, each in module.resources.items()}
    return data


def _operation(op: Operation) -> OperationJson:
    data: OperationJson = {"name": op.name}
    if op.operands:
        data["operands"] = [operand.id for operand in op.operands]
    if op.results:
        data["results"] = _values(op.results)
    if op.successors:
        data["successors"] = [block.label for block in op.successors]
    if op.properties:
        data["properties"] = op.properties
    if op.attributes:
        data["attributes"] = op.attributes
    if op.regions:
        data["regions"] = [_region(region) for region in op.regions]
    if op.location is not None:
        data["location"] = op.location
    return data


def _region(region: Region) -> RegionJson:
    return {"blocks": [_block(block) for block in region.blocks]} if region.blocks else {}


def _block(block: Block) -> BlockJson:
    data: BlockJson = {"label": block.label} if block.label else {}
    if block.arguments:
        data["arguments"] = _values(block.arguments)
    if block.first:
        data["ops"] = [_operation(op) for op in block]
    return data


def _values(values: Iterable[Value]) -> list[ValueJson]:
    return [
        {"id": value.id, "type": value.type.text}
        if value.location is None
        else {"id": value.id, "type": value.type.text, "location": value.location}
        for value in values
    ]


def _resource(resource: Resource) -> ResourceJson:
    data: ResourceJson = {"data": base64.b64encode(resource.data).decode("ascii")}
    if resource.alignment != 1:
        data["alignment"] = resource.alignment
    return data
