"""Where a service keeps things, and how much each owner has there since when."""

import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from quantsat.app.blobs import Blob, BlobStore
from quantsat.app.database import BLOBS, Database
from quantsat.app.errors import ServiceError
from quantsat.app.settings import Settings
from quantsat.ir.errors import InputError


class Holding(NamedTuple):
    digest: str
    size: int
    used_at: float


class Storage:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        if bool(settings.database_url) != bool(settings.blob_url):
            raise InputError("set QUANTSAT_DATABASE_URL and QUANTSAT_BLOB_URL together, or neither")
        self.scratch = scratch
        self.blobs = BlobStore(settings)
        self.database = Database(settings)
        self._quota = settings.blob_quota

    def check(self) -> None:
        """Raise unless a new job could be stored."""
        with self.database.transaction() as connection:
            connection.execute(sa.select(BLOBS).limit(1))
        self.blobs.check()
        if shutil.disk_usage(self.scratch).free < 2**20:
            raise ServiceError("the server's disk is full", 503)

    def used_bytes(self, owner: str) -> int:
        with self.database.transaction() as connection:
            return _total(connection, owner)

    def holdings(self, owner: str, limit: int, offset: int) -> list[Holding]:
        """An owner's blobs, the largest first."""
        own = sa.select(BLOBS.c.digest, BLOBS.c.size, BLOBS.c.used_at).where(BLOBS.c.owner == owner)
        page = own.order_by(BLOBS.c.size.desc(), BLOBS.c.digest).limit(limit).offset(offset)
        with self.database.transaction() as connection:
            return [Holding(*row) for row in connection.execute(page)]

    def require_room(self, owner: str, size: int = 0, digest: str = "") -> None:
        """Raise unless the owner's quota has room for a blob. One that it has takes no more."""
        with self.database.transaction() as connection:
            self._require_room(connection, Blob(owner, digest), size)

    def store(self, blob: Blob, file: Path, *, within_quota: bool) -> None:
        size = file.stat().st_size
        with self.database.transaction(lock=blob.owner) as connection:
            if within_quota:
                self._require_room(connection, blob, size)
            is_new = not _is_recorded(connection, blob)
            self._record_use(connection, blob, size)
        try:
            self.blobs.move_in(blob, file)
        except (ServiceError, OSError):
            if is_new:
                with self.database.transaction() as connection:
                    connection.execute(sa.delete(BLOBS).where(_row_of(blob)))
            raise

    def keep(self, blob: Blob) -> int | None:
        """A blob's size, if it exists. It will then go on existing for the retention period."""
        if (size := self.blobs.size(blob)) is None:
            return None
        with self.database.transaction() as connection:
            self._record_use(connection, blob, size)
        return self.blobs.size(blob)  # it may have been on its way out

    def remove(self, blob: Blob) -> bool:
        """Whether there was such a blob."""
        exists = self.blobs.size(blob) is not None
        with self.database.transaction() as connection:
            was_recorded = connection.execute(sa.delete(BLOBS).where(_row_of(blob))).rowcount
            self.blobs.delete(blob)
        return exists or bool(was_recorded)

    def remove_blobs(self, unused_since: float, spared: Collection[Blob]) -> None:
        with self.database.transaction() as connection:
            rows = connection.execute(sa.select(BLOBS))
            uses = {Blob(row.owner, row.digest): row.used_at for row in rows}
        # Blobs that are newer than a restored database, or older than its table, have no row.
        for blob in set(self.blobs.all()) - uses.keys():
            self.keep(blob)
        for blob, used_at in uses.items():
            if used_at < unused_since and blob not in spared:
                self._remove_unless_used(blob, unused_since)

    def _remove_unless_used(self, blob: Blob, since: float) -> None:
        unused = sa.delete(BLOBS).where(_row_of(blob), BLOBS.c.used_at < since)
        with self.database.transaction() as connection:
            if connection.execute(unused).rowcount:
                self.blobs.delete(blob)

    def _require_room(self, connection: sa.Connection, blob: Blob, size: int) -> None:
        used = _total(connection, blob.owner)
        if used + size > self._quota and not _is_recorded(connection, blob):
            raise ServiceError(
                f"your blobs would take {used + size:,} bytes, past the quota of {self._quota:,};"
                " delete some on the service's page, or with DELETE /v1/blobs/{sha256}",
                413,
            )

    def _record_use(self, connection: sa.Connection, blob: Blob, size: int) -> None:
        now = time.time()
        insert = self.database.insert(BLOBS).values(**blob._asdict(), size=size, used_at=now)
        connection.execute(
            insert.on_conflict_do_update(index_elements=Blob._fields, set_={"used_at": now})
        )


def _row_of(blob: Blob) -> sa.ColumnElement[bool]:
    return (BLOBS.c.owner == blob.owner) & (BLOBS.c.digest == blob.digest)


def _is_recorded(connection: sa.Connection, blob: Blob) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(_row_of(blob)))))


def _total(connection: sa.Connection, owner: str) -> int:
    sizes = sa.select(sa.func.sum(BLOBS.c.size)).where(BLOBS.c.owner == owner)
    return int(connection.scalar(sizes) or 0)
