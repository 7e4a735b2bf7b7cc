"""A `quantsat serve` of the benchmarks' own, on loopback."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event

import httpx
import psutil

from benchmarks.measure import TOOLS, Usage, timed

HOST = "127.0.0.1"
_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Service:
    port: int
    process: psutil.Process
    client: httpx.Client

    @property
    def url(self) -> str:
        return str(self.client.base_url)

    def post(self, route: str, body: bytes) -> None:
        response = self.client.post(route, content=body)
        if not response.is_success:
            sys.exit(f"POST {route} failed:\n{response.text}")

    def usage(self, request: Callable[[], object]) -> Usage:
        """A request's time, and the most memory seen in one of the service's child processes."""
        answered = Event()
        with ThreadPoolExecutor(1) as thread:
            peak = thread.submit(self._watch_memory, answered)
            try:
                seconds, _ = timed(request)
            finally:
                answered.set()
        return Usage(seconds, peak.result())

    def _watch_memory(self, until: Event) -> int:
        peak, ended = 0, False
        while not ended:
            ended = until.wait(_SAMPLE_SECONDS)
            for child in self.process.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, child.memory_info().rss)
        return peak


@contextmanager
def running_service() -> Iterator[Service]:
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    command = [str(TOOLS / "quantsat"), "serve", "--port", str(port)]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
        httpx.Client(
            base_url=f"http://{HOST}:{port}",
            headers={"content-type": "application/json"},
            timeout=None,
            trust_env=False,
        ) as client,
    ):
        try:
            while not _answers(client):
                if server.poll() is not None:
                    sys.exit("`quantsat serve` did not start")
                time.sleep(0.2)
            yield Service(port, psutil.Process(server.pid), client)
        finally:
            server.terminate()


def _answers(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.post("/v1/parse", json={"text": '"test.op"() : () -> ()'}).is_success
    return False
