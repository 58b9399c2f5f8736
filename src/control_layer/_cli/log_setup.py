"""Sends log events to standard error. Only the command does this."""

import json
import logging
import sys
from datetime import UTC, datetime

from control_layer._cli.output import printable


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Looked up each time, since a progress bar stands in for it while it is shown.
            sys.stderr.write(printable(self.format(record)) + "\n")
        except OSError:
            self.handleError(record)


class _Readable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{record.levelname.capitalize()}: {record.getMessage()}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event = {
            "timestamp": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            # The package's own events carry their fields; other libraries' have only a message.
            **getattr(record, "fields", {"event": record.getMessage()}),
        }
        if record.exc_info:
            event["exception"] = self.formatException(record.exc_info)
        return json.dumps(event, ensure_ascii=False, default=str)


def configure_logging(*, as_json: bool) -> None:
    """JSON lines with the info events too, or readable lines with only warnings and errors."""
    handler = _StandardError()
    handler.setFormatter(_Json() if as_json else _Readable())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("control_layer").setLevel(logging.INFO if as_json else logging.WARNING)
