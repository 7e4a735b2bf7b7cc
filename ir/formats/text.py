"""Text as users save it, and errors that name its file."""

from collections.abc import Iterator
from contextlib import contextmanager

from quantsat.ir.errors import InputError


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; save the text as UTF-8") from None


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Put the name of an input in front of the place that an error in it names."""
    try:
        yield
    except InputError as error:
        if error.location != name:
            error.location = f"{name}: {error.location}" if error.location else name
        raise
