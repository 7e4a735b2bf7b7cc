"""Errors as RFC 9457 problem details, and back again."""

from http import HTTPStatus

from quantsat.app.errors import ServiceError
from quantsat.ir.drafts import FULL_DISK
from quantsat.ir.errors import InputError, LimitError, QuantsatError
from quantsat.solver.errors import ConflictError, WorkLimitError
from quantsat.solver.records import Record

MEDIA_TYPE = "application/problem+json"

# What a request itself can cause, with each subclass ahead of its base.
_FAULTS: dict[str, tuple[type[QuantsatError], str]] = {
    "urn:quantsat:conflict": (ConflictError, "The demands cannot all be met"),
    "urn:quantsat:work-limit": (WorkLimitError, "The solver ran out of work"),
    "urn:quantsat:limit": (LimitError, "The input is past a limit"),
    "urn:quantsat:input": (InputError, "The input is wrong"),
}


class ProblemDetails(Record):
    """Why a request or a job failed."""

    type: str = "about:blank"
    """urn:quantsat:input, :limit, :conflict or :work-limit. Otherwise the status says it all."""
    title: str
    status: int
    detail: str
    location: str | None = None
    """The op, line or field that the error concerns."""
    conflict: list[str] | None = None
    """A minimal set of demands that cannot be met together."""
    nearest: dict[str, float] | None = None
    """For each budget in the conflict, the closest value that works with all else kept."""


def as_problem(error: BaseException) -> ProblemDetails:
    """Describe an error. Of an unexpected one, only the log learns the details."""
    for uri, (kind, title) in _FAULTS.items():
        if isinstance(error, kind):
            problem = ProblemDetails(
                type=uri, title=title, status=422, detail=str(error), location=error.location
            )
            if isinstance(error, ConflictError):
                problem.conflict, problem.nearest = error.conflict, error.nearest
            return problem
    if isinstance(error, ServiceError):
        status, detail = error.status, error.message
    elif isinstance(error, OSError) and error.errno in FULL_DISK:
        status, detail = 507, "the server's disk is full"
    else:
        status, detail = 500, "an internal error occurred; the server's log has the details"
    return ProblemDetails(title=HTTPStatus(status).phrase, status=status, detail=detail)


def as_error(problem: ProblemDetails) -> QuantsatError:
    """The error that the same work would have raised in this process."""
    if problem.conflict is not None:
        return ConflictError(problem.detail, problem.conflict, problem.nearest)
    if problem.type in _FAULTS:
        message = problem.detail.removeprefix(f"{problem.location}: ")
        return _FAULTS[problem.type][0](message, problem.location)
    if problem.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return LimitError(problem.detail)
    return ServiceError(problem.detail, problem.status)
