import sqlalchemy as sa

from control_layer._store.columns import Id, Moment, Text
from control_layer._store.tables import metadata

keys = sa.Table(
    "access_keys",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("role", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("created_by", Text, nullable=False),
    sa.Column("revoked_at", Moment),
    sa.Column("revoked_by", Text),
    sa.Index(
        "access_keys_one_by_name",
        "name",
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    ),
)

sessions = sa.Table(
    "browser_sessions",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("key_id", Id, sa.ForeignKey("access_keys.id"), nullable=False),
    sa.Column("expires_at", Moment, nullable=False),
)

signin_tokens = sa.Table(
    "signin_tokens",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("expires_at", Moment, nullable=False),
)
