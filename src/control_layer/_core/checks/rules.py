"""The caller's rules of meaning."""

import inspect
import re
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Iterable,
    Mapping,
    Sequence,
)
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, TypeAlias

from control_layer._core.checks.crashes import crash_of
from control_layer._core.checks.regex_checks import ADVICE, never_says_no, returns_a_match
from control_layer._core.errors import ConfigurationError
from control_layer._core.results import Problem
from control_layer._language.messages import Message


@dataclass(frozen=True, slots=True)
class CheckContext:
    """What a check may compare a value with."""

    input: str = ""
    context: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    _: KW_ONLY
    data: Any = None
    """The reply as JSON data, before it became the caller's type."""
    unseen: Collection[str] = ()
    """Variables for which the prompt has no placeholder."""
    deps: Any = field(default=None, repr=False)
    """What the caller gave as `deps=`."""


Check: TypeAlias = Callable[[Any], object] | Callable[[Any, CheckContext], object]
"""Returns None or True to pass; False, a message, a `Problem` or several of them to fail.

It may be `async`.
"""


@dataclass(frozen=True, slots=True)
class Pending:
    """An async check that has been called, and not yet awaited."""

    name: str
    begun: object
    problems: Callable[[], Coroutine[Any, Any, list[Problem]]]

    def discard(self) -> None:
        if inspect.iscoroutine(self.begun):
            self.begun.close()


class Rule:
    """One check, ready to run. Whatever it does that is not a clear pass is a failure."""

    def __init__(self, check: Check) -> None:
        if not callable(check):
            raise ConfigurationError("A check is a function of (value) or (value, context).")
        self._check: Callable[..., object] = check
        self._name = getattr(check, "__name__", type(check).__name__)
        if returns_a_match(check):
            raise ConfigurationError(f"The check {self._name} {ADVICE}.")
        if never_says_no(check):
            raise ConfigurationError(
                f"The check {self._name} returns only True or None, and both pass. "
                "Return False or a message where it should fail."
            )
        self._takes_context = takes_context(check, "A check", ("value",))

    def problems(self, value: Any, context: CheckContext) -> "list[Problem] | Pending":
        try:
            verdict = self._check(value, context) if self._takes_context else self._check(value)
            if verdict is None or verdict is True:
                return []
            # Told by the result, since a lambda or an object may stand before the `async def`.
            if inspect.isawaitable(verdict) or inspect.isasyncgen(verdict):
                return Pending(self._name, verdict, partial(self._awaited, verdict))
            return self._read(verdict)
        except Exception as error:
            return self._raised(error)

    async def _awaited(self, begun: Awaitable[Any] | AsyncGenerator[Any, Any]) -> list[Problem]:
        try:
            if isinstance(begun, AsyncGenerator):
                return self._read([item async for item in begun])
            return self._read(await begun)
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:  # such as the cancellation of a task that it waited for
            return self._raised(error)

    def _raised(self, error: BaseException) -> list[Problem]:
        if crash := crash_of(error):
            return [Problem(Message("the check {name} {crash}", name=self._name, crash=crash))]
        return [Problem(str(error) or self._failed())]

    def _failed(self) -> str:
        return Message("the check {name} failed", name=self._name)

    def _read(self, verdict: object) -> list[Problem]:
        if verdict is None or verdict is True:
            return []
        if verdict is False or verdict == "":
            return [Problem(self._failed())]
        if isinstance(verdict, str | Problem):
            return [Problem(verdict) if isinstance(verdict, str) else verdict]
        if isinstance(verdict, re.Match):
            return [Problem(f"the check {self._name} {ADVICE}")]
        if isinstance(verdict, Iterable) and not isinstance(verdict, Mapping):
            return [problem for item in verdict for problem in self._read(item)]
        raise TypeError("a check returns None, a bool, a message or a list of messages")


def takes_context(function: Callable[..., object], name: str, given: Sequence[str]) -> bool:
    """Whether it wants a `CheckContext` after the arguments that it is always `given`."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    needed = sum(p.default is p.empty for p in positional)
    if len(positional) < len(given) or needed > len(given) + 1:
        listed = ", ".join(given)
        raise ConfigurationError(f"{name} takes ({listed}) or ({listed}, context).")
    return needed > len(given)
