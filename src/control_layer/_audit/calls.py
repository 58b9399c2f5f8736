"""The calls in the database, as the server shows them. No read grows with the number of calls.

    calls = Calls(database)
    with calls.following():  # for the life of the server
        calls.catch_up()     # optional: also see the last two seconds
        calls.page(Selection(model="fast"), outcome="failed")

Every method blocks, and may raise `StorageError`. A call belongs to the time at which it ended and
to the model that it asked first. Tokens, cost and failed steps belong to the model of each step.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from control_layer._audit.batch import EPOCH, MILLISECOND, MINUTE_MS, milliseconds, stored_name
from control_layer._audit.files import LogFiles
from control_layer._audit.sink import Sink
from control_layer._audit.spool import Spool
from control_layer._audit.statistics import Counts, Selection
from control_layer._audit.steps import FALLBACK, PASSED, is_final, read_step
from control_layer._audit.totals import PERIOD_MINUTES, Totals
from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._settings import load_settings
from control_layer._store.database import Database
from control_layer._store.tables.audit import audit_calls, audit_kinds, audit_records, audit_totals

__all__ = ["CallPage", "CallRow", "Calls", "Figures", "Interval", "Point", "Selection"]

Interval = Literal["minute", "hour", "day"]

MAX_PAGE = 1000
MAX_POINTS = 2000
_USUAL_POINTS = 200
_SHUTDOWN_WAIT_SECONDS = 5
_EVERYTHING = Selection()
_CURSOR = re.compile(r"(-?[0-9]{1,16})_([0-9]{1,18})")
_PLACE = (audit_calls.c.ended_ms, audit_calls.c.number)


@dataclass(frozen=True, slots=True, kw_only=True)
class CallRow:
    audit_id: str
    timestamp: datetime
    model: str
    answered_by: str | None
    role: str | None
    prompt_version: str | None
    user: str | None
    ok: bool
    outcome: str
    """`passed`, `fallback` (passed by one), `cancelled` or a failure mode."""
    attempts: int
    latency_ms: float | None
    input_tokens: int
    output_tokens: int
    cost: Decimal | None


@dataclass(frozen=True, slots=True)
class CallPage:
    items: list[CallRow]
    next_cursor: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    calls: int
    passed: int
    passed_by_fallback: int
    pass_rate: float
    """From 0 to 1, and 0 without calls."""
    pass_rate_without_fallbacks: float
    outcomes: dict[str, int]
    """Calls by `CallRow.outcome`."""
    failure_distribution: dict[str, int]
    """Failed steps by mode, those that a retry made good included."""
    p50_ms: float | None
    p90_ms: float | None
    p99_ms: float | None
    input_tokens: int
    output_tokens: int
    cost: Decimal | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Point(Figures):
    start: datetime
    minutes: int


class Calls:
    def __init__(self, database: Database | None = None, path: Path | None = None) -> None:
        """The database and the log are those of the settings, unless given."""
        self._database = database or Database()
        self._files = LogFiles((path or load_settings().audit_path).expanduser().absolute())
        self._spool = Spool(self._files, self._database)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Run the sink in a thread: earlier lines first, then new ones, whoever writes them."""
        sink = Sink(self._files, lambda: self._database)
        sink.start()
        try:
            yield
        finally:
            sink.stop(_SHUTDOWN_WAIT_SECONDS)

    def catch_up(self) -> int:
        """Store this machine's lines now, and count them. Slow only if very many are waiting."""
        return self._spool.catch_up()

    def page(
        self,
        selection: Selection = _EVERYTHING,
        *,
        outcome: str | None = None,
        user: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> CallPage:
        """Newest first. `outcome` is a `CallRow.outcome`, or `failed` for all without a value."""
        if not 1 <= limit <= MAX_PAGE:
            raise ConfigurationError(f"A page holds from 1 to {MAX_PAGE} calls.")
        query = _newest_first(selection, user, cursor).limit(limit + 1)
        with self._database.read() as connection:
            if outcome is selection.model is selection.prompt_version is None:
                found = list(connection.execute(query))
            else:
                found = _newest_of_kinds(connection, query, _kinds(selection, outcome), limit + 1)
            items = _rows(connection, found[:limit])
        last = found[limit - 1] if len(found) > limit else None
        return CallPage(items, None if last is None else f"{last.ended_ms}_{last.number}")

    def records(self, audit_id: str) -> list[dict[str, Any]]:
        """The lines of one call, in order, with their `content` if it was kept."""
        with self._database.read() as connection:
            lines = _lines_of(connection, [stored_name(audit_id)])
        if not lines:
            raise NotFoundError(f"No call has the id '{stored_name(audit_id)}'.")
        return list(lines.popitem()[1].values())

    def summary(self, selection: Selection = _EVERYTHING) -> Figures:
        """`since` and `until` are widened to whole minutes."""
        totals = Totals()
        with self._database.read() as connection:
            first, end = _minutes_of(connection, selection)
            for _, part in _totals(connection, selection, first, end, PERIOD_MINUTES["day"]):
                totals.merge(part)
        return Figures(**_figures(totals))

    def series(
        self, selection: Selection = _EVERYTHING, interval: Interval | None = None
    ) -> list[Point]:
        """One point for each interval in UTC, empty ones too. They add up to the `summary`.

        By default the interval is the shortest that gives at most 200 points, or else a day.
        """
        with self._database.read() as connection:
            first, end = _minutes_of(connection, selection)
            fitting = (n for n in PERIOD_MINUTES.values() if end - first <= n * _USUAL_POINTS)
            length = PERIOD_MINUTES[interval] if interval else min(fitting, default=1440)
            if end - first > length * MAX_POINTS:
                raise ConfigurationError(
                    f"That makes over {MAX_POINTS} points. Ask for less time, or a longer interval."
                )
            starts = range(first - first % length, end, length) if first < end else ()
            points = {start: Totals() for start in starts}
            for start, part in _totals(connection, selection, first, end, length):
                points[start - start % length].merge(part)
        return [
            Point(start=EPOCH + start * MINUTE_MS * MILLISECOND, minutes=length, **_figures(totals))
            for start, totals in points.items()
        ]

    def models(self) -> list[str]:
        """The models that calls asked first, by name."""
        return self._seen(audit_kinds.c.model)

    def prompt_versions(self) -> list[str]:
        return self._seen(audit_kinds.c.prompt_version)

    def _seen(self, column: sa.ColumnElement[str]) -> list[str]:
        with self._database.read() as connection:
            return sorted(filter(None, connection.scalars(sa.select(column).distinct())))


def _newest_first(
    selection: Selection, user: str | None, cursor: str | None
) -> sa.Select[Any, Any]:
    query = sa.select(*_PLACE).order_by(*(column.desc() for column in _PLACE))
    if user is not None:
        query = query.where(audit_calls.c.user_name == stored_name(user))
    if selection.since:
        query = query.where(audit_calls.c.ended_ms >= milliseconds(selection.since))
    # One upper bound, since an index is entered by only one.
    bounds = [(milliseconds(selection.until), 0)] if selection.until else []
    if cursor is not None:
        if not (parts := _CURSOR.fullmatch(cursor)):
            raise ConfigurationError("That is no cursor. Pass on the one that a page gave.")
        bounds.append((int(parts[1]), int(parts[2])))
    if bounds:
        bound = (sa.literal(part, sa.BigInteger) for part in min(bounds))
        query = query.where(sa.tuple_(*_PLACE) < sa.tuple_(*bound))
    return query


def _named(table: sa.Table, selection: Selection) -> list[sa.ColumnElement[bool]]:
    wanted = {"model": selection.model, "prompt_version": selection.prompt_version}
    return [table.c[name] == stored_name(v) for name, v in wanted.items() if v is not None]


def _kinds(selection: Selection, outcome: str | None) -> sa.Select[Any, Any]:
    query = sa.select(audit_kinds.c.number, audit_kinds.c.last_ms)
    query = query.where(*_named(audit_kinds, selection)).order_by(audit_kinds.c.last_ms.desc())
    if selection.since:
        query = query.where(audit_kinds.c.last_ms >= milliseconds(selection.since))
    if outcome == "failed":
        return query.where(audit_kinds.c.outcome.not_in([PASSED, FALLBACK]))
    return query if outcome is None else query.where(audit_kinds.c.outcome == stored_name(outcome))


def _newest_of_kinds(
    connection: sa.Connection, calls: sa.Select[Any, Any], kinds: sa.Select[Any, Any], count: int
) -> list[sa.Row[Any, Any]]:
    """One short read of an index for each kind, so that a rare one costs no more than others."""
    of_kind = calls.where(audit_calls.c.kind == sa.bindparam("kind"))
    found: list[sa.Row[Any, Any]] = []
    for kind, last_ms in connection.execute(kinds).all():
        if len(found) == count and last_ms < found[-1].ended_ms:
            break
        found += connection.execute(of_kind, {"kind": kind})
        found = sorted(found, key=tuple, reverse=True)[:count]
    return found


def _rows(connection: sa.Connection, found: Sequence[sa.Row[Any, Any]]) -> list[CallRow]:
    query = sa.select(audit_records.c.number, audit_records.c.audit_id)
    query = query.where(audit_records.c.number.in_([row.number for row in found]))
    ids = {row.number: row.audit_id for row in connection.execute(query)}
    lines = _lines_of(connection, list(ids.values()))
    return [_row(ids[number], ended_ms, number, lines[ids[number]]) for ended_ms, number in found]


def _lines_of(connection: sa.Connection, ids: list[str]) -> dict[str, dict[int, dict[str, Any]]]:
    lines: defaultdict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    rows = connection.execute(sa.select(audit_records).where(audit_records.c.audit_id.in_(ids)))
    for number, audit_id, line in sorted(rows, key=tuple):
        # NaN, which a user's own record may hold, cannot go on as JSON.
        lines[audit_id][number] = json.loads(line, parse_constant=lambda _: None)
    return lines


def _row(audit_id: str, ended_ms: int, number: int, lines: Mapping[int, dict[str, Any]]) -> CallRow:
    last = lines[number]
    steps = [*(line for n, line in lines.items() if n < number and not is_final(line)), last]
    counts = Counts()
    for step in map(read_step, steps):
        counts.add_step(step)
    ok = step.outcome in (PASSED, FALLBACK)
    return CallRow(
        audit_id=audit_id,
        timestamp=EPOCH + ended_ms * MILLISECOND,
        model=stored_name(steps[0].get("model")),
        answered_by=stored_name(last.get("model")) if ok else None,
        role=stored_name(last.get("role")) or None,
        prompt_version=stored_name(last.get("prompt_version")) or None,
        user=stored_name(last.get("user")) or None,
        ok=ok,
        outcome=stored_name(step.outcome),
        attempts=last["attempt"] if isinstance(last.get("attempt"), int) else len(steps),
        latency_ms=step.call_latency_ms,
        input_tokens=counts.input_tokens,
        output_tokens=counts.output_tokens,
        cost=counts.cost,
    )


def _minutes_of(connection: sa.Connection, selection: Selection) -> tuple[int, int]:
    """The first minute and the one past the last. Open ends reach the records' ends, and now."""
    column = audit_totals.c.start_minute
    oldest, newest = (
        connection.scalar(
            sa.select(column).where(audit_totals.c.minutes == 1).order_by(order).limit(1)
        )
        for order in (column, column.desc())
    )
    now = milliseconds(datetime.now(UTC)) // MINUTE_MS
    end = max(now, newest or now) + 1
    if selection.until:
        end = -(-milliseconds(selection.until) // MINUTE_MS)
    if selection.since:
        return milliseconds(selection.since) // MINUTE_MS, end
    return end if oldest is None else oldest, end


def _totals(
    connection: sa.Connection, selection: Selection, first: int, end: int, longest: int
) -> Iterator[tuple[int, Totals]]:
    table = audit_totals.c
    query = sa.select(table.start_minute, table.counts, table.latencies)
    query = query.where(*_named(audit_totals, selection))
    lengths = [length for length in PERIOD_MINUTES.values() if length <= longest]
    for length, start, stop in _cover(first, end, lengths):
        within = table.minutes == length, table.start_minute >= start, table.start_minute < stop
        for minute, counts, latencies in connection.execute(query.where(*within)):
            yield minute, Totals.from_columns(counts, latencies)


def _cover(first: int, end: int, lengths: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The minutes as runs of whole periods: the longest in the middle, shorter ones at the ends."""
    if first >= end:
        return
    length, *shorter = lengths
    start, stop = -(-first // length) * length, end // length * length
    if start >= stop:
        yield from _cover(first, end, shorter)
        return
    yield from _cover(first, start, shorter)
    yield length, start, stop
    yield from _cover(stop, end, shorter)


def _figures(totals: Totals) -> dict[str, Any]:
    p50, p90, p99 = totals.percentiles(50, 90, 99)
    latencies = {"p50_ms": p50, "p90_ms": p90, "p99_ms": p99}
    return totals.counts.figures() | latencies | {"outcomes": totals.counts.outcomes}
