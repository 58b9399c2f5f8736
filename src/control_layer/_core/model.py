"""What the pipeline needs from a model."""

from abc import ABC, abstractmethod

from control_layer._core.config import ModelSettings
from control_layer._core.costs import Price
from control_layer._core.exchange import ModelReply, ModelRequest

DEFAULT_ENCODING = "o200k_base"


class Model(ABC):
    """Something that answers a request. The layer owns timeouts, retries and validation."""

    provider = "custom"
    may_block_loop = False
    """True where the caller's own async code runs in `complete`."""
    alias: str | None = None
    """That by which it was asked for. The audit names it so."""
    price: Price | None = None
    """That of its alias."""

    def __init__(self, name: str, settings: ModelSettings | None) -> None:
        self.name = name
        self.settings = settings or ModelSettings()

    @abstractmethod
    async def complete(self, request: ModelRequest) -> ModelReply:
        """Make exactly one request, or raise `ModelError`.

        Runs on any event loop and never blocks it. Cancelling it abandons the request.
        """

    def origin(self) -> str:
        """What tells two models of one name apart. It holds no key."""
        return type(self).__name__

    def tokenizer(self) -> str:
        """Name a tiktoken encoding or a `tokenizer.json`. Runs in a thread, and may download."""
        return self.settings.tokenizer or DEFAULT_ENCODING

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"
