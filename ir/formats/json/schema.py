"""The wire types. Pydantic validates TypedDicts several times faster than it builds models."""

from typing import Annotated, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

VERSION = 1

_wire_type = with_config(ConfigDict(extra="forbid"))
_Name = Annotated[str, Field(min_length=1)]


@_wire_type
class ValueJson(TypedDict):
    """A result or block argument: an id that is unique in its function, and an MLIR type."""

    id: _Name
    type: str
    location: NotRequired[str]


@_wire_type
class OperationJson(TypedDict):
    """An op. Operands are value ids, successors are block labels, attributes are MLIR text."""

    name: _Name
    operands: NotRequired[list[str]]
    results: NotRequired[list[ValueJson]]
    successors: NotRequired[list[str]]
    properties: NotRequired[dict[str, str]]
    attributes: NotRequired[dict[str, str]]
    regions: NotRequired[list["RegionJson"]]
    location: NotRequired[str]


@_wire_type
class BlockJson(TypedDict):
    """Ops that run in order. Only a block that is branched to needs a label."""

    label: NotRequired[str]
    arguments: NotRequired[list[ValueJson]]
    ops: NotRequired[list[OperationJson]]


@_wire_type
class RegionJson(TypedDict):
    """Blocks that belong to one op. The first is the entry."""

    blocks: NotRequired[list[BlockJson]]


@_wire_type
class ResourceJson(TypedDict):
    """The bytes of a `dense_resource`: base64 in `data`, or a blob's SHA-256 digest in `blob`."""

    data: NotRequired[str]
    blob: NotRequired[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]
    alignment: NotRequired[
        Annotated[int, Field(ge=1, le=2**31, json_schema_extra={"format": "int64"})]
    ]


@_wire_type
class ModuleJson(TypedDict):
    """A program, laid out like MLIR's generic form. `version` is that of the format: 1."""

    version: NotRequired[Annotated[int, Field(json_schema_extra={"format": "int64"})]]
    ops: NotRequired[list[OperationJson]]
    resources: NotRequired[dict[str, ResourceJson]]
