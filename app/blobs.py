"""Files named by their SHA-256 digest, for each owner, in a folder or on S3."""

import asyncio
import hashlib
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from quantsat.app.errors import ServiceError
from quantsat.app.owners import folder_of, owner_of
from quantsat.app.references import DIGEST_PATTERN
from quantsat.app.settings import Settings
from quantsat.ir.errors import InputError

T = TypeVar("T")

_LAYOUT = "v1"
_MARKER = "ready"
_PROMPT_SECONDS = 10


class Blob(NamedTuple):
    """Two owners who store the same bytes have two blobs, and neither can tell."""

    owner: str
    digest: str

    @property
    def path(self) -> str:
        return folder_of(self.owner) + self.digest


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

    def check(self) -> None:
        """Raise unless S3 answers and has the bucket. To a read, no bucket looks like no blob."""
        if isinstance(self._store, S3Store):
            try:
                _promptly(partial(self._store.head_async, _MARKER))
            except FileNotFoundError:
                with _writing():
                    _promptly(partial(self._store.put_async, _MARKER, b""))

    def size(self, blob: Blob) -> int | None:
        with suppress(FileNotFoundError):
            return _promptly(partial(self._store.head_async, blob.path))["size"]
        self.check()
        return None

    def all(self) -> Iterator[Blob]:
        with _reaching():
            for entry in chain.from_iterable(self._store.list()):
                folder, digest = entry["path"][:-64], entry["path"][-64:]
                if (owner := owner_of(folder)) and re.fullmatch(DIGEST_PATTERN, digest):
                    yield Blob(owner, digest)

    def move_in(self, blob: Blob, file: Path) -> None:
        """Store a scratch file that is known to have this digest. The file may be gone after."""
        if isinstance(self._store, S3Store):
            with _writing():
                self._store.put(blob.path, file)
            return
        _flush(file)
        (self._folder / blob.path).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self._folder / blob.path)
        for folder in Path(blob.path).parents:
            _flush(self._folder / folder)

    def chunks(self, blob: Blob) -> Iterator[bytes]:
        """A blob's bytes. A damaged blob is removed, and fails ahead of its last chunk."""
        seen, held = hashlib.sha256(), b""
        for chunk in self._stream(blob):
            if held:
                yield held
            held = bytes(chunk)
            seen.update(held)
        if seen.hexdigest() != blob.digest:
            self.delete(blob)
            raise ServiceError(f"blob {blob.digest} was damaged in storage; upload it again", 503)
        yield held

    def read(self, blob: Blob) -> bytes:
        return b"".join(self.chunks(blob))

    def copy_out(self, blob: Blob, file: Path) -> Path:
        with file.open("wb") as stream:
            stream.writelines(self.chunks(blob))
        return file

    def delete(self, blob: Blob) -> None:
        with suppress(FileNotFoundError):
            _promptly(partial(self._store.delete_async, blob.path))

    def _stream(self, blob: Blob) -> Iterable[bytes]:
        try:
            with _reaching():
                yield from self._store.get(blob.path).stream(min_chunk_size=2**22)
        except FileNotFoundError:
            self.check()
            raise missing_blob(blob.digest) from None


def missing_blob(digest: str) -> InputError:
    return InputError(f"there is no blob {digest}; upload it with PUT /v1/blobs/{digest}")


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (BaseError, TimeoutError) as error:
        raise ServiceError("the blob store is unavailable", 503) from error


@contextmanager
def _writing() -> Iterator[None]:
    try:
        with _reaching():
            yield
    except FileNotFoundError as error:
        raise ServiceError("the bucket in QUANTSAT_BLOB_URL does not exist", 503) from error


def _promptly(call: Callable[[], Awaitable[T]]) -> T:
    """Make a call that moves no blob, and so has no reason to take long."""

    async def limited() -> T:
        return await asyncio.wait_for(call(), _PROMPT_SECONDS)

    with _reaching():
        return asyncio.run(limited())


def _flush(path: Path) -> None:
    """Wait until a file or folder would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
