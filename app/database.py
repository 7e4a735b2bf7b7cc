"""The service's database, on SQLite or PostgreSQL, and its tables beside the engine's own."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from quantsat.app.errors import ServiceError
from quantsat.app.settings import Settings

_TABLES = sa.MetaData()

# A row's lock keeps its blob from being used and removed at once.
BLOBS = sa.Table(
    "quantsat_blobs_v2",
    _TABLES,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False),
)

JOBS = sa.Table(
    "quantsat_jobs_v2",
    _TABLES,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("run", sa.Text, nullable=False, index=True),
    sa.Column("turn", sa.Integer, nullable=False),
    sa.Column("model_name", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("cancelled", sa.Boolean, nullable=False),
    sa.Index("ix_quantsat_jobs_v2_newest", "owner", "created_at"),
)

WORKERS = sa.Table(
    "quantsat_workers_v2",
    _TABLES,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double, nullable=False),
)


class Database:
    def __init__(self, settings: Settings) -> None:
        self.engine = _connect(settings)
        self._is_postgresql = self.engine.name == "postgresql"

    def create_tables(self) -> None:
        with self.transaction(lock="quantsat") as connection:  # several may start at once
            _TABLES.create_all(connection)

    @contextmanager
    def transaction(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """Transactions that name the same `lock` run one at a time, across all machines."""
        with reaching_database(), self.engine.begin() as connection:
            if lock and self._is_postgresql:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(lock))))
            elif lock:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that can be told what to do on a conflict."""
        return postgresql.insert(table) if self._is_postgresql else sqlite.insert(table)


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
