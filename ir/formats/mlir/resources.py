"""The `{-# … #-}` section, which holds the bytes of `dense_resource` attributes."""

import re
from collections.abc import Iterator, Mapping

from quantsat.ir.core import Resource
from quantsat.ir.formats.mlir.scanner import Scanner
from quantsat.ir.syntax import BARE_NAME, STRING, ParseError, name_literal, read_name

_KEY = re.compile(rf"\s*+({BARE_NAME}|{STRING})\s*+:")
_HEX = re.compile(r'\s*+"0x([0-9a-fA-F]{8})([0-9a-fA-F]*+)"')


def read_resources(scanner: Scanner) -> dict[str, Resource]:
    """Read the section from just after its `{-#`."""
    resources = {}
    for section in _keys(scanner, "#-}"):
        scanner.expect("{")
        for owner in _keys(scanner, "}"):
            if (section, owner) != ("dialect_resources", "builtin"):
                message = f"only builtin resources can be kept; remove '{owner}' from '{section}'"
                raise ParseError(message, scanner.offset)
            scanner.expect("{")
            for name in _keys(scanner, "}"):
                resources[name] = _resource(scanner)
    return resources


def spell_resources(resources: Mapping[str, Resource]) -> Iterator[str]:
    yield "\n{-#\n  dialect_resources: {\n    builtin: {"
    for index, (name, resource) in enumerate(resources.items()):
        yield f'{"," if index else ""}\n      {name_literal(name)}: "0x'
        yield resource.alignment.to_bytes(4, "little").hex().upper()
        yield resource.data.hex().upper()
        yield '"'
    yield "\n    }\n  }\n#-}\n"


def _keys(scanner: Scanner, closer: str) -> Iterator[str]:
    """The key of each `key: value` up to `closer`. The caller reads the value."""
    while not scanner.take(closer):
        yield read_name(scanner.require(_KEY, f"'name:' or '{closer}'")[1])
        if not scanner.at(closer):
            scanner.expect(",")


def _resource(scanner: Scanner) -> Resource:
    found = scanner.require(_HEX, 'a hex string ("0x…") that starts with four bytes of alignment')
    alignment = int.from_bytes(bytes.fromhex(found[1]), "little")
    if alignment.bit_count() != 1:
        raise ParseError(f"the alignment {alignment} is not a power of two", found.start(1))
    if (found.end(2) - found.start(2)) % 2:
        raise ParseError("this resource has an odd number of hex digits", found.start(1))
    return Resource(bytes.fromhex(found[2]), alignment)
