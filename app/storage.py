"""Where a service keeps things: its database, its blobs and its scratch folder."""

import errno
import fcntl
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from quantsat.app.blobs import BlobStore
from quantsat.app.errors import ServiceError
from quantsat.app.settings import Settings
from quantsat.ir.errors import InputError

# When each blob was last used. A row's lock keeps its blob from being used and removed at once.
_USES = sa.Table(
    "quantsat_blob_uses_v1",
    sa.MetaData(),
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("used_at", sa.Double, nullable=False),
)


class Storage:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        if bool(settings.database_url) != bool(settings.blob_url):
            raise InputError("set QUANTSAT_DATABASE_URL and QUANTSAT_BLOB_URL together, or neither")
        self.scratch = scratch
        self.blobs = BlobStore(settings)
        self.database = _connect(settings)

    def create_tables(self) -> None:
        with reaching_database(), self.database.begin() as connection:
            if self.database.name == "postgresql":  # several machines may start at once
                connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('quantsat'))"))
            connection.execute(sa.schema.CreateTable(_USES, if_not_exists=True))

    def check(self) -> None:
        """Raise unless a new job could be stored."""
        with reaching_database(), self.database.connect() as connection:
            connection.execute(sa.select(_USES).limit(1))
        self.blobs.size("0" * 64)
        if shutil.disk_usage(self.scratch).free < 2**20:
            raise ServiceError("the server's disk is full", 503)

    def store(self, digest: str, file: Path) -> None:
        self._record_use([digest])
        self.blobs.move_in(digest, file)

    def keep(self, digest: str) -> int | None:
        """A blob's size, if it exists. It will then go on existing for the retention period."""
        if self.blobs.size(digest) is None:
            return None
        self._record_use([digest])
        return self.blobs.size(digest)  # it may have been on its way out

    def remove_blobs(self, unused_since: float, spared: Collection[str]) -> None:
        with reaching_database():
            with self.database.connect() as connection:
                uses = {row.digest: row.used_at for row in connection.execute(sa.select(_USES))}
            # Blobs that are newer than a restored database have no row.
            self._record_use(set(self.blobs.digests()) - uses.keys())
            for digest, used_at in uses.items():
                if used_at < unused_since and digest not in spared:
                    self._remove_unless_used(digest, unused_since)

    def _remove_unless_used(self, digest: str, since: float) -> None:
        unused = sa.delete(_USES).where(_USES.c.digest == digest, _USES.c.used_at < since)
        with self.database.begin() as connection:
            if connection.execute(unused).rowcount:
                self.blobs.delete(digest)

    def _record_use(self, digests: Iterable[str]) -> None:
        now = time.time()
        dialect = postgresql if self.database.name == "postgresql" else sqlite
        upsert = dialect.insert(_USES).on_conflict_do_update(
            index_elements=["digest"], set_={"used_at": now}
        )
        if rows := [{"digest": digest, "used_at": now} for digest in sorted(digests)]:
            with reaching_database(), self.database.begin() as connection:
                connection.execute(upsert, rows)


@contextmanager
def reaching_database() -> Iterator[None]:
    """Turn the database's failures into ones that say what is wrong."""
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.TimeoutError) as error:
        code = getattr(getattr(error, "orig", None), "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, "the disk is full") from error
        raise ServiceError("the job database is unavailable", 503) from error


@contextmanager
def claim_scratch(home: Path) -> Iterator[Path]:
    """An empty folder that no live process holds: after a restart, the same one as before."""
    (home / "scratch").mkdir(parents=True, exist_ok=True)
    for slot in count():
        folder = home / "scratch" / str(slot)
        with folder.with_suffix(".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            yield folder
            return


def _connect(settings: Settings) -> sa.Engine:
    if settings.database_url:
        url = sa.make_url(settings.database_url.get_secret_value())
        return sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={"connect_timeout": 5},
        )
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(settings.home / "jobs.sqlite")),
        connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode=WAL")  # readers never wait for a writer
        connection.execute("PRAGMA foreign_keys=ON")

    return engine
