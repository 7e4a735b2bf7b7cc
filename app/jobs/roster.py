"""Which workers are alive. Time is the database's, so the machines' clocks need not agree."""

import sqlalchemy as sa

from quantsat.app.database import WORKERS, Database

_NOW = sa.extract("epoch", sa.func.now())


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database

    def renew(self, worker: str, seconds: float) -> None:
        """Count a worker as alive for so long from now, and forget those whose time is up."""
        until = {"alive_until": _NOW + seconds}
        insert = self._database.insert(WORKERS).values(name=worker, **until)
        with self._database.transaction(lock="quantsat workers") as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=until))
            connection.execute(sa.delete(WORKERS).where(WORKERS.c.alive_until <= _NOW))

    def count(self) -> int:
        alive = sa.select(sa.func.count()).where(WORKERS.c.alive_until > _NOW)
        with self._database.transaction() as connection:
            return connection.execute(alive).scalar_one()
