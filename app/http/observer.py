"""Around every request: an id, a log line, metrics, and errors as problem details."""

import re
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quantsat.app.errors import ServiceError
from quantsat.app.http.threads import probe
from quantsat.app.jobs.models import UNFINISHED
from quantsat.app.jobs.queue import JobQueue
from quantsat.app.logs import event, request_id
from quantsat.app.problems import MEDIA_TYPE, as_problem

_PLAIN_ID = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}


class Metrics:
    def __init__(self, jobs: JobQueue) -> None:
        self._shared = _SharedMetrics(jobs)
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.requests = Histogram(
            "quantsat_request_seconds",
            "Time taken to answer a request.",
            ["operation", "status"],
            buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
            registry=self._registry,
        )

    async def text(self) -> bytes:
        shared = b""
        with suppress(ServiceError):  # the other metrics matter most when the database is away
            shared = await probe(lambda: generate_latest(self._shared))
        return generate_latest(self._registry) + shared


class _SharedMetrics(Collector):
    """What the database knows of all machines."""

    def __init__(self, jobs: JobQueue) -> None:
        self._jobs = jobs

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("quantsat_jobs", "Unfinished runs, everywhere.", labels=["state"])
        for state in UNFINISHED:
            jobs.add_metric([state], self._jobs.count(state))
        yield jobs
        workers = self._jobs.workers.count()
        yield GaugeMetricFamily("quantsat_workers", "Live workers, everywhere.", workers)


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = Headers(scope=scope).get("x-request-id", "")
        id = offered if _PLAIN_ID.fullmatch(offered) else uuid.uuid4().hex
        request_id.set(id)
        status, started = 0, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = id
            await send(message)

        fault = None
        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if status or as_problem(error).status >= 500:
                fault = error
            if not status:  # otherwise the answer breaks off, which tells the client
                await problem_response(error)(scope, receive, send_with_id)
        seconds = time.perf_counter() - started
        operation = getattr(scope.get("route"), "name", "none")
        self._metrics.requests.labels(operation, status).observe(seconds)
        asked = {
            "method": scope["method"],
            "path": scope["path"],
            "owner": scope["state"].get("owner"),
        }
        event("request", fault, **asked, status=status, seconds=round(seconds, 4))


def problem_response(error: Exception) -> Response:
    problem = as_problem(error)
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, _HEADERS.get(problem.status), MEDIA_TYPE)
