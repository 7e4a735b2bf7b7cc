"""Users' files: a module's format follows from its extension, and `-` is a standard stream."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from pathlib import Path

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Module
from quantsat.ir.drafts import blaming, drafted
from quantsat.ir.errors import InputError
from quantsat.ir.formats.text import decode, in_file

STREAM = Path("-")
STDOUT = "<stdout>"
FORMATS = ("json", "mlir", "onnx", "tflite")

_JSON_START = re.compile(r'\s*\{\s*["}]')
_MLIR_START = re.compile(r'\s*(//|[#!%"]|\{-#|module\b|\w+\.\w)')
_HEAD_BYTES = 1 << 12


def format_of(path: Path, formats: tuple[str, ...] = FORMATS) -> str:
    format = path.suffix[1:].lower()
    if format not in formats:
        expected = " or ".join(f".{each}" for each in formats)
        raise InputError(f"expected a name that ends in {expected}", str(path))
    return format


def format_in(blob: Path) -> str:
    """The format of a file that has no name to go by."""
    with blob.open("rb") as file:
        start = file.read(_HEAD_BYTES)
    if start[4:8] == b"TFL3":
        return "tflite"
    head = start.decode("utf-8-sig", "replace")
    return "json" if _JSON_START.match(head) else "mlir" if _MLIR_START.match(head) else "onnx"


def name_of(path: Path) -> str:
    """A file's name as text, whatever bytes it is made of."""
    return os.fsencode(path.name or path.resolve().name).decode(errors="replace")


def require(path: Path) -> Path:
    """An input that must exist."""
    if not path.exists():
        raise InputError("no such file", str(path))
    return path


def read_text(path: Path) -> str:
    if path.is_dir():
        raise InputError("is a folder, not a file", str(path))
    with located(path):
        return decode(sys.stdin.buffer.read() if path == STREAM else require(path).read_bytes())


@collector_paused()
def read_module(path: Path) -> tuple[Module, str]:
    """The module in a file, and the file's format."""
    if path != STREAM and format_of(path) == "onnx":
        from quantsat.ir.formats import onnx

        return onnx.read(require(path)), "onnx"
    if path != STREAM and format_of(path) == "tflite":
        from quantsat.ir.formats import tflite

        return tflite.read(require(path)), "tflite"
    text = read_text(path)
    streamed_format = "json" if _JSON_START.match(text) else "mlir"
    format = streamed_format if path == STREAM else format_of(path)
    with located(path):
        if format == "json":
            from quantsat.ir.formats import json

            return json.read(text), format
        from quantsat.ir.formats import mlir

        return mlir.read(text), format


@collector_paused()
def write_module(module: Module, path: Path, format: str) -> None:
    if format == "onnx":
        from quantsat.ir.formats import onnx

        onnx.write(module, path)
    elif format == "tflite":
        from quantsat.ir.formats import tflite

        tflite.write(module, path)
    elif format == "json":
        from quantsat.ir.formats import json

        write_pieces(path, chain(json.pieces(module), [b"\n"]))
    else:
        from quantsat.ir.formats import mlir

        write_bytes(path, mlir.write(module).encode())


def write_json(path: Path, data: object) -> None:
    from pydantic_core import to_json

    write_bytes(path, to_json(data, indent=2) + b"\n")


def write_bytes(path: Path, data: bytes) -> None:
    write_pieces(path, [data])


def write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    if path == STREAM:
        with printing():
            sys.stdout.buffer.writelines(pieces)
    else:
        with blaming(path), replacing(path) as draft, draft.open("wb") as file:
            file.writelines(pieces)


@contextmanager
def printing() -> Iterator[None]:
    """Whatever is printed in here has left the process at the end, or has failed to."""
    with blaming(Path(STDOUT)):
        yield
        sys.stdout.flush()


def is_device(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/stdout, which cannot be replaced."""
    return path.exists() and not path.is_file()


def replacing(path: Path) -> AbstractContextManager[Path]:
    """A draft of a user's output, which may be a link, a pipe or a device."""
    return nullcontext(path) if is_device(path) else drafted(path)


def located(source: Path | str) -> AbstractContextManager[None]:
    return in_file("<stdin>" if source == STREAM else str(source))
