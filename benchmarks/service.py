"""Latency of small passes from many clients, on an idle service and while it quantizes a model.

From the repository's root: python -m benchmarks.service MODEL.onnx SAMPLES.npz
"""

import argparse
import http.client
import json
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from tests.app.inputs import additions
from tests.app.servers import Server, wait_for

PATH = "/v1/passes/hal-canonicalize"
OPS = 100


def keep_calling(port: int, path: str, body: bytes | None, stop: Event) -> tuple[list[float], int]:
    """The seconds that each good answer took, and the number of errors."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    seconds, errors = [], 0
    while not stop.wait(0 if body else 0.05):
        started = time.perf_counter()
        try:
            connection.request("POST" if body else "GET", path, body)
            response = connection.getresponse()
            good = bool(response.read()) and response.status == 200
        except (OSError, http.client.HTTPException):
            connection.close()
            good = False
        if good:
            seconds.append(time.perf_counter() - started)
        errors += not good
    return seconds, errors


def measure(
    title: str, server: Server, clients: int, seconds: float, going: Callable[[], bool]
) -> None:
    """Print a row for a load that lasts `seconds`, or until `going` is false."""
    port, stop = server.settings["port"], Event()
    body = json.dumps({"module": additions(OPS - 3)}).encode()
    started = time.monotonic()
    with ThreadPoolExecutor(clients + 1) as threads:
        health = threads.submit(keep_calling, port, "/healthz", None, stop)
        calls = [threads.submit(keep_calling, port, PATH, body, stop) for _ in range(clients)]
        try:
            wait_for(lambda: time.monotonic() - started > seconds or not going(), 2 * seconds, 0.25)
        finally:
            stop.set()
    rate = sum(len(call.result()[0]) for call in calls) / (time.monotonic() - started)
    times = [each for call in calls for each in call.result()[0]]
    errors = sum(call.result()[1] for call in [*calls, health])
    print(
        f"| {title} | {clients} | {len(times):,} | {errors} | {rate:.0f} | {percentile(times, 50)}"
        f" | {percentile(times, 99)} | {percentile(health.result()[0], 99)} |"
    )


def percentile(seconds: list[float], rank: int) -> str:
    return f"{1000 * statistics.quantiles(seconds, n=100, method='inclusive')[rank - 1]:.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=10, help="The length of each row's load.")
    args = parser.parse_args()
    print(f"POST {PATH} with {OPS} ops. Clients and service share {os.cpu_count()} cores.\n")
    print("| Service | Clients | Requests | Errors | Per second | Median | 99th | /healthz, 99th |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as home, Server(home) as server:
        for clients in 1, args.clients:
            measure("idle", server, clients, args.seconds, lambda: True)
        id = server.submit(args.model, args.samples)
        wait_for(lambda: server.job(id)["state"] != "queued")

        def quantizing() -> bool:
            return server.job(id)["state"] == "running"

        measure("quantizing", server, args.clients, args.seconds, quantizing)
        print(f"\nThe job {server.finish(id)['state']}.")


if __name__ == "__main__":
    main()
