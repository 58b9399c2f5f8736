"""Whether two readings of one call agree, and the packet that covers both."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from inspect import iscoroutinefunction
from typing import Any, TypeAlias

from pydantic import BaseModel

from control_layer._core.call.question import Call
from control_layer._core.checks.rules import CheckContext, takes_context
from control_layer._core.errors import ConfigurationError
from control_layer._core.failures import FailureMode
from control_layer._core.results import ControlPacket, Problem, ValidationResult, failure
from control_layer._core.values import Path, plain
from control_layer._language.messages import Message, joined

Same: TypeAlias = Callable[[Any, Any], object] | Callable[[Any, Any, CheckContext], object]
"""Whether two checked values mean the same."""

_DIFFER = Message("The two readings differ.")
_WHOLE = Message("the whole value")
_PATHS_IN_MESSAGE = 10


class Agreement:
    """What "agree" means: the caller's function or, with none, equality."""

    def __init__(self, same: Same | None) -> None:
        if not (same is None or callable(same)) or iscoroutinefunction(same):
            raise ConfigurationError("same= is a plain function of the two values.")
        self._same: Callable[..., object] | None = same
        self._takes_context = same is not None and takes_context(same, "same=", ("first", "second"))

    def objection(
        self, one: ControlPacket[Any], other: ControlPacket[Any], call: Call
    ) -> ValidationResult | None:
        """What stands against a first reading that passed."""
        if not (one.ok and other.ok):
            return of_the_second(other.validation) if one.ok else None
        first, second = call.meaning(one.value), call.meaning(other.value)
        problems = [Problem("the readings differ", path) for path in _differing(first, second, ())]
        places = joined(it.location or _WHOLE for it in problems[:_PATHS_IN_MESSAGE])
        message: str = _DIFFER
        if places:
            message = Message("The two readings differ at: {places}.", places=places)
        agreed: object = not problems
        if self._same is not None:
            try:
                agreed = self._same(first, second, *[call.sources] * self._takes_context)
            except Exception as error:
                agreed, message = False, f"same= raised {type(error).__name__}."
            if not isinstance(agreed, bool):
                message = f"same= gave a {type(agreed).__name__}, where True or False is wanted."
        if agreed is True:
            return None
        # A path may hold a key that the model wrote, so the audit gets none.
        verdict = failure(FailureMode.DISAGREEMENT, message, _DIFFER)
        return replace(verdict, problems=tuple(problems))


def of_the_second(verdict: ValidationResult) -> ValidationResult:
    def said(reason: str) -> str:
        return Message("The second reading failed: {reason}", reason=reason)

    summary = verdict.summary and said(verdict.summary)
    return replace(verdict, message=said(verdict.message), summary=summary)


def joint_packet(
    packet: ControlPacket[Any], first: ControlPacket[Any], second: ControlPacket[Any]
) -> ControlPacket[Any]:
    return replace(
        packet,
        attempts=first.attempts + second.attempts,
        flags=list(dict.fromkeys([*first.flags, *second.flags])),
        truncated=first.truncated or second.truncated,
        usage=first.usage + second.usage,
        audited=packet.audited and second.audited,
        trace=(*first.trace, *second.trace, *packet.trace[len(first.trace) :]),
        readings=(replace(first, audited=packet.audited), second),
    )


def _differing(first: Any, second: Any, path: Path) -> Iterator[Path]:
    if type(first) is not type(second):
        first, second = plain(first), plain(second)
    ours, theirs = _parts(first), _parts(second)
    if ours is None or theirs is None or type(first) is not type(second):
        if first != second or isinstance(first, bool) != isinstance(second, bool):
            yield path
        return
    for key in ours | theirs:
        if key in ours and key in theirs:
            yield from _differing(ours[key], theirs[key], (*path, key))
        else:
            yield (*path, key)


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping | BaseModel):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(enumerate(value)) if isinstance(value, list | tuple) else None
