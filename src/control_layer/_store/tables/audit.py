"""A name that a line lacks is stored as ''. Times count from 1970, in UTC."""

import sqlalchemy as sa

from control_layer._store.columns import Serial
from control_layer._store.tables import metadata

audit_records = sa.Table(
    "audit_records",
    metadata,
    sa.Column("number", Serial, primary_key=True, autoincrement=False),
    sa.Column("audit_id", sa.Text, nullable=False),
    sa.Column("line", sa.Text, nullable=False),
    # In lower case, on a call's first line only.
    sa.Column("request_id", sa.Text),
    sa.Index("audit_records_by_id", "audit_id"),
    sa.Index(
        "audit_records_by_request",
        "request_id",
        "number",
        sqlite_where=sa.text("request_id IS NOT NULL"),
        postgresql_where=sa.text("request_id IS NOT NULL"),
    ),
)

# Each combination seen, so that any filter on them becomes a few ranges of one index.
audit_kinds = sa.Table(
    "audit_kinds",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("prompt_version", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("last_ms", sa.BigInteger, nullable=False),
    sa.Column("detours", sa.Text, nullable=False, server_default="[]"),
)

audit_calls = sa.Table(
    "audit_calls",
    metadata,
    # That of the call's last record.
    sa.Column("number", Serial, primary_key=True, autoincrement=False),
    sa.Column("ended_ms", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Integer, nullable=False),
    sa.Column("user_name", sa.Text, nullable=False),
    sa.Index("audit_calls_by_time", "ended_ms", "number"),
    sa.Index("audit_calls_by_kind", "kind", "ended_ms", "number"),
    sa.Index("audit_calls_by_user", "user_name", "ended_ms", "number"),
    sa.Index("audit_calls_by_user_and_kind", "user_name", "kind", "ended_ms", "number"),
)

audit_totals = sa.Table(
    "audit_totals",
    metadata,
    # The length of the period: 1, 60 or 1440.
    sa.Column("minutes", sa.Integer, primary_key=True),
    sa.Column("start_minute", sa.BigInteger, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("prompt_version", sa.Text, primary_key=True),
    sa.Column("counts", sa.Text, nullable=False),
    sa.Column("latencies", sa.LargeBinary, nullable=False),
)

audit_kind_totals = sa.Table(
    "audit_kind_totals",
    metadata,
    sa.Column("minutes", sa.Integer, primary_key=True),
    sa.Column("start_minute", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Integer, primary_key=True),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The two tables that name users expire with the calls. Costs are as in "USD 0.25 RUB 40".
audit_user_totals = sa.Table(
    "audit_user_totals",
    metadata,
    sa.Column("minutes", sa.Integer, primary_key=True),
    sa.Column("start_minute", sa.BigInteger, primary_key=True),
    sa.Column("user_name", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("prompt_version", sa.Text, primary_key=True),
    sa.Column("calls", sa.BigInteger, nullable=False),
    # Exact up to 2**53, and no line of a user's own can make a sum of them overflow.
    sa.Column("tokens", sa.Double, nullable=False),
    sa.Column("costs", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

audit_users = sa.Table(
    "audit_users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # Python's casefold, as SQLite's own knows only ASCII.
    sa.Column("folded", sa.Text, nullable=False),
    sa.Column("last_ms", sa.BigInteger, nullable=False),
    sa.Column("costs", sa.Text, nullable=False),
    sa.Index("audit_users_by_folded", "folded"),
    sa.Index("audit_users_by_time", "last_ms"),
)

audit_files = sa.Table(
    "audit_files",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("bytes_read", sa.BigInteger, nullable=False),
)
