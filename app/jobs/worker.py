"""Runs jobs in child processes, vouches for them, and takes over those of silent workers."""

import hashlib
import socket
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from quantsat.app.children import Child, CrashError, Limits, Stopped
from quantsat.app.errors import ServiceError
from quantsat.app.jobs.engine import Engine, Entry
from quantsat.app.jobs.models import TradeoffRequest
from quantsat.app.jobs.records import Outcome, kind_of
from quantsat.app.jobs.work import work
from quantsat.app.logs import event
from quantsat.app.problems import as_problem
from quantsat.app.settings import Settings
from quantsat.app.storage import Storage
from quantsat.solver.digests import code_digest

# A child may be killed, or the blob store be away, through no fault of the job.
_TRIES = 3


@dataclass(eq=False)
class _Run:
    id: str
    step: str = "start"
    progress: float = 0
    stop: threading.Event = field(default_factory=threading.Event)

    def advance(self, step: str, progress: float) -> None:
        self.step, self.progress = step, float(progress)


class Worker:
    def __init__(self, engine: Engine, storage: Storage, settings: Settings) -> None:
        self._engine = engine
        self._storage = storage
        self._settings = settings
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

    def stop(self) -> None:
        """Let running jobs finish if they do so soon. The others run again, here or elsewhere."""
        self._engine.stop(self._settings.shutdown_seconds if self._runs else 0)
        self._stopping = True
        for run in self._runs.copy():
            run.stop.set()

    def oversee(self) -> None:
        """One round of heartbeats, which stops what was cancelled and takes over what is silent."""
        runs, heard, self._heard = self._runs.copy(), self._heard, {}  # an outage is not silence
        running = self._engine.find(states=["running"])
        ours = {entry.id for entry in running if entry.worker == self.name}
        for run in runs:
            if run.id in ours:
                self._engine.touch(run.id, step=run.step, progress=run.progress)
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

    def _handle(self, id: str, request: str) -> str:
        run = _Run(id)
        self._runs.add(run)
        event("job started", job=id, worker=self.name)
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

    def _persevere(self, run: _Run, request: TradeoffRequest) -> Outcome:
        for tries in range(1, _TRIES):
            try:
                return self._attempt(run, request)
            except ServiceError as error:
                event("job tried again", job=run.id, why=error.message)
                run.stop.wait(0 if isinstance(error, CrashError) else 5 * tries)
        try:
            return self._attempt(run, request)
        except CrashError as error:
            raise CrashError(f"the job was tried {_TRIES} times; {error.message}") from None

    def _attempt(self, run: _Run, request: TradeoffRequest) -> Outcome:
        if self._stopping or run.stop.is_set():
            raise Stopped
        limits = Limits(self._settings.job_seconds, self._settings.job_memory)
        with TemporaryDirectory(dir=self._storage.scratch) as folder, closing(Child()) as child:
            task = partial(work, request, self._settings, Path(folder))
            result, files = child.call(task, limits, run.stop, run.advance)
            for digest, file in files.items():
                self._storage.store(digest, file)
        return Outcome(result=result.model_dump(mode="json"), blobs=list(files), code=self._code)
