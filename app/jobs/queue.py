"""Submitting, reading and cancelling an owner's jobs."""

import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from quantsat.app.blobs import Blob, missing_blob
from quantsat.app.errors import ServiceError
from quantsat.app.jobs.engine import Engine, Entry
from quantsat.app.jobs.ledger import Ledger, Ticket
from quantsat.app.jobs.models import UNFINISHED, Job, JobRequest, JobSummary, Kind, State
from quantsat.app.jobs.records import (
    Brief,
    as_job,
    as_summary,
    blobs_of,
    brief_of,
    id_prefix,
    outcome_of,
    run_number,
    stored_form,
)
from quantsat.app.jobs.roster import Roster
from quantsat.app.jobs.turns import next_turn
from quantsat.app.storage import Storage
from quantsat.solver.digests import code_digest

_MOST_JOBS_ON_A_RUN = 10_000


class JobQueue:
    def __init__(self, engine: Engine, storage: Storage, max_queued: int) -> None:
        self._engine = engine
        self._storage = storage
        self._max_queued = max_queued
        self._admitting = threading.Lock()
        self.workers = Roster(storage.database)
        # A page asks for its list every second, and an outcome can be megabytes.
        self._brief = lru_cache(1024)(self._read_brief)

    def submit(self, owner: str, kind: Kind, request: JobRequest) -> Job:
        """A job on the run that an identical request of this owner began, or else on a new one."""
        for digest in sorted(request.blobs()):
            if self._storage.keep(Blob(owner, digest)) is None:
                raise missing_blob(digest)
        prefix = id_prefix(owner, kind, request)
        last = max((run_number(run.id) for run in self._engine.find(prefix=prefix)), default=0)
        runs = self._engine.find(ids=[f"{prefix}{last}"], whole=True)
        ticket = self._share(runs[0], request.model_name) if runs else None
        # Servers that race here work out the same id, and the second joins the first.
        ticket = ticket or self._start(owner, f"{prefix}{last + 1}", request)
        return self.get(owner, kind, ticket.id)

    def get(self, owner: str, kind: Kind, id: str) -> Job:
        ticket, run = self._find(owner, kind, id)
        return as_job(ticket, run, self._is_attended([run]))

    def cancel(self, owner: str, kind: Kind, id: str) -> Job:
        """End a job, and with the last job on a run, the run."""
        ticket, run = self._find(owner, kind, id)
        if run.state in UNFINISHED:
            with self._ledger(lock=owner) as ledger:
                ledger.cancel(ticket.id)
                is_wanted = any(not each.cancelled for each in ledger.on_run(run.id))
            if not is_wanted:
                self._engine.cancel(run.id)
        return self.get(owner, kind, id)

    def recent(self, owner: str, kind: Kind | None, limit: int, offset: int) -> list[JobSummary]:
        with self._ledger() as ledger:
            tickets = ledger.newest(owner, f"{kind.name}-" if kind else "", limit, offset)
        runs = {run.id: run for run in self._engine.find(ids=[each.run for each in tickets])}
        is_attended = self._is_attended(runs.values())
        return [
            as_summary(ticket, run, brief, is_attended)
            for ticket in tickets
            if (run := runs.get(ticket.run))
            and (brief := self._brief(run.id, run.created_at, run.state))
        ]

    def count(self, state: State) -> int:
        return len(self._engine.find(states=[state]))

    def needing(self, blob: Blob) -> str | None:
        """An unfinished run that reads a blob."""
        own = [run.id for run in self._engine.find(states=UNFINISHED) if run.owner == blob.owner]
        runs = self._engine.find(ids=own, whole=True)
        return next((run.id for run in runs if blob in blobs_of(run)), None)

    def adopt(self, runs: list[Entry]) -> None:
        """Give a ticket to each run that has none. In format version 1, a job was its run."""
        with self._ledger(lock="quantsat adoption") as ledger:
            known = ledger.runs()
            for run in (run for run in runs if run.id not in known):
                ledger.add(Ticket(run.id, run.owner, run.id, run.turn, None, run.created_at))

    @contextmanager
    def _ledger(self, lock: str | None = None) -> Iterator[Ledger]:
        with self._storage.database.transaction(lock) as connection:
            yield Ledger(connection)

    def _find(self, owner: str, kind: Kind, id: str) -> tuple[Ticket, Entry]:
        """Another owner's job is as absent as one that never was."""
        named = re.fullmatch(rf"({kind.name}-[0-9a-f]+-[0-9]+)(-[0-9a-f]+)?", id)
        runs = self._engine.find(ids=[named[1]] if named else [], whole=True)
        if runs and runs[0].owner == owner:
            with self._ledger() as ledger:
                ticket = ledger.find(owner, id)
            if ticket:
                return ticket, runs[0]
            if id == runs[0].id:
                self.adopt(runs)
                return self._find(owner, kind, id)
        raise ServiceError(f"there is no {kind.name} job {id!r}", 404)

    def _is_attended(self, runs: Iterable[Entry]) -> bool:
        return all(run.state not in UNFINISHED for run in runs) or self.workers.count() > 0

    def _read_brief(self, id: str, created_at: float, state: State) -> Brief | None:
        """The arguments after `id` are there to tell a cached answer from a stale one."""
        return next(map(brief_of, self._engine.find(ids=[id], whole=True)), None)

    def _share(self, run: Entry, model_name: str | None) -> Ticket | None:
        """A job on a run, if that run can answer a new request."""
        is_done = run.state not in UNFINISHED
        if is_done and not self._renew_result(run):
            return None
        with self._ledger(lock=run.owner) as ledger:
            tickets = ledger.on_run(run.id)
            live = [each for each in tickets if not each.cancelled]
            # A finished job cannot be cancelled, so those who ask for its result may share it.
            if is_done and (alike := [each for each in live if each.model_name == model_name]):
                return alike[0]
            return _join(ledger, tickets, model_name) if live or (is_done and tickets) else None

    def _start(self, owner: str, run: str, request: JobRequest) -> Ticket:
        self._storage.require_room(owner)
        with self._admitting:
            unfinished = self._engine.find(states=UNFINISHED)
            queued = sum(each.owner == owner and each.state == "queued" for each in unfinished)
            with self._ledger(lock=owner) as ledger:
                if tickets := ledger.on_run(run):
                    return _join(ledger, tickets, request.model_name)
                if queued >= self._max_queued:
                    raise ServiceError(f"your queue is at its limit of {queued} jobs", 429)
                turn = next_turn(owner, unfinished, ledger)
                self._engine.enqueue(ledger.connection, run, owner, turn, stored_form(request))
                return ledger.add(Ticket(run, owner, run, turn, request.model_name, time.time()))

    def _renew_result(self, run: Entry) -> bool:
        """Whether a finished run has a result for today's code. If so, it is kept anew."""
        outcome = outcome_of(run)
        blobs = (Blob(run.owner, digest) for digest in outcome.blobs)
        return (
            outcome.result is not None
            and outcome.code == code_digest()
            and self._engine.touch(run.id)
            and all(self._storage.keep(blob) is not None for blob in blobs)
        )


def _join(ledger: Ledger, tickets: list[Ticket], model_name: str | None) -> Ticket:
    if len(tickets) >= _MOST_JOBS_ON_A_RUN:
        raise ServiceError(f"{len(tickets):,} jobs already wait for this same work", 429)
    first = tickets[0]
    id = f"{first.run}-{secrets.token_hex(6)}"
    return ledger.add(Ticket(id, first.owner, first.run, first.turn, model_name, time.time()))
