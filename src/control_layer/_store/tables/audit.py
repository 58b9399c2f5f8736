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
    sa.Index("audit_records_by_id", "audit_id"),
)

# Each combination seen, so that any filter on the three becomes a few ranges of one index.
audit_kinds = sa.Table(
    "audit_kinds",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("prompt_version", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("last_ms", sa.BigInteger, nullable=False),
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

audit_files = sa.Table(
    "audit_files",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("bytes_read", sa.BigInteger, nullable=False),
)
