"""Figures of the stored calls, added up from the totals of whole periods."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import pairwise
from typing import Any, Literal

import sqlalchemy as sa

from control_layer._audit.database.columns import MINUTE_MS, milliseconds, moment_at, named_as
from control_layer._audit.database.totals import PERIOD_MINUTES, Totals
from control_layer._audit.statistics import Figures, Selection
from control_layer._core.errors import ConfigurationError
from control_layer._core.records import ExactRecord, Moment
from control_layer._store.tables.audit import audit_totals

Interval = Literal["minute", "hour", "day"]

_MAX_POINTS = 2000
_USUAL_POINTS = 200
_MAX_DAYS = 100
_DAY = PERIOD_MINUTES["day"]
_LENGTHS = tuple(PERIOD_MINUTES.values())


@dataclass(frozen=True, slots=True)
class Latency:
    p50: float | None
    p90: float | None
    p99: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class CallStats(Figures, ExactRecord):
    """`outcomes` counts calls, and `failure_distribution` their failed steps."""

    outcomes: dict[str, int]
    latency_ms: Latency


@dataclass(frozen=True, slots=True, kw_only=True)
class CallStatsPoint(CallStats):
    start: Moment
    minutes: int


def read_summary(connection: sa.Connection, selection: Selection) -> CallStats:
    totals = Totals()
    for _, part in totals_within(connection, selection, [minutes_of(connection, selection)]):
        totals.merge(part)
    return stats_of(totals)


def stats_of(totals: Totals) -> CallStats:
    return CallStats(**_figures(totals))


def read_series(
    connection: sa.Connection, selection: Selection, interval: Interval | None
) -> list[CallStatsPoint]:
    first, end = minutes_of(connection, selection)
    length = PERIOD_MINUTES[interval] if interval else _fitting(first, end)
    if end - first > length * _MAX_POINTS:
        raise ConfigurationError(
            f"That makes over {_MAX_POINTS} points. Ask for less time, or a longer interval."
        )
    starts = range(first - first % length, end, length)
    return _points(connection, selection, starts, (first, end), length)


def read_local_series(
    connection: sa.Connection, selection: Selection, zone: tzinfo
) -> list[CallStatsPoint]:
    first, end = minutes_of(connection, selection)
    first = _first_used(connection, selection, first, end)
    if (length := _fitting(first, end)) < _DAY:
        starts = range(first - first % length, end, length)
        return _points(connection, selection, starts, (first, end), length)
    day, last = (moment_at(it * MINUTE_MS).astimezone(zone).date() for it in (first, end - 1))
    count = (last - day).days + 1
    step = 1 if count <= _MAX_DAYS else 7 * math.ceil(count / 7 / _MAX_DAYS)
    midnights = (datetime.combine(day + timedelta(n), time(), zone) for n in range(0, count, step))
    local = [milliseconds(midnight) // MINUTE_MS for midnight in midnights]
    return _points(connection, selection, local, (first, end), step * _DAY)


def _fitting(first: int, end: int) -> int:
    return min((n for n in _LENGTHS if end - first <= n * _USUAL_POINTS), default=_DAY)


def _first_used(connection: sa.Connection, selection: Selection, first: int, end: int) -> int:
    """Days lead to hours, and hours to minutes, so that a rare model costs no long scan."""
    table = audit_totals.c
    for length in _LENGTHS:
        query = sa.select(table.start_minute).where(*named_as(audit_totals, selection))
        query = query.where(table.minutes == length, table.start_minute > first - length)
        found = connection.scalar(query.order_by(table.start_minute).limit(1))
        if found is None or found >= end:
            return end
        first = max(first, found)
    return first


def _points(
    connection: sa.Connection,
    selection: Selection,
    starts: Sequence[int],
    span: tuple[int, int],
    length: int,
) -> list[CallStatsPoint]:
    first, end = span
    if first >= end:
        return []
    points = [Totals() for _ in starts]
    spans = list(pairwise([first, *starts[1:], end]))
    for row, part in totals_within(connection, selection, spans):
        points[bisect_right(starts, row.start_minute) - 1].merge(part)
    return [
        CallStatsPoint(start=moment_at(start * MINUTE_MS), minutes=length, **_figures(totals))
        for start, totals in zip(starts, points, strict=True)
    ]


def minutes_of(connection: sa.Connection, selection: Selection) -> tuple[int, int]:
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


def totals_within(
    connection: sa.Connection, selection: Selection, spans: Sequence[tuple[int, int]]
) -> Iterator[tuple[sa.Row[Any], Totals]]:
    """No row lies in two of the spans."""
    runs: list[tuple[int, int, int]] = []
    for length, start, stop in (run for span in spans for run in _cover(*span, _LENGTHS)):
        goes_on = runs and runs[-1][::2] == (length, start)
        runs.append((length, runs.pop()[1] if goes_on else start, stop))
    table = audit_totals.c
    query = sa.select(audit_totals).where(
        *named_as(audit_totals, selection),
        table.minutes == sa.bindparam("length"),
        table.start_minute >= sa.bindparam("start"),
        table.start_minute < sa.bindparam("stop"),
    )
    for length, start, stop in runs:
        for row in connection.execute(query, {"length": length, "start": start, "stop": stop}):
            yield row, Totals.from_columns(row.counts, row.latencies)


def within(query: sa.Select[Any], table: Any, first: int, end: int) -> Any:
    """The columns of the query, over those of a table's periods that cover the minutes."""
    runs = [
        query.where(table.minutes == length, table.start_minute.between(start, stop - 1))
        for length, start, stop in _cover(first, end, _LENGTHS)
    ]
    return sa.union_all(*runs or [query.where(sa.false())]).subquery().c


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
    latency = Latency(*totals.percentiles(50, 90, 99))
    return totals.counts.figures() | {"latency_ms": latency, "outcomes": totals.counts.outcomes}
