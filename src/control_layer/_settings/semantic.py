"""The `[semantic]` table."""

from pydantic import BaseModel, ConfigDict


class SemanticSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    embedder: str = "local"
    """`local`, `local:HUB_ID_OR_FOLDER`, `openai:NAME`, or an alias of one of them."""
    guard: bool = False
    """Whether each layer that is given no guard has a `SemanticDetector`."""
