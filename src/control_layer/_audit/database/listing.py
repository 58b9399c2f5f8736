"""Pages of stored calls, newest first, each read through an index."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from control_layer._audit.database.columns import milliseconds, moment_at, named_as, stored_name
from control_layer._audit.database.kinds import Kind, Narrowing
from control_layer._audit.lines import decode_line
from control_layer._audit.statistics import Counts, Selection
from control_layer._audit.steps import FALLBACK, PASSED, is_final, read_step
from control_layer._core.costs import OtherCosts
from control_layer._core.errors import ConfigurationError
from control_layer._core.records import Dollars, ExactRecord, Hidden, Moment
from control_layer._language.messages import Message
from control_layer._store.tables.audit import audit_calls, audit_kinds, audit_records

_MAX_PAGE = 1000
_PLACE_TEXT = re.compile(r"(-?[0-9]{1,16})_([0-9]{1,18})")
_PLACE = (audit_calls.c.ended_ms, audit_calls.c.number)


@dataclass(frozen=True, slots=True, kw_only=True)
class Call(ExactRecord):
    """`outcome` is `passed`, `fallback` (passed by one), `cancelled` or a failure mode."""

    audit_id: str
    timestamp: Moment
    model: str
    answered_by: str | None
    role: str | None
    prompt_version: str | None
    user: str | None
    ok: bool
    outcome: str
    attempts: int
    latency_ms: float | None
    input_tokens: int
    output_tokens: int
    cost: Dollars | None
    other_costs: OtherCosts
    failures: Hidden[dict[str, int]]
    """Its failed steps, by mode."""
    place: Hidden[str]
    """In the list: what the next page takes as `before`."""


def read_page(
    connection: sa.Connection,
    selection: Selection,
    narrowing: Narrowing,
    *,
    user: str | None,
    limit: int,
    before: str | None,
) -> list[Call]:
    if not 1 <= limit <= _MAX_PAGE:
        raise ConfigurationError(f"A page holds from 1 to {_MAX_PAGE} calls.")
    query = _newest_first(selection, user, before).limit(limit)
    if (
        narrowing.outcome
        is narrowing.failure
        is selection.model
        is selection.prompt_version
        is None
    ):
        found = list(connection.execute(query))
    else:
        found = _newest_of_kinds(connection, query, _kinds(connection, selection, narrowing), limit)
    return _rows(connection, found)


def _newest_first(
    selection: Selection, user: str | None, before: str | None
) -> sa.Select[Any, Any]:
    query = sa.select(*_PLACE).order_by(*(column.desc() for column in _PLACE))
    if user is not None:
        query = query.where(audit_calls.c.user_name == stored_name(user))
    if selection.since:
        query = query.where(audit_calls.c.ended_ms >= milliseconds(selection.since))
    # One upper bound, since an index is entered by only one.
    bounds = [(milliseconds(selection.until), 0)] if selection.until else []
    if before is not None:
        if not (parts := _PLACE_TEXT.fullmatch(before)):
            raise ConfigurationError(Message("That is not the place of any call."))
        bounds.append((int(parts[1]), int(parts[2])))
    if bounds:
        bound = (sa.literal(part, sa.BigInteger) for part in min(bounds))
        query = query.where(sa.tuple_(*_PLACE) < sa.tuple_(*bound))
    return query


def _kinds(
    connection: sa.Connection, selection: Selection, narrowing: Narrowing
) -> list[tuple[int, int]]:
    """Each one's number and the time of its last call, the latest first."""
    query = sa.select(audit_kinds).where(*named_as(audit_kinds, replace(selection, model=None)))
    if selection.since:
        query = query.where(audit_kinds.c.last_ms >= milliseconds(selection.since))
    rows = connection.execute(query.order_by(audit_kinds.c.last_ms.desc()))
    known = {Kind.from_row(row): (row.number, row.last_ms) for row in rows}
    return [known[kind] for kind in narrowing.among(known, selection)]


def _newest_of_kinds(
    connection: sa.Connection, calls: sa.Select[Any, Any], kinds: list[tuple[int, int]], count: int
) -> list[sa.Row[Any, Any]]:
    """One short read of an index for each kind, so that a rare one costs no more than others."""
    of_kind = calls.where(audit_calls.c.kind == sa.bindparam("kind"))
    found: list[sa.Row[Any, Any]] = []
    for kind, last_ms in kinds:
        if len(found) == count and last_ms < found[-1].ended_ms:
            break
        found += connection.execute(of_kind, {"kind": kind})
        found = sorted(found, key=tuple, reverse=True)[:count]
    return found


def _rows(connection: sa.Connection, found: Sequence[sa.Row[Any, Any]]) -> list[Call]:
    query = sa.select(audit_records.c.number, audit_records.c.audit_id)
    query = query.where(audit_records.c.number.in_([row.number for row in found]))
    ids = {row.number: row.audit_id for row in connection.execute(query)}
    lines = lines_of(connection, list(ids.values()))
    return [
        _row(ids[number], ended_ms, number, lines[ids[number]])
        for ended_ms, number in found
        # Old calls may expire between these reads.
        if number in ids and number in lines[ids[number]]
    ]


def lines_of(connection: sa.Connection, ids: list[str]) -> dict[str, dict[int, dict[str, Any]]]:
    lines: defaultdict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    table = audit_records.c
    query = sa.select(table.number, table.audit_id, table.line).where(table.audit_id.in_(ids))
    rows = connection.execute(query)
    for number, audit_id, line in sorted(rows, key=tuple):
        lines[audit_id][number] = decode_line(line.encode()) or {}
    return lines


def _row(audit_id: str, ended_ms: int, number: int, lines: Mapping[int, dict[str, Any]]) -> Call:
    last = lines[number]
    steps = [*(line for n, line in lines.items() if n < number and not is_final(line)), last]
    counts = Counts()
    for step in map(read_step, steps):
        counts.add_step(step)
    ok = step.outcome in (PASSED, FALLBACK)
    return Call(
        audit_id=audit_id,
        timestamp=moment_at(ended_ms),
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
        other_costs=counts.other_costs,
        failures=counts.failures,
        place=f"{ended_ms}_{number}",
    )
