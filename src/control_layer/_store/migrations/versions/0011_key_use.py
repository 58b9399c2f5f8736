"""A key has a limit and a last use, and a form's submission is remembered."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import MOMENT

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("access_keys", sa.Column("requests_per_minute", sa.Integer))
    op.add_column(
        "access_keys", sa.Column("limit_changes", sa.Integer, nullable=False, server_default="0")
    )
    op.add_column("access_keys", sa.Column("refilled_at", MOMENT))
    op.add_column("access_keys", sa.Column("last_used_at", MOMENT))
    op.create_table(
        "submissions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("seen_at", MOMENT, nullable=False),
        sa.Column("answer", sa.Text),
    )
    op.create_index("submissions_by_time", "submissions", ["seen_at"])
