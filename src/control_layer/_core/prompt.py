"""Everything that shapes a reply, fixed for the length of one call."""

from collections.abc import Sequence
from typing import Protocol

from control_layer._core.builder import Example, PromptBuilder
from control_layer._core.checks import Check, Rule
from control_layer._core.config import ModelSettings


class Prompt:
    def __init__(
        self,
        body: str,
        *,
        schema: object,
        examples: Sequence[Example],
        checks: Sequence[Check],
        settings: ModelSettings | None = None,
        version: str | None = None,
    ) -> None:
        self.builder = PromptBuilder(body, schema=schema, examples=examples)
        self.shape = self.builder._shape
        self.rules = [Rule(check) for check in checks]
        self.settings = settings
        self.version = version

    def _current(self) -> "Prompt":
        return self


class PromptSource(Protocol):
    def _current(self) -> Prompt:
        """The prompt for a call that starts now. Does not wait for anything."""
