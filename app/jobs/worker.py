"""Runs jobs in child processes, vouches for them, and takes over those of silent workers."""

import hashlib
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from quantsat.app.blobs import Blob
from quantsat.app.cache import prune_cache
from quantsat.app.children import Child, CrashError, Limits, Stopped
from quantsat.app.errors import ServiceError
from quantsat.app.jobs.engine import Engine, Entry
from quantsat.app.jobs.models import JobRequest
from quantsat.app.jobs.records import Outcome, kind_of
from quantsat.app.jobs.roster import Roster
from quantsat.app.jobs.work import FETCH, work
from quantsat.app.logs import event
from quantsat.app.problems import as_problem
from quantsat.app.settings import Settings
from quantsat.app.storage import Storage
from quantsat.ir.errors import LimitError
from quantsat.solver.digests import code_digest
from quantsat.solver.records import Record

T = TypeVar("T")

# A child may be killed through no fault of the job.
_TRIES = 3
_OUTAGE_PAUSE_SECONDS = 2
_ENOUGH_FOR_A_PACE = 0.15


@dataclass(eq=False)
class _Run:
    id: str
    owner: str
    step: str = "start"
    progress: float = 0
    waiting_for: str | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float | None:
        if self.progress < _ENOUGH_FOR_A_PACE:
            return None
        return round((time.monotonic() - self.started) * (1 / self.progress - 1))

    def advance(self, step: str, progress: float) -> None:
        self.step, self.progress = step, float(progress)


class Worker:
    def __init__(self, engine: Engine, storage: Storage, settings: Settings) -> None:
        self._engine = engine
        self._storage = storage
        self._settings = settings
        self._roster = Roster(storage.database)
        self._runs: set[_Run] = set()
        self._stopping = False
        self._code = code_digest()  # now, since an upgrade may replace the files under us
        # For each running job, its last heartbeat and when this process first saw that one.
        self._heard: dict[tuple[str, float], float] = {}
        # The same after a restart, so that a worker resumes its own jobs at once.
        folder = hashlib.sha256(bytes(storage.scratch)).hexdigest()[:8]
        self.name = f"{socket.gethostname()}-{folder}"

    def start(self) -> None:
        self._engine.start(self.name, self._handle)
        with suppress(OSError):  # Passes are answered even on a full disk.
            self.report_in()

    def report_in(self) -> None:
        """Count as alive for as long as this worker's jobs would be left to it."""
        if self._settings.jobs:
            seconds = 0 if self._stopping else self._settings.takeover_seconds
            self._roster.renew(self.name, seconds)

    def stop(self) -> None:
        """Let running jobs finish if they do so soon. The others run again, here or elsewhere."""
        self._engine.stop(self._settings.shutdown_seconds if self._runs else 0)
        self._stopping = True
        for run in self._runs.copy():
            run.stop.set()
        with suppress(ServiceError, OSError):  # Its time runs out in any case.
            self.report_in()

    def oversee(self) -> None:
        """One round of heartbeats, which stops what was cancelled and takes over what is silent."""
        runs, heard, self._heard = self._runs.copy(), self._heard, {}  # an outage is not silence
        running = self._engine.find(states=["running"])
        ours = {entry.id for entry in running if entry.worker == self.name}
        for run in runs:
            if run.id in ours:
                self._engine.touch(
                    run.id,
                    step=run.step,
                    progress=run.progress,
                    seconds_left=run.seconds_left,
                    waiting_for=run.waiting_for,
                )
            else:
                run.stop.set()
        self._take_over_silent(running, heard)

    def _take_over_silent(
        self, running: list[Entry], heard: dict[tuple[str, float], float]
    ) -> None:
        # Silence is timed on this machine alone, so clocks need not agree.
        now = time.monotonic()
        for entry in running:
            heartbeat = (entry.id, entry.updated_at)
            since = self._heard[heartbeat] = heard.get(heartbeat, now)
            if now - since > self._settings.takeover_seconds and entry.worker:
                event("job taken over", job=entry.id, silent_worker=entry.worker)
                self._engine.take_from(entry.worker)

    def _handle(self, id: str, owner: str, request: str) -> str:
        run = _Run(id, owner)
        self._runs.add(run)
        event("job started", job=id, owner=owner, worker=self.name)
        started = time.monotonic()
        try:
            outcome = self._persevere(run, kind_of(id).request.model_validate_json(request))
        except Stopped:
            event("job stopped", job=id)
            raise
        except Exception as error:
            outcome = Outcome(error=(problem := as_problem(error)))
            event(
                "job failed", error if problem.status >= 500 else None, job=id, why=problem.detail
            )
        else:
            event("job succeeded", job=id, seconds=round(time.monotonic() - started, 3))
        finally:
            self._runs.remove(run)
        return outcome.model_dump_json()

    def _persevere(self, run: _Run, request: JobRequest) -> Outcome:
        attempt = partial(self._despite_outages, run, partial(self._attempt, run, request))
        for _ in range(_TRIES - 1):
            try:
                return attempt()
            except CrashError as error:
                event("job tried again", job=run.id, why=error.message)
        try:
            return attempt()
        except CrashError as error:
            raise CrashError(f"the job was tried {_TRIES} times; {error.message}") from None

    def _despite_outages(self, run: _Run, action: Callable[[], T]) -> T:
        """Wait for the blob store and the database, for as long as the job is wanted."""
        while not (self._stopping or run.stop.is_set()):
            try:
                self._storage.blobs.check()
                run.waiting_for = None
                return action()
            except ServiceError as error:
                if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
                if not run.waiting_for:
                    event("job waits", job=run.id, why=error.message)
                run.waiting_for = "storage"
                run.stop.wait(_OUTAGE_PAUSE_SECONDS)
        raise Stopped

    def _attempt(self, run: _Run, request: JobRequest) -> Outcome:
        with TemporaryDirectory(dir=self._storage.scratch) as folder:
            result, files = self._work_in_child(run, request, Path(folder))
            for digest, file in files.items():
                # Work that is done is not thrown away. It is the next job that a quota refuses.
                blob = Blob(run.owner, digest)
                store = partial(self._storage.store, blob, file, within_quota=False)
                self._despite_outages(run, store)
        return Outcome(result=result.model_dump(mode="json"), blobs=list(files), code=self._code)

    def _work_in_child(
        self, run: _Run, request: JobRequest, folder: Path
    ) -> tuple[Record, dict[str, Path]]:
        limits = Limits(self._settings.job_seconds, self._settings.job_memory)
        task = partial(work, run.owner, request, self._settings, folder)
        try:
            with closing(Child()) as child:
                return child.call(task, limits, run.stop, run.advance)
        except LimitError:
            if run.step == FETCH:
                self._storage.blobs.check()  # The time may have gone on a store that hangs.
            raise
        finally:
            prune_cache(self._settings)
