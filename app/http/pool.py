"""The child processes that answer calls, so that a heavy request holds up no other."""

import asyncio
import threading
import time
from collections import deque
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import anyio
from fastapi import Request

from quantsat.app.children import Child, Limits, Stopped
from quantsat.app.errors import ServiceError
from quantsat.app.http.bodies import chunks_of
from quantsat.app.http.calls import answer
from quantsat.app.settings import Settings

_LARGE_BODY_BYTES = 2**20

# After a longer call, a new child is ready sooner than the old one would have tidied its memory.
_LONGEST_REUSED_SECONDS = 0.5

# One child tidies its memory while the other answers the same client's next call.
_TAKING_TURNS = 2


class Pool:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._scratch = scratch
        self._limits = Limits(settings.request_seconds, settings.request_memory)
        self._idle = deque(Child() for _ in range(_TAKING_TURNS))
        self._taking = threading.Lock()
        self._admitted = 0
        self._closed = False
        self._processes = anyio.CapacityLimiter(settings.request_processes)
        # Large requests leave half of the processes to small ones, and wait with bodies unread.
        self._large = anyio.Semaphore(settings.request_processes // 2)

    async def answer(self, name: str, request: Request) -> bytes:
        if self._admitted >= self._settings.max_requests:
            raise ServiceError(f"the server is at its limit of {self._admitted} requests", 429)
        self._admitted += 1
        try:
            async with AsyncExitStack() as held:
                return await self._run(name, await self._read(request, held), request)
        finally:
            self._admitted -= 1

    def close(self) -> None:
        self._closed = True
        with self._taking:
            while self._idle:
                self._idle.pop().close()

    async def _read(self, request: Request, held: AsyncExitStack) -> bytes:
        chunks, size = [], 0
        async for chunk in chunks_of(request, self._settings.max_body):
            if size <= _LARGE_BODY_BYTES < size + len(chunk):
                await held.enter_async_context(self._large)
            size += len(chunk)
            chunks.append(chunk)
        return b"".join(chunks)

    async def _run(self, name: str, body: bytes, request: Request) -> bytes:
        stop = threading.Event()
        # Once the body is read, the next message is that the client has left.
        departure = asyncio.ensure_future(request.receive())
        departure.add_done_callback(lambda _: stop.set())
        try:
            return await anyio.to_thread.run_sync(
                self._call, name, body, stop, limiter=self._processes, abandon_on_cancel=True
            )
        finally:
            departure.cancel()

    def _call(self, name: str, body: bytes, stop: threading.Event) -> bytes:
        child, started = self._take_child(), time.monotonic()
        try:
            task = partial(answer, name, body, self._settings, self._scratch)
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
                while len(self._idle) < _TAKING_TURNS:
                    self._idle.append(Child())
                if (child := self._idle.popleft()).alive:
                    return child
                child.close()
        raise ServiceError("the server is shutting down", 503)
