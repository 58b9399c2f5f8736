"""The audit log: one JSON line for each step of each call."""

import json
import logging
import os
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from control_layer._audit.lines import append_line, decode_line, encode_line
from control_layer._audit.statistics import AuditStats, summarise
from control_layer._core.errors import ControlLayerError
from control_layer._core.records import AuditRecord
from control_layer._logs import log

_STANDARD_LOGGER = logging.getLogger("control_layer")
_EVENT_FIELDS = [name for name in AuditRecord.__annotations__ if name not in ("event", "content")]
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


class AuditLogger:
    """Appends records to a file and computes statistics from that file.

    It holds nothing but the path, so any number of threads and processes may share a log.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def __repr__(self) -> str:
        return f"AuditLogger({str(self.path)!r})"

    def log(self, record: Mapping[str, Any]) -> None:
        """Write one line before returning. A failed write is logged as an error, never raised."""
        fields = dict(record)
        try:
            append_line(self.path, encode_line(_to_json(fields)))
        except (OSError, TypeError, ValueError, RecursionError) as error:
            log.error(
                "audit_write_failed",
                path=str(self.path),
                audit_id=fields.get("audit_id"),
                error=str(error),
            )
        if _STANDARD_LOGGER.isEnabledFor(logging.INFO):
            shown = {name: fields[name] for name in _EVENT_FIELDS if name in fields}
            log.info("audit_record", step=fields.get("event"), **shown)

    def records(self) -> Iterator[dict[str, Any]]:
        """The records one by one, oldest first, without damaged lines."""
        return (record for record in self._lines() if record is not None)

    def all_records(self) -> list[dict[str, Any]]:
        return list(self.records())

    def tail(self, count: int) -> list[dict[str, Any]]:
        """The last `count` records, oldest first."""
        return list(deque(self.records(), maxlen=count))

    def call(self, audit_id: str) -> list[dict[str, Any]]:
        """The records of one call, named by its id or by a prefix that no other id has."""
        exact: list[dict[str, Any]] = []
        prefixed: dict[str, list[dict[str, Any]]] = {}
        for record in self.records():
            found = str(record.get("audit_id", ""))
            if not found or not found.startswith(audit_id):
                continue
            if found == audit_id:
                exact.append(record)
            elif len(prefixed) < 2:
                prefixed.setdefault(found, []).append(record)
        if exact:
            return exact
        if not prefixed:
            raise ControlLayerError(f"No call in {self.path} has an id that starts '{audit_id}'.")
        if len(prefixed) > 1:
            raise ControlLayerError(
                f"Several ids start '{audit_id}', such as {' and '.join(prefixed)}. "
                "Give more of the id."
            )
        return prefixed.popitem()[1]

    def stats(self) -> AuditStats:
        """All the figures below, and a few more, from one pass over the file."""
        return summarise(self._lines())

    def failure_distribution(self) -> dict[str, int]:
        """Failed steps by failure mode, the commonest first."""
        return self.stats().failure_distribution

    def pass_rate(self, *, with_fallbacks: bool = True) -> float:
        """The share of calls that ended in a value, from 0 to 1; 0 for an empty log."""
        stats = self.stats()
        return stats.pass_rate if with_fallbacks else stats.pass_rate_without_fallbacks

    def latency_stats(self) -> dict[str, float]:
        """`count`, `min`, `p50`, `p90`, `p95`, `p99`, `max` and `mean` of whole calls, in ms."""
        return self.stats().latency_ms

    def _lines(self) -> Iterator[dict[str, Any] | None]:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            return
        with file:
            yield from (decode_line(line) for line in file if not line.isspace())
