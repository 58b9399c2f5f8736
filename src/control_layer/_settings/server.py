"""The `[server]` table."""

from pydantic import BaseModel, ConfigDict, Field


class ServerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1, le=256)
    max_body_bytes: int = Field(default=10 * 2**20, gt=0)
    max_upload_bytes: int = Field(default=32 * 2**20, gt=0)
    """For `multipart/form-data`."""
    max_concurrent_requests: int = Field(default=1000, gt=0)
    """For each worker, like `max_concurrent_jobs`."""
    max_concurrent_jobs: int = Field(default=4, ge=0, le=64)
    job_lease_seconds: float = Field(default=20, ge=1, le=3600)
    """How long a silent worker keeps its jobs."""
    drain_seconds: int = Field(default=25, ge=0, le=3600)
