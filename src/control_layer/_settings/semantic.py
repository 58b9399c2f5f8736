"""The `[semantic]` table."""

from pydantic import BaseModel, ConfigDict


class SemanticSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")
