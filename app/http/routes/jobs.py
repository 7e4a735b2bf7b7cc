"""Jobs: the same four routes for each kind, and a page for a report."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from quantsat.app.errors import ServiceError
from quantsat.app.html_report import render
from quantsat.app.http.bodies import batches_of
from quantsat.app.http.routes.pages import REPORT_PATH, page_response
from quantsat.app.http.routing import (
    Limit,
    Offset,
    TheOwner,
    TheService,
    add_post,
    owner_of,
    problems,
    service_of,
)
from quantsat.app.http.threads import with_blobs
from quantsat.app.inputs import parse_json
from quantsat.app.jobs.models import (
    COMPARISON,
    KINDS,
    QUANTIZATION,
    ComparisonResult,
    Job,
    JobList,
    Kind,
    QuantizationResult,
)
from quantsat.app.logs import event
from quantsat.ir.formats.text import decode

MAX_REQUEST_BYTES = 2**22

router = APIRouter(tags=["jobs"], responses=problems(422, 503, 507))


def _add_routes(kind: Kind) -> None:
    async def create(request: Request) -> Response:
        body = b"".join([batch async for batch in batches_of(request, MAX_REQUEST_BYTES)])
        jobs, owner = (await service_of(request)).jobs, await owner_of(request)
        job = await with_blobs(
            lambda: jobs.submit(owner, kind, parse_json(kind.request, decode(body)))
        )
        event("job accepted", job=job.id, owner=owner, state=job.state)
        headers = {"Location": f"{kind.path}/{job.id}"}
        return Response(job.model_dump_json(), 202, headers, "application/json")

    add_post(
        router,
        kind.path,
        create,
        kind.request,
        name=f"create_{kind.name}",
        summary=kind.summary,
        description="Your identical requests share one run, unless it failed or was cancelled.",
        status_code=202,
        response_model=kind.job,
        responses=problems(408, 413, 429),
    )

    @router.get(kind.path, name=f"list_{kind.name}s")
    def list_jobs(
        owner: TheOwner, service: TheService, limit: Limit = 20, offset: Offset = 0
    ) -> JobList:
        return JobList(jobs=service.jobs.recent(owner, kind, limit, offset))

    one = f"{kind.path}/{{id}}"

    @router.get(one, name=f"get_{kind.name}", response_model=kind.job, responses=problems(404))
    def get_job(id: str, owner: TheOwner, service: TheService) -> Job:
        return service.jobs.get(owner, kind, id)

    @router.delete(
        one, name=f"cancel_{kind.name}", response_model=kind.job, responses=problems(404)
    )
    def cancel_job(id: str, owner: TheOwner, service: TheService) -> Job:
        """End this job. Its run stops unless another job shares it. A finished job stays."""
        return service.jobs.cancel(owner, kind, id)


for kind in KINDS.values():
    _add_routes(kind)


@router.get("/v1/jobs", summary="List your jobs of every kind")
def list_jobs(
    owner: TheOwner, service: TheService, limit: Limit = 20, offset: Offset = 0
) -> JobList:
    return JobList(jobs=service.jobs.recent(owner, None, limit, offset))


def _add_report(kind: Kind) -> None:
    @router.get(
        REPORT_PATH.replace("{kind}", kind.name),
        name=f"get_{kind.name}_report",
        summary="Get a job's report as a page",
        response_class=HTMLResponse,
        responses=problems(404, 409),
    )
    def get_report(id: str, owner: TheOwner, service: TheService) -> HTMLResponse:
        job = service.jobs.get(owner, kind, id)
        if not isinstance(job.result, QuantizationResult | ComparisonResult):
            raise ServiceError(f"the job has no report, since its state is {job.state}", 409)
        return page_response(render(job.result.report))


_add_report(QUANTIZATION)
_add_report(COMPARISON)
