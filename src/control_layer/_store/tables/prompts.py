import sqlalchemy as sa

from control_layer._store.columns import Id, Json, Moment, Serial, Text
from control_layer._store.tables import metadata

prompts = sa.Table(
    "prompts",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("role", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("body", Text, nullable=False),
    sa.Column("parent_id", Id, sa.ForeignKey("prompts.id")),
    sa.Column("is_active", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("created_by", Text, nullable=False),
    sa.Column("notes", Text, nullable=False),
    sa.Column("schema", Json),
    sa.Column("examples", Json, nullable=False),
    sa.Column("settings", Json, nullable=False),
    sa.Index("prompts_by_time", "created_at", "id"),
    sa.Index("prompts_by_role", "role", "created_at", "id"),
    sa.Index("prompts_by_name", "role", "name", "created_at"),
    sa.Index("prompts_by_parent", "parent_id"),
    sa.Index(
        "prompts_one_active",
        "role",
        unique=True,
        sqlite_where=sa.text("is_active"),
        postgresql_where=sa.text("is_active"),
    ),
)

IS_ACTIVE = sa.text("prompts.is_active")
"""Spelt as in the partial index. SQLite would not use it for `is_active = 1`."""

activations = sa.Table(
    "prompt_activations",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("role", Text, nullable=False),
    sa.Column("version_id", Id, sa.ForeignKey("prompts.id"), nullable=False),
    sa.Column("previous_id", Id, sa.ForeignKey("prompts.id")),
    # The activation that a rollback from this one goes back to.
    sa.Column("rolls_back_to", Serial, sa.ForeignKey("prompt_activations.number")),
    sa.Column("kind", Text, nullable=False),
    sa.Column("gate", Text, nullable=False),
    sa.Column("forced", sa.Boolean, nullable=False),
    sa.Column("evidence", Json),
    sa.Column("note", Text, nullable=False),
    sa.Column("activated_at", Moment, nullable=False),
    sa.Column("activated_by", Text, nullable=False),
    sa.Index("prompt_activations_by_role", "role", "number"),
    sa.Index("prompt_activations_by_version", "version_id"),
)
