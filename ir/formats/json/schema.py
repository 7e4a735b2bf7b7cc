"""The wire types. They are msgspec's, which reads them four times as fast as pydantic.

There is one of these for every op, so a field that is left out takes no memory.
"""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

VERSION = 1

_Name = Annotated[str, Meta(min_length=1)]


class _Wire(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A tree, so it is no concern of the cycle collector."""


class ValueJson(_Wire):
    """A result or block argument: an id that is unique in its function, and an MLIR type."""

    id: _Name
    type: str
    location: str = ""


class OperationJson(_Wire):
    """An op. Operands are value ids, successors are block labels, attributes are MLIR text."""

    name: _Name
    operands: tuple[str, ...] = ()
    results: tuple[ValueJson, ...] = ()
    successors: tuple[str, ...] = ()
    properties: dict[str, str] | UnsetType = UNSET
    attributes: dict[str, str] | UnsetType = UNSET
    regions: tuple["RegionJson", ...] = ()
    location: str = ""
    line: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class BlockJson(_Wire):
    """Ops that run in order. Only a block that is branched to needs a label."""

    label: str = ""
    arguments: tuple[ValueJson, ...] = ()
    ops: list[OperationJson] = []


class RegionJson(_Wire):
    """Blocks that belong to one op. The first is the entry."""

    blocks: list[BlockJson] = []


class ResourceJson(_Wire):
    """The bytes of a `dense_resource`: base64 in `data`, or a blob's SHA-256 digest in `blob`."""

    data: str | UnsetType = UNSET
    blob: Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)] | UnsetType = UNSET
    alignment: Annotated[int, Meta(ge=1, le=2**31)] = 1


class ModuleJson(_Wire):
    """A program, laid out like MLIR's generic form. `version` is that of the format: 1."""

    version: int | UnsetType = UNSET
    ops: list[OperationJson] | UnsetType = UNSET
    resources: dict[str, ResourceJson] = {}
