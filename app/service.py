"""Starts and stops the parts that `quantsat serve` and `quantsat worker` have in common."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from quantsat.app.home import claim_scratch
from quantsat.app.jobs.engine import Engine
from quantsat.app.jobs.queue import JobQueue
from quantsat.app.jobs.retention import clean_up
from quantsat.app.jobs.worker import Worker
from quantsat.app.logs import event
from quantsat.app.settings import Settings
from quantsat.app.storage import Storage

_HEARTBEAT_SECONDS = 0.5
_CLEAN_UP_SECONDS = 3600


@dataclass(frozen=True)
class Service:
    settings: Settings
    storage: Storage
    jobs: JobQueue


@contextmanager
def running_service(settings: Settings) -> Iterator[Service]:
    with ExitStack() as stack:
        storage = Storage(settings, stack.enter_context(claim_scratch(settings.home)))
        stack.callback(storage.database.engine.dispose)
        storage.database.create_tables()
        engine = Engine(storage.database.engine, settings)
        jobs = JobQueue(engine, storage, settings.max_queue)
        worker = Worker(engine, storage, settings)

        # Heartbeats are the last to stop, since jobs go on while the worker winds down.
        stopped = threading.Event()
        stack.callback(stopped.set)
        stack.callback(worker.stop)
        worker.start()
        jobs.adopt(engine.find())
        _repeat("roll call", worker.report_in, settings.takeover_seconds / 6, stopped)
        _repeat("heartbeat", worker.oversee, _HEARTBEAT_SECONDS, stopped)
        period = min(_CLEAN_UP_SECONDS, settings.retention_seconds)
        _repeat("clean-up", lambda: clean_up(engine, storage, settings), period, stopped)
        yield Service(settings, storage, jobs)
        event("stopping")


def stop_requests() -> threading.Event:
    """An event that SIGINT, SIGTERM and SIGHUP set, in place of ending the process."""
    requested = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: requested.set())
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as by nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    return requested


def run_worker(settings: Settings) -> None:
    stop = stop_requests()
    with running_service(settings):
        event("waiting for jobs")
        stop.wait()


def _repeat(name: str, chore: Callable[[], None], seconds: float, stopped: threading.Event) -> None:
    def loop() -> None:
        failing = False
        while not stopped.is_set():
            try:
                chore()
                failing = False
            except Exception as error:
                if not failing:  # once an outage
                    event(f"{name} failed", error)
                failing = True
            stopped.wait(seconds)

    threading.Thread(target=loop, name=name, daemon=True).start()
