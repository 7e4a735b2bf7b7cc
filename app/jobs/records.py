"""How a job is named and stored, and how what is stored reads as a `Job`."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from quantsat.app.errors import ServiceError
from quantsat.app.jobs.engine import Entry
from quantsat.app.jobs.models import KINDS, Job, Kind, TradeoffRequest
from quantsat.app.problems import ProblemDetails, as_problem
from quantsat.solver.digests import code_digest
from quantsat.solver.records import Record


class Outcome(Record):
    """How a job ended."""

    result: dict[str, Any] | None = None
    error: ProblemDetails | None = None
    blobs: list[str] = Field(default_factory=list)
    """The blobs that the result names."""
    code: str = ""
    """The digest of the worker's code, which differs from the server's during an upgrade."""


def id_prefix(kind: Kind, request: TradeoffRequest) -> str:
    """What the ids of all runs of a request start with. The run's number follows."""
    content = json.dumps([code_digest(), request.model_dump(mode="json")], sort_keys=True)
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


def blobs_of(entry: Entry) -> set[str]:
    """The blobs that a job names, as input or as result."""
    assert entry.request is not None
    request = kind_of(entry.id).request.model_validate_json(entry.request)
    return request.blobs() | set(outcome_of(entry).blobs)


def as_job(entry: Entry) -> Job:
    outcome = outcome_of(entry)
    notes = entry.notes if entry.state == "running" else {}
    return kind_of(entry.id).job.model_validate(
        {
            "id": entry.id,
            "state": "failed" if outcome.error else entry.state,
            "progress": 1 if outcome.result else notes.get("progress", 0),
            "step": notes.get("step"),
            "created": datetime.fromtimestamp(entry.created_at, UTC),
            "result": outcome.result,
            "error": outcome.error,
        }
    )
