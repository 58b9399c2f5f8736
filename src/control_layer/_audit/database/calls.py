"""The calls in the database, as the server shows them. No read grows with the number of calls.

    calls = Calls(settings, database)
    with calls.following():  # for the life of the server
        calls.catch_up()     # optional: also see the last two seconds
        calls.recent(Selection(model="fast"), outcome="failed")

Every method blocks, and may raise `StorageError`. A call belongs to the time at which it ended and
to the model that it asked first. Tokens, cost and failed steps belong to the model of each step.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from control_layer._audit.database.breakdown import Breakdown, read_breakdown
from control_layer._audit.database.columns import stored_name
from control_layer._audit.database.expiry import Expiry
from control_layer._audit.database.figures import (
    CallStats,
    CallStatsPoint,
    Interval,
    read_local_series,
    read_series,
    read_summary,
)
from control_layer._audit.database.kinds import Asked, Narrowing
from control_layer._audit.database.listing import Call, lines_of, read_page
from control_layer._audit.database.search import ids_for
from control_layer._audit.database.sink import Sink
from control_layer._audit.database.spool import Spool
from control_layer._audit.database.totals import PERIOD_MINUTES
from control_layer._audit.database.users import Use, latest_users, read_uses, spelled, users_like
from control_layer._audit.files.log_files import LogFiles
from control_layer._audit.statistics import Selection
from control_layer._core.errors import NotFoundError
from control_layer._language.messages import Message
from control_layer._settings import Settings
from control_layer._store.database import Database
from control_layer._store.tables.audit import audit_kinds, audit_totals

_SHUTDOWN_WAIT_SECONDS = 5
_EVERYTHING = Selection()


class Calls:
    def __init__(self, settings: Settings, database: Database, path: Path | None = None) -> None:
        """The log is that of the settings, unless `path` names another."""
        self._database = database
        self._files = LogFiles((path or settings.audit_path).expanduser().absolute())
        self._expiry = Expiry(self._files, settings.audit)
        self._spool = Spool(self._files, self._database)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Run the sink in a thread: earlier lines first, then new ones, whoever writes them."""
        sink = Sink(self._files, lambda: self._database, self._expiry)
        sink.start()
        try:
            yield
        finally:
            sink.stop(_SHUTDOWN_WAIT_SECONDS)

    def catch_up(self) -> int:
        """Store this machine's lines now, and count them. Slow only if very many are waiting."""
        return self._spool.catch_up()

    def expire(self) -> None:
        """Delete the lines and the files that are past `keep_days`."""
        self._expiry.run(self._database)

    def recent(
        self,
        selection: Selection = _EVERYTHING,
        *,
        outcome: str | None = None,
        failure: str | None = None,
        asked: Asked = "first",
        user: str | None = None,
        limit: int = 50,
        before: str | None = None,
    ) -> list[Call]:
        """Newest first. `Narrowing` explains the first three options."""
        narrowing = Narrowing(outcome, failure, asked)
        with self._database.read() as connection:
            return read_page(
                connection, selection, narrowing, user=user, limit=limit, before=before
            )

    def find(self, typed: str) -> dict[str, list[dict[str, Any]]]:
        """The `records` of the calls that an id, its start, a reply's id or a request's names."""
        with self._database.read() as connection:
            ids = ids_for(connection, typed)
            lines = lines_of(connection, ids)
        return {audit_id: list(lines[audit_id].values()) for audit_id in ids if lines[audit_id]}

    def records(self, audit_id: str) -> list[dict[str, Any]]:
        """The lines of one call, in order, with their `content` if it was kept."""
        with self._database.read() as connection:
            lines = lines_of(connection, [stored_name(audit_id)])
        if not lines:
            raise NotFoundError(
                Message(
                    "No call has the id '{id}'. "
                    "A call on another machine takes a few seconds to be stored.",
                    id=stored_name(audit_id),
                )
            )
        return list(lines.popitem()[1].values())

    def summary(self, selection: Selection = _EVERYTHING) -> CallStats:
        """`since` and `until` are widened to whole minutes."""
        with self._database.read() as connection:
            return read_summary(connection, selection)

    def series(
        self, selection: Selection = _EVERYTHING, interval: Interval | None = None
    ) -> list[CallStatsPoint]:
        """One point for each interval in UTC, empty ones too. They add up to the `summary`.

        By default the interval is the shortest that gives at most 200 points, or else a day.
        """
        with self._database.read() as connection:
            return read_series(connection, selection, interval)

    def local_series(self, selection: Selection, zone: tzinfo) -> list[CallStatsPoint]:
        """From the first call on, by minute, hour, or one or more of the zone's days."""
        with self._database.read() as connection:
            return read_local_series(connection, selection, zone)

    def breakdown(self, selection: Selection = _EVERYTHING, limit: int = 10) -> Breakdown:
        """Each part names at most `limit`."""
        with self._database.read() as connection:
            return read_breakdown(connection, selection, limit)

    def use_by(self, users: Iterable[str]) -> dict[str, Use]:
        """Those with no calls are left out."""
        with self._database.read() as connection:
            return read_uses(connection, users)

    def users(self, limit: int) -> list[str]:
        """Those who called last, by name."""
        with self._database.read() as connection:
            return latest_users(connection, limit)

    def user_named(self, typed: str) -> str:
        """As the audit spells it."""
        with self._database.read() as connection:
            return spelled(typed, users_like(connection, typed))

    def model_named(self, typed: str) -> str:
        return spelled(typed, self.models())

    def models(self) -> list[str]:
        """By name, those that were only a fallback too."""
        days = audit_totals.c.minutes == PERIOD_MINUTES["day"]
        return self._seen(sa.select(audit_totals.c.model).where(days))

    def prompt_versions(self) -> list[str]:
        return self._seen(sa.select(audit_kinds.c.prompt_version))

    def _seen(self, names: sa.Select[Any]) -> list[str]:
        with self._database.read() as connection:
            return sorted(filter(None, connection.scalars(names.distinct())))
