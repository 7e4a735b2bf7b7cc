"""Threads for work that may hang, kept apart from those that answer all other requests."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache, partial
from typing import TypeVar

import anyio

from quantsat.app.errors import ServiceError

T = TypeVar("T")

_THREADS = 40  # as many as Starlette has for the rest
# Under the 5 s that probes and scrapers are commonly given.
_PROBE_SECONDS = 3


@cache
def _threads(purpose: str) -> anyio.CapacityLimiter:
    return anyio.CapacityLimiter(_THREADS)


async def with_blobs(work: Callable[[], T]) -> T:
    """Run what reaches the blob store."""
    return await anyio.to_thread.run_sync(work, limiter=_threads("blobs"))


async def each_with_blobs(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (chunk := await with_blobs(partial(next, chunks, None))) is not None:
        yield chunk


async def probe(question: Callable[[], T]) -> T:
    """Ask the database or the blob store something, and take silence for an answer."""
    with anyio.move_on_after(_PROBE_SECONDS):
        return await anyio.to_thread.run_sync(
            question, limiter=_threads("probes"), abandon_on_cancel=True
        )
    raise ServiceError("the database or the blob store does not answer", 503)
