"""JSON to msgspec's structs, with errors that name the place."""

import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import MAX_NESTING
from quantsat.ir.errors import InputError, LimitError

T = TypeVar("T")

_ANY_KEY = "*"


@collector_paused()
def decode(text: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise _invalid(error, kind, lambda: msgspec.json.decode(text)) from None
    except msgspec.DecodeError as error:
        raise _malformed(str(error), text.encode() if isinstance(text, str) else text) from None
    except UnicodeEncodeError as error:
        raise InputError(f"invalid JSON: character {error.start} is not Unicode") from None
    except RecursionError:
        message = f"the JSON nests too deeply; regions may nest {MAX_NESTING} deep"
        raise LimitError(message) from None


@collector_paused()
def convert(data: object, kind: type[T]) -> T:
    """The same for JSON that is already in dicts and lists, which an error leaves in disarray."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise _invalid(error, kind, lambda: data) from None


def _invalid(error: msgspec.ValidationError, kind: type, data: Callable[[], Any]) -> InputError:
    found = re.fullmatch(r"(.*) - at (?:`key` in )?`\$(.*)`", str(error), re.DOTALL)
    if not found:
        return InputError(str(error))
    path = re.findall(r"[\w*]+", found[2].replace("...", _ANY_KEY))
    if _ANY_KEY in path:
        at = path.index(_ANY_KEY)
        with suppress(msgspec.DecodeError, RecursionError, LookupError):  # from a second fault
            path[at] = _failing_key(data(), kind, path[:at], str(error))
    return InputError(found[1], ".".join(path) or None)


def _failing_key(data: Any, kind: type, path: list[str], complaint: str) -> str:
    """msgspec does not name a map's keys, so this finds how few entries give the same complaint."""
    entries = data
    for step in path:
        entries = entries[step if isinstance(entries, dict) else int(step)]
    items = list(entries.items())

    def fails(last: int) -> bool:
        entries.clear()
        entries.update(items[: last + 1])
        try:
            msgspec.convert(data, kind)
        except msgspec.ValidationError as error:
            return str(error) == complaint
        return False

    return str(items[bisect_left(range(len(items)), True, key=fails)][0])


def _malformed(complaint: str, data: bytes) -> InputError:
    """Editors count in lines and columns, and msgspec in bytes."""
    if found := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", complaint):
        offset = int(found[2])
        rest = data[offset : offset + 20].decode(errors="replace").partition("\n")[0].rstrip()
        cause = f"{found[1]} at {rest!r}"
    elif "truncated" in complaint:
        cause, offset = "the text ends too early", len(data)
    else:
        return InputError(f"invalid JSON: {complaint}")
    line, column = data.count(b"\n", 0, offset) + 1, offset - data.rfind(b"\n", 0, offset)
    return InputError(f"invalid JSON: {cause}", f"line {line}, column {column}")
