"""Request bodies, read within their limits."""

from collections.abc import AsyncIterator

import anyio
from fastapi import Request
from starlette.requests import ClientDisconnect

from quantsat.app.errors import ServiceError
from quantsat.app.http.pace import Pace
from quantsat.app.http.routing import service_of

BATCH_BYTES = 2**22


def declared_bytes(request: Request, limit_bytes: int) -> int:
    """The size that a body is said to have, or 0."""
    return _within(int(request.headers.get("content-length", 0)), limit_bytes)


async def batches_of(request: Request, limit_bytes: int) -> AsyncIterator[bytes]:
    """The body in pieces that are worth a thread. All but the last have `BATCH_BYTES` or more."""
    declared_bytes(request, limit_bytes)
    patience_seconds = (await service_of(request)).settings.silence_seconds
    stream, pace, total, batch = request.stream(), Pace(patience_seconds), 0, bytearray()
    while chunk := await _next_chunk(stream, pace):
        total = _within(total + len(chunk), limit_bytes)
        batch += chunk
        if len(batch) >= BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
            pace = Pace(patience_seconds)  # The time that the batch took us is not the client's.
    yield bytes(batch)


async def _next_chunk(stream: AsyncIterator[bytes], pace: Pace) -> bytes:
    try:
        with anyio.fail_after(pace.deadline - anyio.current_time()):
            chunk = await anext(stream, b"")
    except (TimeoutError, ClientDisconnect):
        raise ServiceError("the body stopped arriving, or came too slowly", 408) from None
    pace.received(len(chunk))
    return chunk


def _within(size: int, limit_bytes: int) -> int:
    if size > limit_bytes:
        raise ServiceError(f"the body is past the limit of {limit_bytes:,} bytes", 413)
    return size
