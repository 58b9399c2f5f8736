"""Token buckets for requests and model tokens."""

from pydantic import BaseModel, ConfigDict


class RateLimits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
