"""Quantizations and trade-off curves: the same four routes for each kind of job."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from quantsat.app.files import decode
from quantsat.app.http.bodies import chunks_of
from quantsat.app.http.routing import TheService, add_post, problems, service_of
from quantsat.app.inputs import parse_json
from quantsat.app.jobs.models import KINDS, Job, JobList, Kind
from quantsat.app.logs import event

MAX_REQUEST_BYTES = 2**22

router = APIRouter(tags=["jobs"], responses=problems(422, 503, 507))


def _add_routes(kind: Kind) -> None:
    async def create(request: Request) -> Response:
        body = b"".join([chunk async for chunk in chunks_of(request, MAX_REQUEST_BYTES)])
        jobs = (await service_of(request)).jobs
        job = await run_in_threadpool(
            lambda: jobs.submit(kind, parse_json(kind.request, decode(body)))
        )
        event("job accepted", job=job.id, state=job.state)
        headers = {"Location": f"{kind.path}/{job.id}"}
        return Response(job.model_dump_json(), 202, headers, "application/json")

    add_post(
        router,
        kind.path,
        create,
        kind.request,
        name=f"create_{kind.name}",
        summary=kind.summary,
        description="Identical requests share one job, unless it failed or was cancelled.",
        status_code=202,
        response_model=kind.job,
        responses=problems(408, 413, 429),
    )

    @router.get(kind.path, name=f"list_{kind.name}s")
    def list_jobs(
        service: TheService,
        limit: Annotated[int, Query(ge=1, le=100)] = 20,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> JobList:
        return JobList(jobs=[*service.jobs.recent(kind, limit, offset)])

    one = f"{kind.path}/{{id}}"

    @router.get(one, name=f"get_{kind.name}", response_model=kind.job, responses=problems(404))
    def get_job(id: str, service: TheService) -> Job:
        return service.jobs.get(kind, id)

    @router.delete(
        one, name=f"cancel_{kind.name}", response_model=kind.job, responses=problems(404)
    )
    def cancel_job(id: str, service: TheService) -> Job:
        """Stop the work, for all who share the job. A finished job stays as it is."""
        return service.jobs.cancel(kind, id)


for kind in KINDS.values():
    _add_routes(kind)
