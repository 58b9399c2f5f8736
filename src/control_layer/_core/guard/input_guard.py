"""The check on what goes in: empty, too long, then injection."""

from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import Literal

from control_layer._core.config import MAX_INPUT_CHARS
from control_layer._core.errors import ConfigurationError
from control_layer._core.failures import Block, FailureMode
from control_layer._core.guard.folding import is_blank
from control_layer._core.guard.injection import find_injections
from control_layer._core.results import TOO_LATE, Problem, ValidationResult
from control_layer._language.messages import Message, pgettext

Detector = Callable[[str], str | None]
"""Given a text, says why it is an injection, or returns None."""

INPUT = "the input"

_CLEAN = ValidationResult(True)


class InputGuard:
    """Judges the texts of a call before a model sees them. A filter, not a guarantee.

    `detectors` run beside the built-in patterns. With `on_injection="flag"` an injection
    passes, and the result's `flags` name it.
    """

    def __init__(
        self,
        max_input_chars: int = MAX_INPUT_CHARS,
        detectors: Iterable[Detector] | None = None,
        *,
        on_injection: Literal["block", "flag"] = "block",
    ) -> None:
        self.max_input_chars = max_input_chars
        self.detectors = tuple(() if detectors is None else detectors)
        self.on_injection = on_injection
        if not isinstance(max_input_chars, int) or max_input_chars < 1:
            raise ConfigurationError(f"max_input_chars must be 1 or more, not {max_input_chars!r}")
        if on_injection not in ("block", "flag"):
            raise ConfigurationError(
                f"on_injection must be 'block' or 'flag', not {on_injection!r}"
            )
        if not all(map(callable, self.detectors)):
            raise ConfigurationError(
                "each detector must be a function from a text to a reason or None"
            )

    def validate(
        self, text: str | Mapping[str, str], *, time_left: Callable[[], float] = lambda: inf
    ) -> ValidationResult:
        """Judge one text, or several by name, of which the first may not be empty. Never raises.

        Messages and flags go to the audit, so they do not quote the texts. The text at fault is
        the `location` in `problems`. No detector is started once `time_left` gives 0.
        """
        named = text if isinstance(text, Mapping) else {INPUT: text}
        first = next(iter(named.values()), "")
        if isinstance(first, str) and is_blank(first):
            return _refusal(FailureMode.CONSTRAINT_VIOLATION, None, Message("The input is empty."))
        for name, each in named.items():
            if (refusal := self._refuse_unusable(name, each)) is not None:
                return refusal

        flags: dict[str, None] = {}
        for name, each in named.items():
            found = find_injections(each)
            # A detector may be slow or paid for, so it is spared a text whose fate is known.
            if self.detectors and not (found and self.on_injection == "block"):
                try:
                    found += self._detect(each) if time_left() else ()
                except _DetectorError as error:
                    if time_left():
                        return _refusal(FailureMode.CONSTRAINT_VIOLATION, None, str(error))
                if not time_left():
                    return TOO_LATE
            if found and self.on_injection == "block":
                message = Message(
                    "Possible prompt injection in {name}: {signs}.",
                    name=_in_words(name),
                    signs=", ".join(found),
                )
                return _refusal(FailureMode.PROMPT_INJECTION, name, message)
            flags |= dict.fromkeys(found)
        return ValidationResult(True, flags=tuple(flags)) if flags else _CLEAN

    def _refuse_unusable(self, name: str, text: object) -> ValidationResult | None:
        if not isinstance(text, str):
            message = f"Give {name} as a string, not {type(text).__name__}."
            if name == INPUT and isinstance(text, list):
                message += " A list of messages goes in history=."
            return _refusal(FailureMode.CONSTRAINT_VIOLATION, name, message)
        if len(text) > self.max_input_chars:
            message = Message(
                "Too long: {name} has {length} characters, and the limit is "
                "{limit}. Shorten it or raise max_input_chars.",
                name=_in_words(name),
                length=len(text),
                limit=self.max_input_chars,
            )
            return _refusal(FailureMode.TOKEN_OVERFLOW, name, message)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            message = (
                f"Not valid Unicode: {name} has a lone surrogate at index {error.start}. "
                "Check how it was decoded."
            )
            return _refusal(FailureMode.CONSTRAINT_VIOLATION, name, message)
        return None

    def _detect(self, text: str) -> list[str]:
        if is_blank(text):
            return []
        return [reason for detector in self.detectors if (reason := _ask(detector, text))]


def _in_words(name: str) -> str:
    return pgettext("of a call", "the input") if name == INPUT else name


def _refusal(mode: FailureMode, name: str | None, message: str) -> ValidationResult:
    problems = () if name is None else (Problem(message, (name,)),)
    return ValidationResult(False, mode, message, score=0.0, problems=problems, cause=Block.INPUT)


class _DetectorError(Exception):
    def __init__(self, detector: Detector, fault: str) -> None:
        name = getattr(detector, "__name__", type(detector).__name__)
        super().__init__(f"The input could not be checked: the detector {name} {fault}.")


def _ask(detector: Detector, text: str) -> str | None:
    try:
        reason: object = detector(text)
    except Exception as error:
        # Only the type: the error's own words may quote the text.
        raise _DetectorError(detector, f"raised {type(error).__name__}") from error
    if reason is None or isinstance(reason, str):
        return reason
    raise _DetectorError(detector, f"returned {type(reason).__name__}, not a string or None")
