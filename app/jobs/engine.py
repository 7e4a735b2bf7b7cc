"""The durable queue under the jobs. No other module knows that it is DBOS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus, error

from quantsat.app.database import reaching_database
from quantsat.app.jobs.models import State
from quantsat.app.owners import DEFAULT_OWNER
from quantsat.app.settings import Settings

_APPLICATION, _QUEUE, _WORKFLOW = "quantsat", "jobs", "job"

# DBOS resumes only the jobs of its own application version. Ours is the version of the stored
# format, not of the release, so that jobs carry on across an upgrade.
_FORMAT_VERSION = "1"

_STATES: dict[str, State] = {
    "ENQUEUED": "queued",
    "PENDING": "running",
    "SUCCESS": "succeeded",
    "CANCELLED": "cancelled",
    "ERROR": "failed",
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "failed",
}


@dataclass(frozen=True)
class Entry:
    """A run as the engine holds it. It has `succeeded` once its handler gave any outcome."""

    id: str
    owner: str
    turn: int
    state: State
    request: str | None
    outcome: str | None
    notes: dict[str, Any]
    worker: str | None
    attempts: int
    created_at: float
    updated_at: float


class Engine:
    def __init__(self, database: sa.Engine, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        # Requests use a client of their own, which fails where the runtime would wait forever.
        self._client = DBOSClient(
            system_database_engine=database,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def start(self, worker: str, handler: Callable[[str, str, str], str]) -> None:
        """Resume this worker's own runs, and give `handler` each run's id, owner and request."""
        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _FORMAT_VERSION,
                "executor_id": worker,
                "system_database_engine": self._database,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=self._settings.job_attempts - 1)
        def job(request: str) -> str:
            assert DBOS.workflow_id is not None
            return handler(DBOS.workflow_id, DBOS.authenticated_user or DEFAULT_OWNER, request)

        DBOS.listen_queues([_QUEUE] if self._settings.jobs else [])
        DBOS.launch()
        if self._settings.jobs:
            DBOS.register_queue(
                _QUEUE,
                worker_concurrency=self._settings.jobs,
                polling_interval_sec=0.25,
                on_conflict="always_update",
            )

    def stop(self, patience_seconds: int) -> None:
        """Take no more jobs, and wait a while for those that run."""
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=patience_seconds)

    def enqueue(
        self, transaction: sa.Connection, id: str, owner: str, turn: int, request: str
    ) -> None:
        """Add a run, unless there is one with this id. Those of the lowest turn start first."""
        self._client.enqueue_in_transaction(
            transaction,
            {
                "workflow_name": _WORKFLOW,
                "queue_name": _QUEUE,
                "workflow_id": id,
                "app_version": _FORMAT_VERSION,
                "authenticated_user": owner,
                "priority": turn,
            },
            request,
        )

    def find(
        self,
        *,
        ids: Sequence[str] | None = None,
        prefix: str | None = None,
        states: Sequence[State] | None = None,
        limit: int | None = None,
        offset: int = 0,
        whole: bool = False,
    ) -> list[Entry]:
        """Matching jobs, the newest first. Only with `whole` do they have request and outcome."""
        if ids is not None and not ids:
            return []  # DBOS would take this for no filter at all.
        with reaching_database():
            found = self._client.list_workflows(
                workflow_ids=None if ids is None else list(ids),
                workflow_id_prefix=prefix,
                status=[name for name, state in _STATES.items() if not states or state in states],
                limit=limit,
                offset=offset,
                sort_desc=True,
                load_input=whole,
                load_output=whole,
            )
        return [_entry(status) for status in found]

    def touch(self, id: str, **notes: object) -> bool:
        """Replace a job's notes and renew `updated_at`. False if the job is gone."""
        try:
            with reaching_database():
                self._client.update_workflow_attributes(id, notes)
        except error.DBOSNonExistentWorkflowError:
            return False
        return True

    def cancel(self, id: str) -> None:
        with reaching_database():
            self._client.cancel_workflow(id)

    def delete(self, id: str) -> None:
        with reaching_database():
            self._client.delete_workflow(id)

    def take_from(self, worker: str) -> None:
        """Put a worker's running jobs back in the queue."""
        DBOS.recover_workflows([worker])


def _entry(status: WorkflowStatus) -> Entry:
    return Entry(
        id=status.workflow_id,
        owner=status.authenticated_user or DEFAULT_OWNER,
        turn=status.priority or 0,
        state=_STATES[status.status],
        request=status.input["args"][0] if status.input else None,
        outcome=status.output,
        notes=status.attributes or {},
        worker=status.executor_id,
        attempts=status.recovery_attempts or 0,
        created_at=(status.created_at or 0) / 1000,
        updated_at=(status.updated_at or 0) / 1000,
    )
