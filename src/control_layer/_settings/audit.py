"""The `[audit]` table."""

from pydantic import BaseModel, ConfigDict, Field


class AuditSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    rotate_megabytes: float = Field(default=100, gt=0)
    rotate_hours: float = Field(default=24, gt=0)
    keep_days: float | None = Field(default=None, ge=0)
    """None keeps rotated files, and the lines in the database, for ever."""
    ship_to: str | None = Field(default=None, pattern="^s3://.", repr=False)
    """`s3://bucket/folder`. Once it is set, only `audit ship` deletes files."""
    database: bool = False
    spans: bool = False
    redact: str | None = None
    """A function from record to record, as `module:name`."""
