"""Request ids, the detours of each kind of call, and totals by kind and by user.

The last three are worked out for the calls that are stored, from their lines, by the rules
that their other totals were made by.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import sqlalchemy as sa
from alembic import op

from control_layer._core.values import UNSTORABLE

revision = "0013"
down_revision = "0012"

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
    # Not a temporary one, which needs a right that a schema's owner may lack.
    op.execute(
        "CREATE TABLE audit_parts (minute BIGINT, user_name TEXT, model TEXT, "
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
            record = json.loads(line, parse_constant=str)
            moment = datetime.fromisoformat(record["timestamp"])
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
            at_ms = since // timedelta(milliseconds=1)
            user, model, version = (
                _name(record.get(name)) for name in ("user", "model", "prompt_version")
            )
            cost, minute = _cost(record), at_ms // 60_000
            part = parts[minute, user, model, version]
            part[1] += _tokens(record)
            part[2] = _sum(part[2], cost)
            users[user] = [max(users[user][0], at_ms), _sum(users[user][1], cost)]
            turns = unfinished.setdefault(audit_id, [])
            turns.append((model, _failure(record)))
            if record.get("final", True):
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
        [(it, _name(it.casefold()), ms, _text(cost)) for it, (ms, cost) in users.items()],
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


def _name(value: object) -> str:
    return "" if value is None else UNSTORABLE.sub("\ufffd", str(value)[:256])


def _failure(record: dict[str, Any]) -> str:
    mode = record.get("failure_mode")
    has_mode = mode not in (None, "none")
    if record.get("passed", not has_mode):
        return ""
    if record.get("event") == "cancelled":
        return "cancelled"
    return _name(mode) if has_mode else "unknown"


def _tokens(record: dict[str, Any]) -> int:
    counts = record.get("input_tokens"), record.get("output_tokens")
    return sum(int(it) for it in counts if isinstance(it, int | float) and 0 <= it < 1e15)


def _cost(record: dict[str, Any]) -> Decimal | None:
    try:
        cost = Decimal(str(record.get("cost")))
    except InvalidOperation:
        return None
    return cost if cost.is_finite() and 0 <= cost < 10**15 and cost.adjusted() > -30 else None


def _sum(cost: Decimal | None, more: Decimal | None) -> Decimal | None:
    return cost if more is None else more + (cost or 0)


def _text(cost: Decimal | None) -> str:
    return "" if cost is None else f"USD {cost}"
