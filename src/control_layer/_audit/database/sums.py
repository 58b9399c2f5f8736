"""Adds a batch of lines to the stored totals: of all calls, of each kind and of each user."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any

import sqlalchemy as sa

from control_layer._audit.database.columns import MINUTE_MS
from control_layer._audit.database.totals import PERIOD_MINUTES, Totals
from control_layer._audit.database.users import costs_as_text, folded, read_costs
from control_layer._audit.statistics import Counts
from control_layer._audit.steps import Step
from control_layer._core.costs import added, by_currency
from control_layer._store.tables.audit import (
    audit_kind_totals,
    audit_totals,
    audit_user_totals,
    audit_users,
)

_Key = tuple[Any, ...]
"""The values of a table's primary key. While a batch is read, those of a minute."""


class Sums:
    def __init__(self) -> None:
        self._totals: defaultdict[_Key, Totals] = defaultdict(Totals)
        self._users: defaultdict[_Key, Counts] = defaultdict(Counts)
        self._kinds: Counter[_Key] = Counter()
        self._last_ms: dict[str, int] = {}

    def add_step(self, at_ms: int, model: str, version: str, user: str, step: Step) -> None:
        self._totals[at_ms // MINUTE_MS, model, version].counts.add_step(step)
        self._users[at_ms // MINUTE_MS, user, model, version].add_step(step)
        self._last_ms[user] = max(at_ms, self._last_ms.get(user, at_ms))

    def add_latency(self, at_ms: int, model: str, version: str, latency_ms: float) -> None:
        self._totals[at_ms // MINUTE_MS, model, version].add_latency(latency_ms)

    def add_call(
        self, at_ms: int, model: str, version: str, user: str, outcome: str, kind: int
    ) -> None:
        self._totals[at_ms // MINUTE_MS, model, version].counts.add_call(outcome)
        self._users[at_ms // MINUTE_MS, user, model, version].add_call(outcome)
        self._kinds[at_ms // MINUTE_MS, kind] += 1

    def save(self, connection: sa.Connection) -> None:
        self._save_totals(connection)
        self._save_kinds(connection)
        self._save_user_totals(connection)
        self._save_users(connection)

    def _save_totals(self, connection: sa.Connection) -> None:
        periods: defaultdict[_Key, Totals] = defaultdict(Totals)
        for minute, totals in self._totals.items():
            for period in _periods(minute):
                periods[period].merge(totals)
        for period, row in _stored(connection, audit_totals, periods):
            periods[period].merge(Totals.from_columns(row.counts, row.latencies))
        _put(connection, audit_totals, {key: it.to_columns() for key, it in periods.items()})

    def _save_kinds(self, connection: sa.Connection) -> None:
        periods: Counter[_Key] = Counter()
        for minute, calls in self._kinds.items():
            for period in _periods(minute):
                periods[period] += calls
        for period, row in _stored(connection, audit_kind_totals, periods):
            periods[period] += row.calls
        _put(connection, audit_kind_totals, {key: {"calls": n} for key, n in periods.items()})

    def _save_user_totals(self, connection: sa.Connection) -> None:
        calls: Counter[_Key] = Counter()
        tokens: Counter[_Key] = Counter()
        costs: defaultdict[_Key, dict[str, Decimal]] = defaultdict(dict)

        def add(period: _Key, count: int, used: int, spent: dict[str, Decimal]) -> None:
            calls[period] += count
            tokens[period] += used
            costs[period] = added(costs[period], spent)

        for minute, it in self._users.items():
            share = sum(it.outcomes.values()), it.input_tokens + it.output_tokens, by_currency(it)
            for period in _periods(minute):
                add(period, *share)
        for period, row in _stored(connection, audit_user_totals, calls):
            add(period, row.calls, int(row.tokens), read_costs(row.costs))
        rows = {
            key: {"calls": n, "tokens": float(tokens[key]), "costs": costs_as_text(costs[key])}
            for key, n in calls.items()
        }
        _put(connection, audit_user_totals, rows)

    def _save_users(self, connection: sa.Connection) -> None:
        spent: defaultdict[str, Counts] = defaultdict(Counts)
        for (_, user, _, _), counts in self._users.items():
            spent[user].merge(counts)
        costs, last_ms = {user: by_currency(it) for user, it in spent.items()}, self._last_ms
        for row in connection.execute(audit_users.select().where(audit_users.c.name.in_(costs))):
            costs[row.name] = added(costs[row.name], read_costs(row.costs))
            last_ms[row.name] = max(last_ms[row.name], row.last_ms)
        rows: dict[_Key, dict[str, Any]] = {
            (user,): {"folded": folded(user), "last_ms": last_ms[user], "costs": costs_as_text(it)}
            for user, it in costs.items()
        }
        _put(connection, audit_users, rows)


def _periods(of_a_minute: _Key) -> list[_Key]:
    minute, *names = of_a_minute
    return [(length, minute - minute % length, *names) for length in PERIOD_MINUTES.values()]


def _stored(
    connection: sa.Connection, table: sa.Table, periods: Iterable[_Key]
) -> Iterator[tuple[_Key, sa.Row[Any]]]:
    wanted = set(periods)
    minutes, start, name, *_ = columns = list(table.primary_key)
    for length in PERIOD_MINUTES.values():
        starts, names = ({key[at] for key in wanted if key[0] == length} for at in (1, 2))
        query = table.select().where(minutes == length, start.in_(starts))
        # With few periods there may be many users. With many, the pairs would be too many to seek.
        query = query.where(name.in_(names)) if len(starts) <= 2 else query
        for row in connection.execute(query):
            if (key := row[: len(columns)]) in wanted:
                yield key, row


def _put(connection: sa.Connection, table: sa.Table, rows: dict[_Key, dict[str, Any]]) -> None:
    names = table.primary_key.columns.keys()
    put_rows(connection, table, [dict(zip(names, k, strict=True)) | v for k, v in rows.items()])


def put_rows(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows, in place of any that have the same keys."""
    if rows:
        connection.execute(_upsert(table), rows)


@cache
def _upsert(table: sa.Table) -> sa.TextClause:
    """Both databases spell it alike."""
    names, keys = table.columns.keys(), table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in keys)
    return sa.text(
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES (:{', :'.join(names)}) "
        f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
    )
