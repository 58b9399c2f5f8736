"""Audit lines, the calls among them, and their totals by minute, hour and day."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import SERIAL

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "audit_records",
        sa.Column("number", SERIAL, primary_key=True, autoincrement=False),
        sa.Column("audit_id", sa.Text, nullable=False),
        sa.Column("line", sa.Text, nullable=False),
    )
    op.create_index("audit_records_by_id", "audit_records", ["audit_id"])

    op.create_table(
        "audit_kinds",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("prompt_version", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("last_ms", sa.BigInteger, nullable=False),
    )

    op.create_table(
        "audit_calls",
        sa.Column("number", SERIAL, primary_key=True, autoincrement=False),
        sa.Column("ended_ms", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Integer, nullable=False),
        sa.Column("user_name", sa.Text, nullable=False),
    )
    for name, first in {
        "time": [],
        "kind": ["kind"],
        "user": ["user_name"],
        "user_and_kind": ["user_name", "kind"],
    }.items():
        op.create_index(f"audit_calls_by_{name}", "audit_calls", [*first, "ended_ms", "number"])

    op.create_table(
        "audit_totals",
        sa.Column("minutes", sa.Integer, primary_key=True),
        sa.Column("start_minute", sa.BigInteger, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("prompt_version", sa.Text, primary_key=True),
        sa.Column("counts", sa.Text, nullable=False),
        sa.Column("latencies", sa.LargeBinary, nullable=False),
    )

    op.create_table(
        "audit_files",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("bytes_read", sa.BigInteger, nullable=False),
    )
