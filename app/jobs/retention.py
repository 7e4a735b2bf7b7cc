"""The retention rule: what nothing has used for the retention period goes."""

import time

from quantsat.app.blobs import Blob
from quantsat.app.cache import prune_cache
from quantsat.app.home import sweep_scratch
from quantsat.app.jobs.engine import Engine
from quantsat.app.jobs.ledger import Ledger
from quantsat.app.jobs.models import UNFINISHED
from quantsat.app.jobs.records import blobs_of
from quantsat.app.settings import Settings
from quantsat.app.storage import Storage

_PAGE = 100


def clean_up(engine: Engine, storage: Storage, settings: Settings) -> None:
    """Remove old finished runs with their jobs, then old blobs that no remaining run names."""
    sweep_scratch(settings.home)
    prune_cache(settings)
    # A job that arrives from here on renews its blobs, which puts them after this time.
    cutoff = time.time() - settings.retention_seconds
    ids = [entry.id for entry in engine.find()]
    needed: set[Blob] = set()
    for start in range(0, len(ids), _PAGE):
        for entry in engine.find(ids=ids[start : start + _PAGE], whole=True):
            if entry.state not in UNFINISHED and entry.updated_at < cutoff:
                # Tickets go first. A run without any is given one, but not the other way round.
                with storage.database.transaction(lock=entry.owner) as connection:
                    Ledger(connection).forget(entry.id)
                engine.delete(entry.id)
            else:
                needed |= blobs_of(entry)
    storage.remove_blobs(unused_since=cutoff, spared=needed)
