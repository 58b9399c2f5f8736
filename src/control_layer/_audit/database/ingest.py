"""Puts a batch of lines into the tables, and brings the totals up to date with them."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import sqlalchemy as sa

from control_layer._audit.database.columns import milliseconds, stored_name
from control_layer._audit.database.kinds import Kind, Turn
from control_layer._audit.database.sums import Sums, put_rows
from control_layer._audit.database.users import folded
from control_layer._audit.lines import decode_line
from control_layer._audit.steps import Step, is_final, read_moment, read_step
from control_layer._store.tables.audit import audit_calls, audit_kinds, audit_records

_ROWS_IN_A_STATEMENT = 100


class Entry(NamedTuple):
    line: str
    audit_id: str
    request_id: str | None
    ended_ms: int
    model: str
    prompt_version: str
    user: str
    final: bool
    step: Step


def read_entry(line: bytes) -> Entry | None:
    """None for a line that is damaged, or that has no id or no time."""
    record = decode_line(line)
    if record is None or not record.get("audit_id") or (moment := read_moment(record)) is None:
        return None
    return Entry(
        line.decode().strip("\ufeff \t\r\n"),
        stored_name(record["audit_id"]),
        folded(str(request)) if (request := record.get("request_id")) else None,
        milliseconds(moment),
        stored_name(record.get("model")),
        stored_name(record.get("prompt_version")),
        stored_name(record.get("user")),
        is_final(record),
        read_step(record),
    )


def store(connection: sa.Connection, entries: Sequence[Entry]) -> int:
    """Returns how many were new: a line that is stored already is left out.

    The caller holds the lock that all writers of these tables take.
    """
    prefer_indexes(connection)
    stored, unfinished = _earlier_lines(connection, {entry.audit_id for entry in entries})
    number = connection.scalar(sa.select(sa.func.max(audit_records.c.number))) or 0
    kinds = _Kinds(connection, {entry.prompt_version for entry in entries})
    records, calls, sums = [], [], Sums()
    for line, audit_id, request_id, ended_ms, model, version, user, final, step in entries:
        if line in stored:
            continue
        stored.add(line)
        number += 1
        turns = unfinished.setdefault(audit_id, [])
        request = None if turns else request_id
        records.append(
            {"number": number, "audit_id": audit_id, "line": line, "request_id": request}
        )
        turns.append((model, stored_name(step.failure)))
        sums.add_step(ended_ms, model, version, user, step)
        if not final:
            continue
        del unfinished[audit_id]
        if step.call_latency_ms is not None:
            sums.add_latency(ended_ms, turns[0][0], version, step.call_latency_ms)
        if step.outcome is not None:
            kind = kinds.note(Kind.of(turns, version, stored_name(step.outcome)), ended_ms)
            sums.add_call(ended_ms, turns[0][0], version, user, step.outcome, kind)
            calls.append({"number": number, "ended_ms": ended_ms, "kind": kind, "user_name": user})
    _insert(connection, audit_records, records)
    _insert(connection, audit_calls, calls)
    kinds.save()
    sums.save(connection)
    return len(records)


def prefer_indexes(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        # Given thousands of ids, or statistics older than the rows, it would scan whole tables.
        # The penalty that keeps it from that would in turn set off its compiler.
        off = (sa.func.set_config(name, "off", True) for name in ("enable_seqscan", "jit"))
        connection.execute(sa.select(*off))


def _earlier_lines(
    connection: sa.Connection, ids: set[str]
) -> tuple[set[str], dict[str, list[Turn]]]:
    """The stored lines of these calls, and the steps of each unfinished one."""
    lines: set[str] = set()
    unfinished: dict[str, list[Turn]] = {}
    query = sa.select(audit_records.c.audit_id, audit_records.c.line, audit_records.c.number)
    rows = connection.execute(query.where(audit_records.c.audit_id.in_(list(ids))))
    for audit_id, line, _ in sorted(rows, key=lambda row: row.number):
        lines.add(line)
        record = decode_line(line.encode()) or {}
        if is_final(record):
            unfinished.pop(audit_id, None)
        else:
            turn = stored_name(record.get("model")), stored_name(read_step(record).failure)
            unfinished.setdefault(audit_id, []).append(turn)
    return lines, unfinished


class _Kinds:
    def __init__(self, connection: sa.Connection, versions: set[str]) -> None:
        self._connection = connection
        query = sa.select(audit_kinds).where(audit_kinds.c.prompt_version.in_(list(versions)))
        self._known = {Kind.from_row(r): (r.number, r.last_ms) for r in connection.execute(query)}
        self._numbers = count((connection.scalar(sa.func.max(audit_kinds.c.number)) or 0) + 1)
        self._changed: set[Kind] = set()

    def note(self, kind: Kind, ended_ms: int) -> int:
        number, last_ms = self._known.get(kind) or (next(self._numbers), ended_ms)
        self._known[kind] = number, max(last_ms, ended_ms)
        self._changed.add(kind)
        return number

    def save(self) -> None:
        rows = [
            {**kind.to_columns(), "number": self._known[kind][0], "last_ms": self._known[kind][1]}
            for kind in self._changed
        ]
        put_rows(self._connection, audit_kinds, rows)


def _insert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    # At each statement, SQLite's driver trades the GIL with the event loop. It also keeps every
    # statement that it has seen, so they are all of one size. With a statement for each row, a
    # gateway request takes 3% more CPU.
    while connection.dialect.name == "sqlite" and len(rows) >= _ROWS_IN_A_STATEMENT:
        some, rows = rows[:_ROWS_IN_A_STATEMENT], rows[_ROWS_IN_A_STATEMENT:]
        marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        statement = f"INSERT INTO {table.name} ({','.join(some[0])}) VALUES {marks}"
        connection.exec_driver_sql(statement, tuple(v for row in some for v in row.values()))
    if rows:
        connection.execute(table.insert(), rows)
