import sqlalchemy as sa

from control_layer._store.columns import Json, Moment, Serial, Text
from control_layer._store.tables import metadata

removals = sa.Table(
    "removals",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("role", Text, nullable=False),
    sa.Column("content", Json, nullable=False),
    sa.Column("removed_at", Moment, nullable=False),
    sa.Column("removed_by", Text, nullable=False),
)
