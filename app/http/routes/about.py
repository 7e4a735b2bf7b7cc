"""What the service offers, and how it is."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from quantsat.app.http.observer import Metrics
from quantsat.app.http.routing import TheService, problems
from quantsat.solver.records import Record
from quantsat.solver.targets import Target, builtin_targets, load_target

router = APIRouter(tags=["about"])


class TargetSummary(Record):
    name: str
    description: str


class TargetList(Record):
    targets: list[TargetSummary]


class Health(Record):
    status: str = "ok"


@router.get("/v1/targets", summary="List the built-in targets")
def list_targets() -> TargetList:
    return TargetList(
        targets=[
            TargetSummary(name=name, description=load_target(name).description)
            for name in builtin_targets()
        ]
    )


@router.get("/v1/targets/schema", summary="Get the JSON Schema of a target file")
def get_target_schema() -> dict[str, Any]:
    return Target.model_json_schema()


@router.get("/healthz", summary="Whether the server answers")
async def get_health() -> Health:
    return Health()


@router.get("/readyz", summary="Whether the server can store jobs", responses=problems(503))
def get_readiness(service: TheService) -> Health:
    service.storage.check()
    return Health()


@router.get("/metrics", summary="Metrics for Prometheus", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    metrics: Metrics = request.app.state.metrics
    return PlainTextResponse(metrics.text(), media_type="text/plain; version=0.0.4")
