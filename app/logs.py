"""Logs as one JSON object a line, on standard error."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

log = logging.getLogger("quantsat")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def event(message: str, error: BaseException | None = None, **fields: object) -> None:
    level = logging.ERROR if error else logging.INFO
    log.log(level, message, exc_info=error, extra={"fields": fields})


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # Finding no handler of its own, DBOS would add one that prints plain text.
    logging.getLogger("dbos").addHandler(logging.NullHandler())


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "traceback": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "fields", {}),
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})
