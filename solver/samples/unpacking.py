"""Opening users' files and zips, within a limit and with errors that name them."""

import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from quantsat.ir.drafts import FULL_DISK
from quantsat.ir.errors import InputError, LimitError

# A zip may unpack to this many times its stored size, or to the allowance if that is more.
MAX_EXPANSION = 100
UNPACKED_ALLOWANCE_BYTES = 512 << 20

# What zipfile, its codecs, json and numpy raise on damaged, encrypted or exotic content.
_DAMAGE = (
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class Allowance:
    """How many more bytes may be unpacked, over all levels of nesting."""

    def __init__(self, stored_bytes: int) -> None:
        self._limit = max(UNPACKED_ALLOWANCE_BYTES, MAX_EXPANSION * stored_bytes)
        self._spent = 0

    def spend(self, size: int, place: str) -> None:
        self._spent += size
        if self._spent > self._limit:
            raise LimitError(
                f"the files unpack to over {self._limit:,} bytes, more than {MAX_EXPANSION} "
                "times their size; store them uncompressed",
                place,
            )


@contextmanager
def reading(place: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read the file: {error.strerror}", place) from None
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno in FULL_DISK:
            raise
        raise InputError(f"the file is truncated or damaged ({error})", place) from None


def as_archive(place: str, stream: IO[bytes], allowance: Allowance) -> zipfile.ZipFile | None:
    stream.seek(0)
    if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
        return None
    archive = zipfile.ZipFile(stream)
    # zipfile never yields more of a member than its declared size.
    allowance.spend(sum(member.file_size for member in archive.infolist()), place)
    return archive
