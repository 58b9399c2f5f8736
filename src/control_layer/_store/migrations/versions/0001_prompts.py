"""Prompt versions and their activations."""

import sqlalchemy as sa
from alembic import op

from control_layer._store.migrations.parts import ID, MOMENT, SERIAL, append_only, freeze, refuse

revision = "0001"
down_revision = None


def upgrade() -> None:
    prompts = op.create_table(
        "prompts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("parent_id", ID, sa.ForeignKey("prompts.id")),
        sa.Column("is_active", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("notes", sa.Text, nullable=False),
        sa.Column("schema", sa.Text),
        sa.Column("examples", sa.Text, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("prompts_by_time", "prompts", ["created_at", "id"])
    op.create_index("prompts_by_role", "prompts", ["role", "created_at", "id"])
    op.create_index("prompts_by_name", "prompts", ["role", "name", "created_at"])
    op.create_index("prompts_by_parent", "prompts", ["parent_id"])
    op.execute("CREATE UNIQUE INDEX prompts_one_active ON prompts (role) WHERE is_active")
    content = [column.name for column in prompts.columns if column.name != "is_active"]
    freeze("prompts", "id", content, "a prompt version is immutable; add a new one")

    op.create_table(
        "prompt_activations",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("version_id", ID, sa.ForeignKey("prompts.id"), nullable=False),
        sa.Column("previous_id", ID, sa.ForeignKey("prompts.id")),
        sa.Column("rolls_back_to", SERIAL, sa.ForeignKey("prompt_activations.number")),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("gate", sa.Text, nullable=False),
        sa.Column("forced", sa.Boolean, nullable=False),
        sa.Column("evidence", sa.Text),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("activated_at", MOMENT, nullable=False),
        sa.Column("activated_by", sa.Text, nullable=False),
    )
    op.create_index("prompt_activations_by_role", "prompt_activations", ["role", "number"])
    op.create_index("prompt_activations_by_version", "prompt_activations", ["version_id"])
    append_only("prompt_activations", "number")

    _guard_rows()


def _guard_rows() -> None:
    """Foreign keys alone would let a row be deleted and put back with other text."""
    kept = (
        "EXISTS (SELECT 1 FROM prompt_activations WHERE version_id = OLD.id) "
        "OR EXISTS (SELECT 1 FROM prompts WHERE parent_id = OLD.id)"
    )
    message = "a prompt version that was active or has children cannot be deleted"
    refuse("prompts_no_delete", "prompts", "DELETE", message, kept)
    if op.get_bind().dialect.name == "sqlite":
        # OR REPLACE would settle a clash in the unique index by deleting the active version.
        second = (
            "NEW.is_active AND EXISTS "
            "(SELECT 1 FROM prompts WHERE role = NEW.role AND is_active AND id <> NEW.id)"
        )
        for event in ("INSERT", "UPDATE"):
            refuse(
                f"prompts_one_active_on_{event.lower()}",
                "prompts",
                event,
                "a role has one active version",
                second,
            )
