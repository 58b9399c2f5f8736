"""A document's second reading, its turn among the others, and dated terms."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import ID, MOMENT

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("contracts", sa.Column("removed_at", MOMENT))
    for table in ("contract_documents", "spec_events"):
        # SQLite adds a foreign key only in the column's own definition.
        kind = ID.compile(op.get_bind().dialect)
        op.execute(f"ALTER TABLE {table} ADD second_prompt_version {kind} REFERENCES prompts (id)")
        op.add_column(table, sa.Column("second_model", sa.Text))
        op.add_column(table, sa.Column("second_audit_id", sa.Text))
    op.add_column("spec_events", sa.Column("currency", sa.Text))
    op.add_column("spec_events", sa.Column("vat_basis", sa.Text))
    op.create_index("spec_events_by_second_prompt", "spec_events", ["second_prompt_version"])

    for column in (
        sa.Column("second_proposal", sa.Text),
        sa.Column("date_given", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("signed_on", sa.Date),
        sa.Column("terms_from", sa.Date),
        sa.Column("waits", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("due_at", MOMENT),
    ):
        op.add_column("contract_documents", column)
    op.create_index("contract_documents_due", "contract_documents", ["due_at"])
    op.create_index("contract_documents_by_fingerprint", "contract_documents", ["fingerprint"])
    op.execute("UPDATE contract_documents SET terms_from = restated_on")
    # A date was given if it is not that of arrival, in any time zone.
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    apart = (
        'julianday("date") - julianday(date(received_at))'
        if is_sqlite
        else '"date" - received_at::date'
    )
    op.execute(f"UPDATE contract_documents SET date_given = true WHERE abs({apart}) > 1")
