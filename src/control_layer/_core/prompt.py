"""Everything that shapes a reply, fixed for the length of one call."""

from collections.abc import Callable, Sequence
from typing import Protocol

from control_layer._core.builder import Example, PromptBuilder
from control_layer._core.checks import Check, CheckContext
from control_layer._core.config import ModelSettings
from control_layer._core.results import ValidationResult
from control_layer._core.schema import Shape
from control_layer._core.validator import judge, rules_for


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
        value_shape: Shape | None = None,
    ) -> None:
        self.builder = PromptBuilder(body, schema=schema, examples=examples)
        self.shape = self.builder._shape
        if value_shape is not None:
            self.shape = self.shape.followed_by(value_shape)
        self.rules = rules_for(checks, self.shape)
        self.settings = settings
        self.version = version

    def judge(self, text: str, finish_reason: str, sources: CheckContext) -> ValidationResult:
        return judge(text, finish_reason, self.shape, self.rules, sources)


class PromptSource(Protocol):
    """A prompt that is kept elsewhere and may change between calls."""

    @property
    def _flags_injection(self) -> bool:
        """Whether its inputs go on to a person, and so are flagged and not blocked."""

    def _follow(self, schema: object, checks: Sequence[Check]) -> Callable[[], Prompt]:
        """A function that gives, without waiting, the prompt for a call that starts now."""
