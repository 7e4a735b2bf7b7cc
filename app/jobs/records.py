"""How a run is named and stored, and how it reads as a `Job` along with a ticket."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import Field

from quantsat.app.blobs import Blob
from quantsat.app.demands import as_flags
from quantsat.app.errors import ServiceError
from quantsat.app.jobs.engine import Entry
from quantsat.app.jobs.ledger import Ticket
from quantsat.app.jobs.models import (
    KINDS,
    UNFINISHED,
    UNNAMED_MODEL,
    ComparisonResult,
    Job,
    JobRequest,
    JobSummary,
    Kind,
    QuantizationResult,
)
from quantsat.app.problems import ProblemDetails, as_problem
from quantsat.solver.digests import code_digest
from quantsat.solver.records import Record

_OF_THE_JOB_ALONE = {"model_name"}


class Outcome(Record):
    """How a run ended."""

    result: dict[str, Any] | None = None
    error: ProblemDetails | None = None
    blobs: list[str] = Field(default_factory=list)
    """The blobs that the result names."""
    code: str = ""
    """The digest of the worker's code, which differs from the server's during an upgrade."""


class Brief(NamedTuple):
    """What a list of jobs needs of a run's request and outcome."""

    demands: list[str]
    error: ProblemDetails | None


def stored_form(request: JobRequest) -> str:
    return request.model_dump_json(exclude_defaults=True, exclude=_OF_THE_JOB_ALONE)


def id_prefix(owner: str, kind: Kind, request: JobRequest) -> str:
    """What the ids of all of an owner's runs of a request start with. The run's number follows."""
    work = request.model_dump(mode="json", exclude=_OF_THE_JOB_ALONE)
    content = json.dumps([code_digest(), owner, work], sort_keys=True)
    return f"{kind.name}-{hashlib.sha256(content.encode()).hexdigest()[:32]}-"


def run_number(id: str) -> int:
    return int(id.rpartition("-")[2])


def kind_of(id: str) -> Kind:
    return KINDS[id.partition("-")[0]]


def outcome_of(entry: Entry) -> Outcome:
    if entry.outcome is not None:
        return Outcome.model_validate_json(entry.outcome)
    if entry.state == "failed":
        reason = (
            f"the job was given up: its worker died {entry.attempts - 1} times while running it,"
            " as happens when a job needs more memory than the machine has"
        )
        return Outcome(error=as_problem(ServiceError(reason)))
    return Outcome()


def request_of(entry: Entry) -> JobRequest:
    assert entry.request is not None
    return kind_of(entry.id).request.model_validate_json(entry.request)


def blobs_of(entry: Entry) -> set[Blob]:
    """The blobs that a run names, as input or as result."""
    digests = request_of(entry).blobs() | set(outcome_of(entry).blobs)
    return {Blob(entry.owner, digest) for digest in digests}


def brief_of(entry: Entry) -> Brief:
    return Brief(as_flags(request_of(entry).options), outcome_of(entry).error)


def as_summary(ticket: Ticket, run: Entry, brief: Brief, is_attended: bool) -> JobSummary:
    """`is_attended` says whether any worker is alive."""
    state = "cancelled" if ticket.cancelled else "failed" if brief.error else run.state
    notes = run.notes if state == "running" else {}
    is_deserted = state in UNFINISHED and not is_attended
    return JobSummary(
        id=ticket.id,
        kind=kind_of(run.id).name,
        model_name=ticket.model_name,
        demands=brief.demands,
        state=state,
        progress=1 if state == "succeeded" else notes.get("progress", 0),
        seconds_left=notes.get("seconds_left"),
        step=notes.get("step"),
        waiting_for="worker" if is_deserted else notes.get("waiting_for"),
        created=datetime.fromtimestamp(ticket.created_at, UTC),
        error=brief.error if state == "failed" else None,
    )


def as_job(ticket: Ticket, run: Entry, is_attended: bool) -> Job:
    request = request_of(run).model_copy(update={"model_name": ticket.model_name})
    outcome = outcome_of(run)
    summary = as_summary(ticket, run, Brief(as_flags(request.options), outcome.error), is_attended)
    result = outcome.result if summary.state == "succeeded" else None
    job = kind_of(run.id).job.model_validate(
        {**dict(summary), "request": request, "result": result}
    )
    if isinstance(job.result, QuantizationResult | ComparisonResult):
        report = job.result.report
        report.model, report.demands = ticket.model_name or UNNAMED_MODEL, summary.demands
    return job
