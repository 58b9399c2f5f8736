"""Deletes the rows and files that are past `keep_days`. Totals that name no user stay."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from control_layer._audit.database.columns import MINUTE_MS, milliseconds
from control_layer._audit.database.ingest import prefer_indexes, read_entry
from control_layer._audit.database.totals import PERIOD_MINUTES
from control_layer._audit.files.log_files import LogFiles
from control_layer._audit.files.rotation import RotatingWriter
from control_layer._settings.audit import AuditSettings
from control_layer._store.database import Database
from control_layer._store.tables.audit import (
    audit_calls,
    audit_records,
    audit_user_totals,
    audit_users,
)

_BATCH = 1000
_PAUSE_SECONDS = 0.05
_DAY_MS = 86_400_000


@dataclass(frozen=True)
class Expiry:
    files: LogFiles
    settings: AuditSettings

    def run(self, database: Database, stopping: threading.Event | None = None) -> None:
        """Once `stopping` is set, the rest of a backlog is left for the next run."""
        if self.settings.keep_days is not None:
            _expire_rows(database, self.settings.keep_days, stopping or threading.Event())
            RotatingWriter(self.files, self.settings).expire()


def _expire_rows(database: Database, keep_days: float, stopping: threading.Event) -> None:
    """In short transactions, with pauses in which other writers get their turn."""
    now = milliseconds(datetime.now(UTC))
    before = round(max(now - keep_days * _DAY_MS, 0))
    while True:
        with database.write("audit") as connection:
            prefer_indexes(connection)
            numbers = _of_ended_calls(connection, before) or _oldest(connection, before, now)
            if not numbers:
                _forget_users(connection, before)
                return
            for table in (audit_calls, audit_records):
                connection.execute(table.delete().where(table.c.number.in_(numbers)))
        if stopping.wait(_PAUSE_SECONDS):
            return


def _forget_users(connection: sa.Connection, before: int) -> None:
    periods = audit_user_totals.c
    old = periods.minutes.in_(PERIOD_MINUTES.values()), periods.start_minute <= before // MINUTE_MS
    connection.execute(audit_user_totals.delete().where(*old))
    connection.execute(audit_users.delete().where(audit_users.c.last_ms < before))


def _of_ended_calls(connection: sa.Connection, before: int) -> list[int]:
    last = audit_records.alias()
    ended = sa.select(audit_calls.c.number).where(audit_calls.c.ended_ms < before)
    calls = connection.scalars(ended.order_by(audit_calls.c.ended_ms).limit(_BATCH)).all()
    steps = sa.select(audit_records.c.number).where(
        last.c.number.in_(calls),
        audit_records.c.audit_id == last.c.audit_id,
        audit_records.c.number < last.c.number,
    )
    # Steps go first, or those past the limit would be left with no call to be found by.
    return list(connection.scalars(steps.limit(_BATCH))) or list(calls)


def _oldest(connection: sa.Connection, before: int, now: int) -> list[int]:
    """Lines of no ended call, such as a killed one's. Only the line itself holds their time."""
    numbers: list[int] = []
    query = sa.select(audit_records.c.number, audit_records.c.line).order_by(audit_records.c.number)
    after = 0
    while not numbers:
        rows = connection.execute(query.where(audit_records.c.number > after).limit(100)).all()
        for after, line in rows:
            written = entry.ended_ms if (entry := read_entry(line.encode())) else 0
            if written < before:
                numbers.append(after)
            elif written <= now:  # one from a wrong clock must not hold up all behind it
                return numbers
        if not rows:
            break
    return numbers
