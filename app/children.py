"""Child processes, in which all of a service's real work runs, so that it can be stopped."""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar

import psutil

from quantsat.app.errors import ServiceError
from quantsat.ir.errors import LimitError, QuantsatError
from quantsat.solver.progress import Progress, quietly

T = TypeVar("T")

_CONTEXT = multiprocessing.get_context("forkserver")
_CHECK_SECONDS = 0.05


class Stopped(BaseException):
    """Nobody wants the answer any more. It is no `Exception`, so nothing records it as one."""


class CrashError(ServiceError):
    """A child process died."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_bytes: int


def preload(modules: Sequence[str]) -> None:
    """Import modules once, in the background, into the process that children are forked from."""
    _CONTEXT.set_forkserver_preload(list(modules))
    multiprocessing.forkserver.ensure_running()


class Child:
    """A process that runs one function at a time, and never outlives its parent."""

    def __init__(self, *, brief: bool = False) -> None:
        """For `brief` calls, garbage is collected between calls, and not during them."""
        self._pipe, far_end = _CONTEXT.Pipe()
        self._handle = _CONTEXT.Process(target=_serve, args=(far_end, brief))
        self._handle.start()
        far_end.close()
        self._process = psutil.Process(self._handle.pid)

    @property
    def alive(self) -> bool:
        # An idle child says nothing, so anything to read is the end of the pipe.
        return not self._pipe.closed and not self._pipe.poll()

    def call(
        self,
        function: Callable[[Progress], T],
        limits: Limits,
        stop: threading.Event,
        progress: Progress = quietly,
    ) -> T:
        """Run a function there. A limit, a crash or `stop` ends the child along with the call."""
        try:
            self._pipe.send(function)
            kind, content = self._await_outcome(limits, stop, progress)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            self.close()
            raise CrashError(f"the process doing the work {self._fate()}") from None
        except BaseException:
            self.close()
            raise
        if kind == "error":
            assert isinstance(content, Exception)
            raise content
        return content  # type: ignore[return-value]

    def close(self, wait: bool = True) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*self._process.children(recursive=True), self._process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        if wait:
            self._handle.join()
        self._pipe.close()

    def _await_outcome(
        self, limits: Limits, stop: threading.Event, progress: Progress
    ) -> tuple[str, object]:
        deadline = time.monotonic() + limits.seconds
        while not stop.is_set():
            if self._pipe.poll(_CHECK_SECONDS):
                kind, content = self._pipe.recv()
                if kind != "progress":
                    return kind, content
                progress(*content)
            if time.monotonic() > deadline:
                raise LimitError(f"the work ran past the server's limit of {limits.seconds:g} s")
            # Watched, not set as an rlimit: libraries hide a failed allocation behind other errors.
            if self._process.memory_info().rss > limits.memory_bytes:
                raise LimitError(
                    f"the work needs more than the server's limit of"
                    f" {limits.memory_bytes / 2**20:,.0f} MiB of memory"
                )
        raise Stopped

    def _fate(self) -> str:
        code = self._handle.exitcode or 0
        if code == -signal.SIGKILL:
            return "was killed (SIGKILL), as happens when a machine runs out of memory"
        return f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"


def _serve(pipe: Connection, brief: bool) -> None:
    # A signal to the whole process group must leave the parent to shut down in good order.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sending = threading.Lock()

    def progress(step: str, fraction: float) -> None:
        with sending:
            pipe.send(("progress", (step, fraction)))

    gc.freeze()
    if brief:
        gc.disable()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_outcome(pipe.recv(), progress))
            gc.collect()


def _outcome(function: Callable[[Progress], object], progress: Progress) -> tuple[str, object]:
    try:
        return "result", function(progress)
    except (QuantsatError, OSError) as error:
        return "error", error
    except MemoryError:
        return "error", LimitError("the work needs more memory than the server has")
    except Exception:
        return "error", RuntimeError(traceback.format_exc())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
