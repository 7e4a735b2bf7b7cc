"""Submitting, reading and cancelling jobs."""

import re
import threading

from quantsat.app.blobs import missing_blob
from quantsat.app.errors import ServiceError
from quantsat.app.jobs.engine import Engine, Entry
from quantsat.app.jobs.models import Job, Kind, State, TradeoffRequest
from quantsat.app.jobs.records import as_job, id_prefix, outcome_of, run_number
from quantsat.app.storage import Storage
from quantsat.solver.digests import code_digest


class JobQueue:
    def __init__(self, engine: Engine, storage: Storage, max_queued: int) -> None:
        self._engine = engine
        self._storage = storage
        self._max_queued = max_queued
        self._admitting = threading.Lock()

    def submit(self, kind: Kind, request: TradeoffRequest) -> Job:
        """The run that an identical request began, if it is of use, or else a new one."""
        for digest in sorted(request.blobs()):
            if self._storage.keep(digest) is None:
                raise missing_blob(digest)
        prefix = id_prefix(kind, request)
        runs = self._engine.find(prefix=prefix, limit=1, whole=True)
        if runs and self._reuse(runs[0]):
            return as_job(runs[0])
        # Servers that race here work out the same id, and the engine keeps one job an id.
        id = f"{prefix}{run_number(runs[0].id) + 1 if runs else 1}"
        with self._admitting:
            if self._engine.find(states=["queued"], offset=self._max_queued - 1, limit=1):
                raise ServiceError(f"the queue is at its limit of {self._max_queued} jobs", 429)
            self._engine.enqueue(id, request.model_dump_json(exclude_defaults=True))
        return self.get(kind, id)

    def get(self, kind: Kind, id: str) -> Job:
        well_formed = re.fullmatch(rf"{kind.name}-[0-9a-f]+-[0-9]+", id)
        found = self._engine.find(ids=[id], whole=True) if well_formed else []
        if not found:
            raise ServiceError(f"there is no {kind.name} job {id!r}", 404)
        return as_job(found[0])

    def cancel(self, kind: Kind, id: str) -> Job:
        if self.get(kind, id).state in ("queued", "running"):
            self._engine.cancel(id)
        return self.get(kind, id)

    def recent(self, kind: Kind, limit: int, offset: int) -> list[Job]:
        found = self._engine.find(prefix=f"{kind.name}-", limit=limit, offset=offset, whole=True)
        return [as_job(entry) for entry in found]

    def count(self, state: State) -> int:
        return len(self._engine.find(states=[state]))

    def _reuse(self, run: Entry) -> bool:
        """Whether a run can answer a new request. A result that can is kept anew."""
        if run.state in ("queued", "running"):
            return True
        outcome = outcome_of(run)
        return (
            outcome.result is not None
            and outcome.code == code_digest()
            and self._engine.touch(run.id)
            and all(self._storage.keep(digest) is not None for digest in outcome.blobs)
        )
