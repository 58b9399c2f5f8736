"""What the course of a call asks its driver to do."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

from control_layer._core.exchange import ModelRequest
from control_layer._core.model import Model


class Tokenizer(Protocol):
    @property
    def awaited(self) -> bool:
        """Whether the vocabulary is here, or was waited for in vain."""

    def wait(self, seconds: float) -> None:
        """Start loading the vocabulary, and block until it is here or the time is up."""

    def count(self, text: str) -> int:
        """Never waits: with no vocabulary it estimates."""


@dataclass(frozen=True, slots=True)
class Send:
    """Answered with a `ModelReply` or a `ModelError`, within `timeout` seconds."""

    model: Model
    request: ModelRequest
    timeout: float


@dataclass(frozen=True, slots=True)
class Wait:
    seconds: float


@dataclass(frozen=True, slots=True)
class LoadVocabulary:
    tokenizer: Tokenizer
    timeout: float


Effect: TypeAlias = Send | Wait | LoadVocabulary
T = TypeVar("T")
Steps: TypeAlias = Generator[Effect, Any, T]
