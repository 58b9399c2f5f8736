"""What a job or a search says is kept in every language. Earlier rows have only their English."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name in ("step_said", "error_said", "result_said"):
        op.add_column("jobs", sa.Column(name, sa.Text))
    op.add_column("searches", sa.Column("notes_said", sa.Text))
