"""Keys, browser sessions, jobs and removals."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import ID, MOMENT, SERIAL

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "access_keys",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("revoked_at", MOMENT),
        sa.Column("revoked_by", sa.Text),
    )
    op.create_index(
        "access_keys_one_by_name",
        "access_keys",
        ["name"],
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    )

    op.create_table(
        "browser_sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("key_id", ID, sa.ForeignKey("access_keys.id"), nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
    )

    op.create_table(
        "signin_tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires_at", MOMENT, nullable=False),
    )

    op.create_table(
        "jobs",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("lane", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("done", sa.Integer, nullable=False),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("starts", sa.Integer, nullable=False),
        sa.Column("lost_workers", sa.Integer, nullable=False),
        sa.Column("leased_until", MOMENT),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("started_at", MOMENT),
        sa.Column("finished_at", MOMENT),
    )
    op.create_index("jobs_by_id", "jobs", ["id"], unique=True)
    op.create_index("jobs_by_status", "jobs", ["status", "number"])
    op.create_index("jobs_by_lane", "jobs", ["lane", "number"])

    op.create_table(
        "removals",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("removed_at", MOMENT, nullable=False),
        sa.Column("removed_by", sa.Text, nullable=False),
    )
