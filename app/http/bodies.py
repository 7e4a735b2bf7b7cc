"""Request bodies, read within their limits."""

from collections.abc import AsyncIterator

import anyio
from fastapi import Request
from starlette.requests import ClientDisconnect

from quantsat.app.errors import ServiceError

_SILENCE_SECONDS = 60


async def chunks_of(request: Request, limit_bytes: int) -> AsyncIterator[bytes]:
    too_large = ServiceError(f"the body is past the limit of {limit_bytes:,} bytes", 413)
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    stream, total = request.stream(), 0
    while True:
        try:
            with anyio.fail_after(_SILENCE_SECONDS):
                chunk = await anext(stream, None)
        except (TimeoutError, ClientDisconnect):
            raise ServiceError("the body stopped arriving", 408) from None
        if chunk is None:
            return
        total += len(chunk)
        if total > limit_bytes:
            raise too_large
        yield chunk
