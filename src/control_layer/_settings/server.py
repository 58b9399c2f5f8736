"""The `[server]` table."""

from pydantic import BaseModel, ConfigDict


class ServerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")
