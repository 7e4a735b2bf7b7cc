"""Files named by their SHA-256 digest, in a folder or on S3."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from quantsat.app.errors import ServiceError
from quantsat.app.references import DIGEST_PATTERN
from quantsat.app.settings import Settings
from quantsat.ir.errors import InputError

_LAYOUT = "v1"


class BlobStore:
    """A blob appears whole or not at all, and is checked whenever the service reads it."""

    def __init__(self, settings: Settings) -> None:
        self._store: LocalStore | S3Store
        self._folder = settings.home / "blobs" / _LAYOUT
        if settings.blob_url:
            # A large blob may take any time, as long as it keeps moving. As arguments, these
            # would displace every other client option that AWS_* variables set.
            os.environ.setdefault("AWS_TIMEOUT", "1day")
            os.environ.setdefault("AWS_READ_TIMEOUT", "60s")
            url = f"{settings.blob_url.rstrip('/')}/{_LAYOUT}"
            self._store = S3Store.from_url(url, retry_config={"max_retries": 3})
        else:
            self._store = LocalStore(self._folder, mkdir=True)

    def size(self, digest: str) -> int | None:
        with _reaching(), suppress(FileNotFoundError):
            return self._store.head(digest)["size"]
        return None

    def digests(self) -> Iterator[str]:
        with _reaching():
            for page in self._store.list():
                names = (entry["path"] for entry in page)
                yield from (name for name in names if re.fullmatch(DIGEST_PATTERN, name))

    def move_in(self, digest: str, file: Path) -> None:
        """Store a scratch file that is known to have this digest. The file may be gone after."""
        if isinstance(self._store, S3Store):
            with _reaching():
                self._store.put(digest, file)
            return
        _flush(file)
        file.replace(self._folder / digest)
        _flush(self._folder)

    def chunks(self, digest: str) -> Iterator[bytes]:
        """A blob's bytes. A damaged blob is removed, and fails ahead of its last chunk."""
        seen, held = hashlib.sha256(), b""
        for chunk in self._stream(digest):
            if held:
                yield held
            held = bytes(chunk)
            seen.update(held)
        if seen.hexdigest() != digest:
            self.delete(digest)
            raise ServiceError(f"blob {digest} was damaged in storage; upload it again", 503)
        yield held

    def read(self, digest: str) -> bytes:
        return b"".join(self.chunks(digest))

    def copy_out(self, digest: str, file: Path) -> Path:
        with file.open("wb") as stream:
            stream.writelines(self.chunks(digest))
        return file

    def delete(self, digest: str) -> None:
        with _reaching(), suppress(FileNotFoundError):
            self._store.delete(digest)

    def _stream(self, digest: str) -> Iterable[bytes]:
        try:
            with _reaching():
                yield from self._store.get(digest).stream(min_chunk_size=2**22)
        except FileNotFoundError:
            raise missing_blob(digest) from None


def missing_blob(digest: str) -> InputError:
    return InputError(f"there is no blob {digest}; upload it with PUT /v1/blobs/{digest}")


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise ServiceError("the blob store is unavailable", 503) from error


def _flush(path: Path) -> None:
    """Wait until a file or folder would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
