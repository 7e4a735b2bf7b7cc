"""Whose each job is, and which run does its work. Identical requests are jobs on one run."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from quantsat.app.database import JOBS


@dataclass(frozen=True)
class Ticket:
    """A job, apart from its run."""

    id: str
    owner: str
    run: str
    turn: int
    """Its run's place in the queue."""
    model_name: str | None
    created_at: float
    cancelled: bool = False


class Ledger:
    """The tickets, as one transaction sees them."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    def add(self, ticket: Ticket) -> Ticket:
        self.connection.execute(sa.insert(JOBS).values(asdict(ticket)))
        return ticket

    def find(self, owner: str, id: str) -> Ticket | None:
        found = self._read(sa.select(JOBS).where(JOBS.c.owner == owner, JOBS.c.id == id))
        return found[0] if found else None

    def newest(self, owner: str, prefix: str, limit: int, offset: int) -> list[Ticket]:
        own = sa.select(JOBS).where(JOBS.c.owner == owner, JOBS.c.id.startswith(prefix))
        ordered = own.order_by(JOBS.c.created_at.desc(), JOBS.c.id)
        return self._read(ordered.limit(limit).offset(offset))

    def on_run(self, run: str) -> list[Ticket]:
        """The oldest first."""
        return self._read(sa.select(JOBS).where(JOBS.c.run == run).order_by(JOBS.c.created_at))

    def runs(self) -> set[str]:
        return set(self.connection.scalars(sa.select(JOBS.c.run)))

    def last_turn(self, owner: str | None = None) -> int:
        """Of one owner, or of all."""
        turns = sa.select(sa.func.max(JOBS.c.turn)).where(~JOBS.c.cancelled)
        return self.connection.scalar(turns.where(JOBS.c.owner == owner) if owner else turns) or 0

    def cancel(self, id: str) -> None:
        self.connection.execute(sa.update(JOBS).where(JOBS.c.id == id).values(cancelled=True))

    def forget(self, run: str) -> None:
        self.connection.execute(sa.delete(JOBS).where(JOBS.c.run == run))

    def _read(self, query: sa.Executable) -> list[Ticket]:
        return [Ticket(**row) for row in self.connection.execute(query).mappings()]
