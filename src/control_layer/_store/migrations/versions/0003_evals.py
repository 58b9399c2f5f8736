"""Golden cases, and eval runs with their samples."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import ID, MOMENT, SERIAL

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table("golden_seeds", sa.Column("role", sa.Text, primary_key=True))
    op.create_table(
        "golden_cases",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("saved_at", MOMENT, nullable=False),
        sa.Column("saved_by", sa.Text, nullable=False),
    )
    op.create_index("golden_cases_by_id", "golden_cases", ["role", "case_id"], unique=True)

    op.create_table(
        "eval_runs",
        sa.Column("id", ID, primary_key=True),
        sa.Column(
            "version_id", ID, sa.ForeignKey("prompts.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("setup", sa.Text, nullable=False),
        sa.Column("repeats", sa.Integer, nullable=False),
        sa.Column("cases", sa.Text, nullable=False),
        sa.Column("left_out", sa.Text, nullable=False),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("summary", sa.Text),
        sa.Column("trouble", sa.Text),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("started_by", sa.Text, nullable=False),
    )
    op.create_index("eval_runs_by_key", "eval_runs", ["key"])
    op.create_index("eval_runs_by_version", "eval_runs", ["version_id", "started_at"])
    op.create_index("eval_runs_by_time", "eval_runs", ["started_at"])

    op.create_table(
        "eval_samples",
        sa.Column(
            "run_id", ID, sa.ForeignKey("eval_runs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("case_id", sa.Text, primary_key=True),
        sa.Column("repeat", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("taken_at", MOMENT, nullable=False),
    )
    op.create_index("eval_samples_by_key", "eval_samples", ["key"])
