"""The IR as JSON. It mirrors MLIR's generic form; docs/ir.md is the reference."""

from quantsat.ir.formats.json.decoding import decode
from quantsat.ir.formats.json.reader import BlobResolver, from_wire, read
from quantsat.ir.formats.json.schema import ModuleJson
from quantsat.ir.formats.json.writer import pieces, to_wire, write

__all__ = [
    "BlobResolver",
    "ModuleJson",
    "decode",
    "from_wire",
    "pieces",
    "read",
    "to_wire",
    "write",
]
