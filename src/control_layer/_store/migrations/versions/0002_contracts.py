"""The contract ledger."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import ID, MOMENT, SERIAL, append_only, freeze

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "contracts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("created_at", MOMENT, nullable=False),
    )

    op.create_table(
        "contract_documents",
        sa.Column("id", ID, primary_key=True),
        sa.Column("contract", sa.Text, sa.ForeignKey("contracts.name"), nullable=False),
        sa.Column("filename", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("date", sa.Date, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("role", sa.Text),
        sa.Column("spec_before", sa.Text),
        sa.Column("proposal", sa.Text),
        sa.Column("reasons", sa.Text, nullable=False),
        sa.Column("corrected", sa.Boolean, nullable=False),
        sa.Column("prompt_version", ID, sa.ForeignKey("prompts.id")),
        sa.Column("model", sa.Text),
        sa.Column("audit_id", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("restated_on", sa.Date),
        sa.Column("currency", sa.Text),
        sa.Column("vat_basis", sa.Text),
        sa.Column("received_at", MOMENT, nullable=False),
        sa.Column("received_by", sa.Text, nullable=False),
        sa.Column("decided_at", MOMENT),
        sa.Column("decided_by", sa.Text),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.create_index(
        "contract_documents_by_contract", "contract_documents", ["contract", "received_at", "id"]
    )
    op.create_index(
        "contract_documents_by_status", "contract_documents", ["status", "received_at", "id"]
    )
    op.execute(
        "CREATE UNIQUE INDEX contract_documents_once ON contract_documents (contract, fingerprint) "
        "WHERE status IN ('pending', 'held', 'failed', 'applied')"
    )
    sent = ["id", "contract", "filename", "fingerprint", "date", "received_at", "received_by"]
    freeze("contract_documents", "id", sent, "what was sent cannot be changed")

    op.create_table(
        "contract_originals",
        sa.Column("document_id", ID, sa.ForeignKey("contract_documents.id"), primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    append_only("contract_originals", "document_id")

    op.create_table(
        "contract_calls",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("document_id", ID, sa.ForeignKey("contract_documents.id"), nullable=False),
        sa.Column("prompt_version", ID, sa.ForeignKey("prompts.id"), nullable=False),
        sa.Column("audit_id", sa.Text, nullable=False),
        sa.Column("variables", sa.Text, nullable=False),
        sa.Column("attempts", sa.Text, nullable=False),
    )
    op.create_index("contract_calls_by_document", "contract_calls", ["document_id", "number"])
    append_only("contract_calls", "number")

    op.create_table(
        "contract_questions",
        sa.Column("id", ID, primary_key=True),
        sa.Column("contract", sa.Text, sa.ForeignKey("contracts.name"), nullable=False),
        sa.Column("document_id", ID, sa.ForeignKey("contract_documents.id"), nullable=False),
        sa.Column("source_quote", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("candidates", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("asked_at", MOMENT, nullable=False),
        sa.Column("decided_at", MOMENT),
        sa.Column("decided_by", sa.Text),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.create_index("contract_questions_by_contract", "contract_questions", ["contract", "status"])
    op.create_index(
        "contract_questions_by_status", "contract_questions", ["status", "asked_at", "id"]
    )

    op.create_table(
        "spec_events",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("contract", sa.Text, sa.ForeignKey("contracts.name"), nullable=False),
        sa.Column("document_id", ID, sa.ForeignKey("contract_documents.id"), nullable=False),
        sa.Column("op", sa.Text, nullable=False),
        sa.Column("row_id", sa.Text, nullable=False),
        sa.Column("before", sa.Text),
        sa.Column("after", sa.Text),
        sa.Column("fields", sa.Text, nullable=False),
        sa.Column("effective_date", sa.Date, nullable=False),
        sa.Column("source_quote", sa.Text, nullable=False),
        sa.Column("quote_start", sa.Integer),
        sa.Column("quote_end", sa.Integer),
        sa.Column("confidence", sa.Double),
        sa.Column("prompt_version", ID, sa.ForeignKey("prompts.id")),
        sa.Column("model", sa.Text),
        sa.Column("audit_id", sa.Text),
        sa.Column("approved_by", sa.Text),
        sa.Column("question_id", ID, sa.ForeignKey("contract_questions.id")),
        sa.Column("reverses", SERIAL, sa.ForeignKey("spec_events.number")),
        sa.Column("recorded_at", MOMENT, nullable=False),
    )
    op.create_index("spec_events_by_contract", "spec_events", ["contract", "number"])
    op.create_index("spec_events_by_document", "spec_events", ["document_id"])
    op.create_index("spec_events_by_prompt", "spec_events", ["prompt_version"])
    op.create_index("spec_events_reversed_once", "spec_events", ["reverses"], unique=True)
    append_only("spec_events", "number")
