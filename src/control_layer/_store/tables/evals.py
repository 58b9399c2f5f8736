import sqlalchemy as sa

from control_layer._store.columns import Id, Json, Moment, Serial, Text
from control_layer._store.tables import metadata
from control_layer._store.tables.prompts import prompts

# Roles that were given their starter cases. Removed ones must not come back.
golden_seeds = sa.Table("golden_seeds", metadata, sa.Column("role", Text, primary_key=True))

golden_cases = sa.Table(
    "golden_cases",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("role", Text, nullable=False),
    sa.Column("case_id", Text, nullable=False),
    sa.Column("content", Json, nullable=False),
    sa.Column("saved_at", Moment, nullable=False),
    sa.Column("saved_by", Text, nullable=False),
    sa.Index("golden_cases_by_id", "role", "case_id", unique=True),
)

eval_runs = sa.Table(
    "eval_runs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("version_id", Id, sa.ForeignKey(prompts.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("role", Text, nullable=False),
    # Equal for runs of the same version, set-up, cases, repeats and scorer.
    sa.Column("key", Text, nullable=False),
    sa.Column("setup", Json, nullable=False),
    sa.Column("repeats", sa.Integer, nullable=False),
    sa.Column("cases", Json, nullable=False),
    sa.Column("left_out", Json, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    # Whether its cases were only some of the role's, or others.
    sa.Column("partial", sa.Boolean, nullable=False, server_default=sa.false()),
    # Null until every sample is taken and scored.
    sa.Column("summary", Json),
    # By language, or the English text alone.
    sa.Column("trouble", Json),
    # The same without a provider's own words.
    sa.Column("discreet_trouble", Json),
    # Null in a run of release 0.1.0 whose scores the migration could not vouch for.
    sa.Column("scorer", Json),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("started_by", Text, nullable=False),
    sa.Index("eval_runs_by_key", "key"),
    sa.Index("eval_runs_by_version", "version_id", "started_at"),
    sa.Index("eval_runs_by_time", "started_at"),
)

eval_samples = sa.Table(
    "eval_samples",
    metadata,
    sa.Column("run_id", Id, sa.ForeignKey("eval_runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("case_id", Text, primary_key=True),
    sa.Column("repeat", sa.Integer, primary_key=True),
    # Equal for samples of the same version, set-up, question and repeat.
    sa.Column("key", Text, nullable=False),
    sa.Column("content", Json, nullable=False),
    sa.Column("taken_at", Moment, nullable=False),
    sa.Index("eval_samples_by_key", "key"),
)

eval_scores = sa.Table(
    "eval_scores",
    metadata,
    sa.Column("run_id", Id, sa.ForeignKey("eval_runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("case_id", Text, primary_key=True),
    # That of the sample. Below 0, a trial of the judge on a known answer.
    sa.Column("repeat", sa.Integer, primary_key=True),
    # Equal for scores of the same scorer, question, label, reply and repeat.
    sa.Column("key", Text, nullable=False),
    sa.Column("content", Json, nullable=False),
    sa.Column("scored_at", Moment, nullable=False),
    sa.Index("eval_scores_by_key", "key"),
)

searches = sa.Table(
    "searches",
    metadata,
    # The fork that it made.
    sa.Column("version_id", Id, sa.ForeignKey(prompts.c.id, ondelete="CASCADE"), primary_key=True),
    # A hash of each question that it saw.
    sa.Column("seen", Json, nullable=False),
    # The fork's notes in every language.
    sa.Column("notes_said", Json),
)

search_calls = sa.Table(
    "search_calls",
    metadata,
    # Equal for calls of the same prompt content, set-up and question.
    sa.Column("key", Text, primary_key=True),
    sa.Column("content", Json, nullable=False),
    sa.Column("taken_at", Moment, nullable=False),
)
