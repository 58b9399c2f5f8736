"""One call as the caller made it, and the places that may answer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from control_layer._core.breaker import CircuitBreaker
from control_layer._core.checks import CheckContext
from control_layer._core.effects import Tokenizer
from control_layer._core.model import Model
from control_layer._core.prompt import Prompt


@dataclass(frozen=True, slots=True)
class Call:
    prompt: Prompt
    text: str
    variables: Mapping[str, str]
    constraints: Sequence[str]
    context: str
    user: str | None

    @property
    def sources(self) -> CheckContext:
        unseen = self.prompt.builder._unseen(self.variables)
        return CheckContext(self.text, self.context, self.variables, _unseen=unseen)


@dataclass(frozen=True, slots=True)
class ModelRoute:
    """A model: it gets the whole prompt, corrections and a breaker of its own."""

    name: str
    model: Model
    breaker: CircuitBreaker
    tokenizer: Tokenizer


@dataclass(frozen=True, slots=True)
class FunctionRoute:
    """A fallback function: it gets the user's input alone, once."""

    name: str
    model: Model


Route = ModelRoute | FunctionRoute
