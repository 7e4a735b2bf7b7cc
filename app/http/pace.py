"""How long a client may take to send, so that a slow one cannot hold a connection for ever."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

# Far below any real link: a model of 10 MB would take three hours.
_LEAST_BYTES_PER_SECOND = 1000
_HEAD_SECONDS = 10


class Pace:
    """A deadline that each byte puts off a little, up to `patience_seconds` from now."""

    def __init__(self, patience_seconds: float) -> None:
        self._patience_seconds = patience_seconds
        self._now = asyncio.get_running_loop().time
        self.deadline = self._now() + patience_seconds

    def received(self, count: int) -> None:
        earned = self.deadline + count / _LEAST_BYTES_PER_SECOND
        self.deadline = min(earned, self._now() + self._patience_seconds)


def paced_protocol(patience_seconds: float) -> type[H11Protocol]:
    class PacedProtocol(H11Protocol):
        """Watches what no route reads: a request's head, and the rest of a body that was refused.

        Uvicorn's own timer runs only between requests, and a single byte stops it.
        """

        _pace: Pace | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._watch(0)

        def data_received(self, data: bytes) -> None:
            earlier = self.cycle
            super().data_received(data)
            if self.cycle is not earlier:
                self._pace = None
            elif self.cycle is None or self.cycle.response_complete:
                self._watch(len(data))

        def _watch(self, count: int) -> None:
            if self._pace is None:
                self._pace = Pace(min(patience_seconds, _HEAD_SECONDS))
                self._enforce(self._pace)
            self._pace.received(count)

        def _enforce(self, pace: Pace) -> None:
            if pace is self._pace and self.loop.time() < pace.deadline:
                self.loop.call_at(pace.deadline, self._enforce, pace)
            elif pace is self._pace:
                self.transport.close()

    return PacedProtocol
