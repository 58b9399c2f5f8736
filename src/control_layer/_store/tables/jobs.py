import sqlalchemy as sa

from control_layer._store.columns import Id, Json, Moment, Serial, Text
from control_layer._store.tables import metadata

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("id", Id, nullable=False),
    sa.Column("kind", Text, nullable=False),
    # Jobs of one lane run one at a time, in order.
    sa.Column("lane", Text, nullable=False),
    sa.Column("arguments", Json, nullable=False),
    sa.Column("status", Text, nullable=False),
    sa.Column("step", Text, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("result", Json),
    sa.Column("error", Text),
    # In every language: the step, the error, and by name the messages at the top of the result.
    sa.Column("step_said", Json),
    sa.Column("error_said", Json),
    sa.Column("result_said", Json),
    # Counts claims. A worker may write to the job only while this is the number that it was given.
    sa.Column("starts", sa.Integer, nullable=False),
    sa.Column("lost_workers", sa.Integer, nullable=False),
    sa.Column("leased_until", Moment),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("created_by", Text, nullable=False),
    sa.Column("started_at", Moment),
    sa.Column("finished_at", Moment),
    sa.Index("jobs_by_id", "id", unique=True),
    sa.Index("jobs_by_status", "status", "number"),
    sa.Index("jobs_by_lane", "lane", "number"),
)
