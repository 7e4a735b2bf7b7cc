"""The child processes that answer calls, so that a heavy request holds up no other."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
from fastapi import Request

from quantsat.app.children import Child, Limits, Stopped
from quantsat.app.errors import ServiceError
from quantsat.app.http.bodies import BATCH_BYTES, batches_of
from quantsat.app.http.calls import answer
from quantsat.app.http.routing import owner_of
from quantsat.app.settings import Settings
from quantsat.solver.progress import Progress

_Task = Callable[[Progress], bytes]

_LARGE_BODY_BYTES = 2**20

# After a longer call, a new child is ready sooner than the old one would have tidied its memory.
_LONGEST_REUSED_SECONDS = 0.5


class Pool:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._scratch = scratch
        self._limits = Limits(settings.request_seconds, settings.request_memory)
        self._idle = [Child(brief=True)]
        self._taking = threading.Lock()
        self._admitted: Counter[str] = Counter()
        self._closed = False
        self._processes = anyio.CapacityLimiter(settings.request_processes)
        # Large requests leave half of the processes to small ones.
        self._large = anyio.Semaphore(settings.request_processes // 2)

    async def answer(self, name: str, request: Request) -> bytes:
        owner, most = await owner_of(request), self._settings.max_requests
        if self._admitted[owner] >= most:
            raise ServiceError(f"you are at the limit of {most} requests at once", 429)
        self._admitted[owner] += 1
        try:
            async with AsyncExitStack() as held:
                body = await self._read(request, held)
                if isinstance(body, Path) or len(body) > _LARGE_BODY_BYTES:
                    await held.enter_async_context(self._large)
                task = partial(answer, name, body, owner, self._settings, self._scratch)
                return await self._run(task, request)
        finally:
            self._admitted[owner] -= 1

    def close(self) -> None:
        self._closed = True
        with self._taking:
            while self._idle:
                self._idle.pop().close()

    async def _read(self, request: Request, held: AsyncExitStack) -> bytes | Path:
        """The whole body. A long one waits on disk, so any number may arrive at their own pace."""
        batches = batches_of(request, self._settings.max_body)
        if len(first := await anext(batches)) < BATCH_BYTES:
            return first
        file = Path(held.enter_context(TemporaryDirectory(dir=self._scratch)), "body")
        async with await anyio.open_file(file, "wb") as stream:
            await stream.write(first)
            async for batch in batches:
                await stream.write(batch)
        return file

    async def _run(self, task: _Task, request: Request) -> bytes:
        stop = threading.Event()
        # Once the body is read, the next message is that the client has left.
        departure = asyncio.ensure_future(request.receive())
        departure.add_done_callback(lambda _: stop.set())
        try:
            return await anyio.to_thread.run_sync(
                self._call, task, stop, limiter=self._processes, abandon_on_cancel=True
            )
        finally:
            departure.cancel()

    def _call(self, task: _Task, stop: threading.Event) -> bytes:
        child, started = self._take_child(), time.monotonic()
        try:
            return child.call(task, self._limits, stop)
        except Stopped:
            raise ServiceError("the client left before the answer", 408) from None
        finally:
            self._release(child, time.monotonic() - started)

    def _release(self, child: Child, seconds: float) -> None:
        with self._taking:
            if not self._closed and seconds < _LONGEST_REUSED_SECONDS:
                self._idle.append(child)
            else:
                child.close(wait=False)

    def _take_child(self) -> Child:
        with self._taking:
            while not self._closed:
                if (child := self._idle.pop() if self._idle else Child(brief=True)).alive:
                    return child
                child.close()
        raise ServiceError("the server is shutting down", 503)
