import sqlalchemy as sa

from control_layer._store.columns import Id, Json, Moment, Text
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
    sa.Column("requests_per_minute", sa.Integer),
    sa.Column("limit_changes", sa.Integer, nullable=False, server_default="0"),
    # When all the requests that were drawn of the limit will have come back.
    sa.Column("refilled_at", Moment),
    sa.Column("last_used_at", Moment),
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

submissions = sa.Table(
    "submissions",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("digest", Text, nullable=False),
    sa.Column("seen_at", Moment, nullable=False),
    sa.Column("answer", Json),
    sa.Index("submissions_by_time", "seen_at"),
)

signin_tokens = sa.Table(
    "signin_tokens",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("expires_at", Moment, nullable=False),
)
