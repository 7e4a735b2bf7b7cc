"""The service under many clients."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Event

import numpy as np

import quantsat
from benchmarks.inputs.models import write_samples
from benchmarks.plan import Plan
from benchmarks.service import HOST, Service, running_service
from benchmarks.tables import duration, header, row
from benchmarks.tasks import TASKS

CLIENTS = 32
HEALTH_PAUSE_SECONDS = 0.05

Request = tuple[str, bytes | None]


def load(plan: Plan) -> None:
    """HAL canonicalizations of 100 ops, sent to an idle service and then while it quantizes: minilm
    with --models, or else a generated model. Clients and service share the machine.
    """
    header(
        "Service", "Clients", "Requests", "Errors", "Per second", "Median", "99th", "/healthz, 99th"
    )
    task = TASKS["quantize"]
    with (
        plan.case(TASKS["hal-canonicalize"], "wide", 100) as small,
        plan.case(task, "constants", max(plan.sizes_of(task))) as job,
        running_service() as service,
        ThreadPoolExecutor(1) as thread,
    ):
        for clients in 1, CLIENTS:
            row("idle", *_measure(service, small.request, clients, plan.seconds, Event()))
        if plan.models:
            model, samples = (
                plan.models / "minilm/model.onnx",
                plan.models / "minilm/calibration.npz",
            )
        else:
            model, samples = job.source, job.folder / "samples.npz"
            write_samples(samples)
        running, ended = Event(), Event()
        work = thread.submit(_quantize, service, model, samples, job.output, running, ended)
        running.wait()
        row("quantizing", *_measure(service, small.request, CLIENTS, plan.seconds, ended))
        work.result()


def _quantize(
    service: Service, model: Path, samples: Path, output: Path, running: Event, ended: Event
) -> None:
    def progress(step: str, fraction: float) -> None:
        if step not in ("upload", "queued"):
            running.set()

    try:
        quantsat.quantize(model, output, samples=samples, server=service.url, progress=progress)
    finally:
        running.set()
        ended.set()


def _measure(
    service: Service, request: Request, clients: int, seconds: float, stop: Event
) -> list[object]:
    """The figures of a load that lasts `seconds`, or until `stop`."""
    start = time.perf_counter()
    with ThreadPoolExecutor(clients + 1) as threads:
        health = threads.submit(_call, service, ("/healthz", None), stop, HEALTH_PAUSE_SECONDS)
        calls = [threads.submit(_call, service, request, stop) for _ in range(clients)]
        try:
            stop.wait(seconds)
        finally:
            stop.set()
    times = [each for call in calls for each in call.result()[0]]
    rate = round(len(times) / (time.perf_counter() - start))
    errors = sum(call.result()[1] for call in (*calls, health))
    latencies = _percentile(times, 50), _percentile(times, 99), _percentile(health.result()[0], 99)
    return [clients, len(times), errors, rate, *latencies]


def _call(
    service: Service, request: Request, stop: Event, pause: float = 0
) -> tuple[list[float], int]:
    """Repeat a request. Gives the seconds of each good answer, and the number of errors."""
    route, body = request
    seconds, errors = [], 0
    # httpx would take more of the machine than the service does.
    with closing(HTTPConnection(HOST, service.port, timeout=60)) as connection:
        while not stop.wait(pause):
            start = time.perf_counter()
            try:
                connection.request("POST" if body else "GET", route, body)
                response = connection.getresponse()
                good = bool(response.read()) and response.status == 200
            except (OSError, HTTPException):
                connection.close()
                good = False
            if good:
                seconds.append(time.perf_counter() - start)
            else:
                errors += 1
    return seconds, errors


def _percentile(seconds: list[float], rank: int) -> str:
    return duration(float(np.percentile(seconds, rank))) if seconds else "n/a"
