"""What the service offers, and how it is."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from quantsat.app.http.observer import Metrics
from quantsat.app.http.routing import TheOwner, TheService, problems
from quantsat.app.http.threads import probe
from quantsat.solver.records import Record
from quantsat.solver.targets import Target, builtin_targets, load_target

router = APIRouter(tags=["about"])


class TargetSummary(Record):
    name: str
    description: str


class TargetList(Record):
    targets: list[TargetSummary]


class Owner(Record):
    name: str
    blob_bytes: int
    blob_quota: int


class Health(Record):
    status: str = "ok"


@router.get("/v1/owner", summary="Whose the token is, and its quota", responses=problems(503))
def get_owner(owner: TheOwner, service: TheService) -> Owner:
    used, quota = service.storage.used_bytes(owner), service.settings.blob_quota
    return Owner(name=owner, blob_bytes=used, blob_quota=quota)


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
async def get_readiness(service: TheService) -> Health:
    await probe(service.storage.check)
    return Health()


@router.get("/metrics", summary="Metrics for Prometheus", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> PlainTextResponse:
    metrics: Metrics = request.app.state.metrics
    return PlainTextResponse(await metrics.text(), media_type="text/plain; version=0.0.4")
