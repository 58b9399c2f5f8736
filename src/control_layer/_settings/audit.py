"""The `[audit]` table."""

from pydantic import BaseModel, ConfigDict


class AuditSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")
