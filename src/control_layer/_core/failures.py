"""The ways in which a call can fail, and their causes."""

from enum import Enum, StrEnum, auto

from control_layer._language.messages import Message, pgettext


class FailureMode(StrEnum):
    NONE = "none"
    SCHEMA_VIOLATION = "schema_violation"
    CONSTRAINT_VIOLATION = "constraint_violation"
    PROMPT_INJECTION = "prompt_injection"
    TOKEN_OVERFLOW = "token_overflow"
    TIMEOUT = "timeout"
    CIRCUIT_OPEN = "circuit_open"
    RATE_LIMITED = "rate_limited"
    REFUSAL = "refusal"
    PROVIDER_ERROR = "provider_error"
    DISAGREEMENT = "disagreement"


_IN_WORDS: dict[str, Message] = {
    FailureMode.NONE: Message("No failure"),
    FailureMode.SCHEMA_VIOLATION: Message("Reply in the wrong form"),
    FailureMode.CONSTRAINT_VIOLATION: Message("Reply failed a check"),
    FailureMode.PROMPT_INJECTION: Message("Input stopped by the guard"),
    FailureMode.TOKEN_OVERFLOW: Message("Too long for the model"),
    FailureMode.TIMEOUT: Message("No reply in time"),
    FailureMode.CIRCUIT_OPEN: Message("Model paused after failures"),
    FailureMode.RATE_LIMITED: Message("Too many requests"),
    FailureMode.REFUSAL: Message("Model refused"),
    FailureMode.PROVIDER_ERROR: Message("Model's server failed"),
    FailureMode.DISAGREEMENT: Message("Two readings differ"),
    "cancelled": Message("Call interrupted"),
    "unknown": Message("Cause not recorded"),
}


def failure_words(mode: str) -> str:
    """For a person. A mode that a user's own audit line made up stays as it is."""
    return _IN_WORDS.get(mode, mode)


NEVER_RETRIED = frozenset(
    {FailureMode.NONE, FailureMode.PROMPT_INJECTION, FailureMode.CIRCUIT_OPEN, FailureMode.REFUSAL}
)
OUTAGES = frozenset(
    {
        FailureMode.TIMEOUT,
        FailureMode.CIRCUIT_OPEN,
        FailureMode.RATE_LIMITED,
        FailureMode.PROVIDER_ERROR,
    }
)
"""These say nothing about the input, so it is worth sending again later."""


class Block(Enum):
    """Why no request was sent."""

    INPUT = auto()  # the guard refused it, or it is too long for the prompt
    RATE_LIMIT = auto()  # the layer's own
    CIRCUIT = auto()
    DEADLINE = auto()
    BUDGET = auto()  # no room for a correction or a longer reply


class Fault(Enum):
    """Why a request brought no reply."""

    UNAVAILABLE = auto()  # no connection, 408, 409, 5xx, a broken or senseless body
    TIMEOUT = auto()
    RATE_LIMITED = auto()
    OUT_OF_QUOTA = auto()
    REJECTED = auto()  # a bad key, an unknown model, any other fault of the set-up
    BAD_REQUEST = auto()  # what this caller sent is at fault
    PROMPT_TOO_LONG = auto()
    FILTERED = auto()  # the provider's content filter refused the prompt
    BAD_OUTPUT = auto()  # the provider is well, but could not read what its model wrote

    @property
    def mode(self) -> FailureMode:
        return _MODES.get(self, FailureMode.PROVIDER_ERROR)

    @property
    def reason(self) -> str:
        return Message("The request to the model failed ({cause}).", cause=_CAUSES[self])


_CAUSES = {
    Fault.UNAVAILABLE: pgettext("a fault", "unavailable"),
    Fault.TIMEOUT: pgettext("a fault", "timeout"),
    Fault.RATE_LIMITED: pgettext("a fault", "rate limited"),
    Fault.OUT_OF_QUOTA: pgettext("a fault", "out of quota"),
    Fault.REJECTED: pgettext("a fault", "rejected"),
    Fault.BAD_REQUEST: pgettext("a fault", "bad request"),
    Fault.PROMPT_TOO_LONG: pgettext("a fault", "prompt too long"),
    Fault.FILTERED: pgettext("a fault", "filtered"),
    Fault.BAD_OUTPUT: pgettext("a fault", "bad output"),
}
_MODES = {
    Fault.TIMEOUT: FailureMode.TIMEOUT,
    Fault.RATE_LIMITED: FailureMode.RATE_LIMITED,
    Fault.PROMPT_TOO_LONG: FailureMode.TOKEN_OVERFLOW,
    Fault.FILTERED: FailureMode.REFUSAL,
    Fault.BAD_OUTPUT: FailureMode.SCHEMA_VIOLATION,
}
TRANSIENT = (Fault.UNAVAILABLE, Fault.TIMEOUT, Fault.RATE_LIMITED)
"""The provider's passing trouble, which the breaker counts."""
CALLERS_FAULTS = (Block.INPUT, Fault.BAD_REQUEST, Fault.PROMPT_TOO_LONG)
"""Only the caller can mend these."""
