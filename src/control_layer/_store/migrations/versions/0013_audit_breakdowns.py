"""Request ids, the detours of each kind of call, and totals by kind and by user.

The last three are worked out for the calls that are stored, from their lines.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op

from control_layer._audit.database.columns import stored_name
from control_layer._audit.lines import decode_line
from control_layer._audit.steps import is_final, read_moment, read_step

revision = "0013"
down_revision = "0010"

_BATCH = 10_000
_LENGTHS = (1, 60, 1440)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def upgrade() -> None:
    _create()
    connection = op.get_bind()
    _read_the_lines(connection)
    for length in _LENGTHS:
        # Rounded down, before 1970 too.
        rest = f"(ended_ms % {length * 60_000} + {length * 60_000}) % {length * 60_000}"
        op.execute(
            f"INSERT INTO audit_kind_totals SELECT {length}, (ended_ms - {rest}) / 60000, kind, "
            "count(*) FROM audit_calls GROUP BY 2, 3"
        )


def _create() -> None:
    op.add_column("audit_records", sa.Column("request_id", sa.Text))
    given = sa.text("request_id IS NOT NULL")
    op.create_index(
        "audit_records_by_request",
        "audit_records",
        ["request_id", "number"],
        sqlite_where=given,
        postgresql_where=given,
    )
    op.add_column("audit_kinds", sa.Column("detours", sa.Text, nullable=False, server_default="[]"))
    op.create_table(
        "audit_kind_totals",
        sa.Column("minutes", sa.Integer, primary_key=True),
        sa.Column("start_minute", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Integer, primary_key=True),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "audit_user_totals",
        sa.Column("minutes", sa.Integer, primary_key=True),
        sa.Column("start_minute", sa.BigInteger, primary_key=True),
        sa.Column("user_name", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("prompt_version", sa.Text, primary_key=True),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("tokens", sa.Double, nullable=False),
        sa.Column("costs", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "audit_users",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("folded", sa.Text, nullable=False),
        sa.Column("last_ms", sa.BigInteger, nullable=False),
        sa.Column("costs", sa.Text, nullable=False),
    )
    op.create_index("audit_users_by_folded", "audit_users", ["folded"])
    op.create_index("audit_users_by_time", "audit_users", ["last_ms"])


def _read_the_lines(connection: sa.Connection) -> None:
    """A batch's sums go to a scratch table, so that memory does not grow with the calls."""
    op.execute(
        "CREATE TEMPORARY TABLE audit_parts (minute BIGINT, user_name TEXT, model TEXT, "
        "prompt_version TEXT, calls BIGINT, tokens DOUBLE PRECISION, costs TEXT)"
    )
    rows = connection.execute(sa.text("SELECT * FROM audit_kinds")).all()
    plain = {row.number: (row.model, row.prompt_version, row.outcome) for row in rows}
    kinds: dict[tuple[int, str], list[int]] = {}
    unfinished: dict[str, list[tuple[str, str]]] = {}
    users: defaultdict[str, list[Any]] = defaultdict(lambda: [0, None])
    for batch in _batches(connection):
        parts: defaultdict[tuple[Any, ...], list[Any]] = defaultdict(lambda: [0, 0.0, None])
        moved = []
        for number, audit_id, line, kind in batch:
            record = decode_line(line.encode()) or {}
            at_ms = ((read_moment(record) or _EPOCH) - _EPOCH) // timedelta(milliseconds=1)
            user, model, version = (
                stored_name(record.get(name)) for name in ("user", "model", "prompt_version")
            )
            step, minute = read_step(record), at_ms // 60_000
            part = parts[minute, user, model, version]
            part[1] += step.input_tokens + step.output_tokens
            part[2] = _sum(part[2], step.cost)
            users[user] = [max(users[user][0], at_ms), _sum(users[user][1], step.cost)]
            turns = unfinished.setdefault(audit_id, [])
            turns.append((model, stored_name(step.failure)))
            if is_final(record):
                del unfinished[audit_id]
            if kind is None:
                continue
            first = plain[kind][0]
            parts[minute, user, first, version][0] += 1
            if detours := sorted({*turns} - {(first, "")}):
                new = kinds.setdefault((kind, json.dumps(detours)), [len(rows) + len(kinds) + 1, 0])
                new[1] = max(new[1], at_ms)
                moved.append((new[0], number))
        _each(connection, "UPDATE audit_calls SET kind = :0 WHERE number = :1", moved)
        listed = [(*key, n, tokens, _text(cost)) for key, (n, tokens, cost) in parts.items()]
        _each(connection, "INSERT INTO audit_parts VALUES (:0, :1, :2, :3, :4, :5, :6)", listed)
    _each(
        connection,
        "INSERT INTO audit_kinds VALUES (:0, :1, :2, :3, :4, :5)",
        [(n, *plain[kind], last_ms, detours) for (kind, detours), (n, last_ms) in kinds.items()],
    )
    _each(
        connection,
        "INSERT INTO audit_users VALUES (:0, :1, :2, :3)",
        [(it, stored_name(it.casefold()), ms, _text(cost)) for it, (ms, cost) in users.items()],
    )
    gather = "string_agg" if connection.dialect.name == "postgresql" else "group_concat"
    for length in _LENGTHS:
        op.execute(
            f"INSERT INTO audit_user_totals SELECT {length}, "
            f"minute - (minute % {length} + {length}) % {length}, user_name, model, "
            f"prompt_version, sum(calls), sum(tokens), {gather}(costs, ' ') "
            "FROM audit_parts GROUP BY 2, 3, 4, 5"
        )
    op.execute("DROP TABLE audit_parts")
    _add_up_costs(connection)


def _add_up_costs(connection: sa.Connection) -> None:
    """Neither database's own sum is both exact and alike."""
    keys = ("minutes", "start_minute", "user_name", "model", "prompt_version")
    query = f"SELECT {', '.join(keys)}, costs FROM audit_user_totals WHERE costs LIKE '%USD%USD%'"
    same = " AND ".join(f"{key} = :{at}" for at, key in enumerate(keys))
    rows = [
        (*key, _text(sum(map(Decimal, costs.split()[1::2]), Decimal(0))))
        for *key, costs in connection.execute(sa.text(query))
    ]
    _each(connection, f"UPDATE audit_user_totals SET costs = :5 WHERE {same}", rows)


def _batches(connection: sa.Connection) -> Iterator[list[Any]]:
    query = sa.text(
        "SELECT r.number, r.audit_id, r.line, "
        "(SELECT kind FROM audit_calls c WHERE c.number = r.number) "
        f"FROM audit_records r WHERE r.number > :after ORDER BY r.number LIMIT {_BATCH}"
    )
    after = 0
    while batch := list(connection.execute(query, {"after": after})):
        yield batch
        after = batch[-1].number


def _each(connection: sa.Connection, statement: str, rows: list[Any]) -> None:
    if rows:
        named = [{f"v{at}": value for at, value in enumerate(row)} for row in rows]
        connection.execute(sa.text(statement.replace(":", ":v")), named)


def _sum(cost: Decimal | None, more: Decimal | None) -> Decimal | None:
    return cost if more is None else more + (cost or 0)


def _text(cost: Decimal | None) -> str:
    return "" if cost is None else f"USD {cost}"
