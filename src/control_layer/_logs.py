"""The package's structlog events. They go through `logging`, so the application decides where."""

import logging
from typing import Any

import structlog
from structlog.typing import EventDict, WrappedLogger

_logfmt = structlog.processors.LogfmtRenderer(key_order=["event"])


def _render(logger: WrappedLogger, method: str, event: EventDict) -> Any:
    """Readable under any handler, with the fields kept apart for one that writes JSON."""
    return (_logfmt(logger, method, dict(event)),), {"extra": {"fields": event}}


log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger("control_layer"),
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        _render,
    ],
)
