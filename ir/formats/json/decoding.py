"""JSON text to wire types, with errors that name the place."""

import re
from typing import TypeVar

import msgspec

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import MAX_NESTING
from quantsat.ir.errors import InputError, LimitError

T = TypeVar("T")


@collector_paused()
def decode(text: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        message, _, path = str(error).rpartition(" - at `$")
        dotted = re.sub(r"\[(\d+)\]", r".\1", path).replace("[...]", ".*").strip(".`")
        raise (InputError(message, dotted) if message else InputError(path)) from None
    except msgspec.DecodeError as error:
        raise _malformed(str(error), text.encode() if isinstance(text, str) else text) from None
    except RecursionError:
        raise LimitError(
            f"the JSON nests too deeply; regions may nest {MAX_NESTING} deep"
        ) from None


def _malformed(complaint: str, data: bytes) -> InputError:
    """Editors count in lines and columns, and msgspec in bytes."""
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", complaint)
    if not found:
        return InputError(f"invalid JSON: {complaint}")
    offset = int(found[2])
    line, column = data.count(b"\n", 0, offset) + 1, offset - data.rfind(b"\n", 0, offset)
    rest = data[offset : offset + 20].decode(errors="replace").partition("\n")[0].rstrip()
    return InputError(f"invalid JSON: {found[1]} at {rest!r}", f"line {line}, column {column}")
