"""What a check and a call give back."""

from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Generic, Literal, TypeVar, cast

from pydantic import PlainSerializer, computed_field

from control_layer._core.costs import DOLLAR, OtherCosts, Price, added
from control_layer._core.errors import ControlLayerError
from control_layer._core.failures import Block, FailureMode, Fault
from control_layer._core.records import ALL_FIELDS_ARE_WRITTEN, Dollars, Hidden, adapter_of
from control_layer._core.values import plain
from control_layer._language.messages import Message

T_co = TypeVar("T_co", covariant=True)
_AS_DATA = PlainSerializer(plain)


class RetryStrategy(StrEnum):
    """How the value was reached: the prompt as it was, a corrected one, a fallback, or not."""

    SIMPLE = "simple"
    PROMPT_MUTATION = "prompt_mutation"
    FALLBACK = "fallback"
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with a reply, worded so that a model can mend it.

    With `droppable`, the field at `path` is left out instead, if the schema allows that.
    """

    message: str
    path: tuple[str | int, ...] = ()
    _: KW_ONLY
    droppable: bool = False

    @property
    def location(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.path else self.message


@dataclass(frozen=True, slots=True)
class ValidationResult:
    """The verdict of the guard on an input, or of the validator on a reply."""

    __pydantic_config__ = ALL_FIELDS_ARE_WRITTEN
    passed: bool
    failure_mode: FailureMode = FailureMode.NONE
    message: str = ""
    _: KW_ONLY
    score: float = 1.0
    value: Annotated[Any, _AS_DATA] = None
    """The checked value or, where only a check failed, the well-formed candidate."""
    text: Hidden[str] = ""
    """The answer without reasoning or wrapping."""
    problems: Hidden[tuple[Problem, ...]] = ()
    repairs: Hidden[tuple[str, ...]] = ()
    flags: Hidden[tuple[str, ...]] = ()
    summary: Hidden[str] = field(default="", repr=False)
    """For the audit, where `message` may quote the input or the reply."""
    retry_after: Hidden[float | None] = None
    """Seconds after which a call that was refused for now is worth making again."""
    cause: Hidden[Block | Fault | None] = field(default=None, repr=False, compare=False)
    """Why there was no reply to judge."""

    def __bool__(self) -> bool:
        return self.passed


def failure(
    mode: FailureMode, message: str, summary: str = "", *, cause: Block | Fault | None = None
) -> ValidationResult:
    """A `message` that may quote content needs a `summary`, which outlasts what is added to it."""
    summary = summary or message
    return ValidationResult(False, mode, message, score=0.0, summary=summary, cause=cause)


TOO_LATE = failure(
    FailureMode.TIMEOUT, Message("The call's deadline has passed."), cause=Block.DEADLINE
)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens as the provider reported them. `cost` is in US dollars; None with no known price."""

    __pydantic_config__ = ALL_FIELDS_ARE_WRITTEN
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Dollars | None = None
    other_costs: OtherCosts = field(default_factory=dict, hash=False)
    """By currency, of models whose price is not in dollars. `cost` does not include them."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def at(self, price: Price | None) -> "Usage":
        """In place of any list price. With no count of tokens, the cost is not known."""
        if price is None or not self.total_tokens:
            return self
        tokens = self.input_tokens, self.output_tokens
        costs = {price.currency: price.of(*tokens)}
        return Usage(*tokens, costs.pop(DOLLAR, None), costs)

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs, Decimal(0)) if costs else None,
            added(self.other_costs, other.other_costs),
        )


@dataclass(frozen=True, slots=True)
class Attempt:
    """One step of a call: what was sent, what came back and how it was judged."""

    model: str
    messages: tuple[dict[str, Any], ...]
    reply: str | None
    validation: ValidationResult
    latency_ms: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ControlPacket(Generic[T_co]):
    """The end of a call: a checked value, or a named failure. Use `value` only if `ok`."""

    __pydantic_config__ = ALL_FIELDS_ARE_WRITTEN
    value: Annotated[T_co | None, _AS_DATA]
    response: str
    validation: ValidationResult
    attempts: int
    strategy_used: RetryStrategy
    answered_by: str | None
    repairs: list[str]
    flags: list[str]
    truncated: bool
    usage: Usage
    total_latency_ms: float
    prompt_version: str | None
    audit_id: str
    audited: bool
    """False if a line of the call could not be written, so that `audit_id` may find nothing."""
    trace: Hidden[tuple[Attempt, ...]]
    messages: Hidden[list[dict[str, Any]]]
    """The chat so far, for the `history=` of the next call."""
    readings: tuple["ControlPacket", ...] = ()  # type: ignore[type-arg]  # one shape in OpenAPI
    """With `confirm=`, the packet of each of the two layers, as if it had been asked alone."""

    def __bool__(self) -> bool:
        return self.ok

    @property
    def candidates(self) -> list[Any]:
        """The value of each reading; None for one that failed."""
        return [reading.value for reading in self.readings]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return self.validation.passed

    @computed_field  # type: ignore[prop-decorator]
    @property
    def failure_mode(self) -> FailureMode:
        return self.validation.failure_mode

    @computed_field  # type: ignore[prop-decorator]
    @property
    def retry_after(self) -> float | None:
        return self.validation.retry_after

    def unwrap(self) -> T_co:
        """Return the value, or raise `CallFailedError`."""
        if not self.ok:
            raise CallFailedError(self)
        return cast(T_co, self.value)

    def to_dict(self) -> dict[str, Any]:
        """The packet as JSON data, without its trace and messages. Exact numbers stay `Decimal`."""
        data: dict[str, Any] = plain(adapter_of(ControlPacket).dump_python(self))
        return data

    def __repr__(self) -> str:
        outcome = (
            f"value={self.value!r}"
            if self.ok
            else f"failure_mode='{self.failure_mode}', message={self.validation.message!r}"
        )
        return f"ControlPacket(ok={self.ok}, {outcome}, attempts={self.attempts})"


@dataclass(frozen=True, slots=True)
class StreamEvent(Generic[T_co]):
    """More `text`, a `partial` value, a `reset` that discards both, or, last, `done`."""

    kind: Literal["text", "partial", "reset", "done"]
    _: KW_ONLY
    text: str = ""
    value: Any = None
    """JSON data as far as it has come. Nothing has checked it."""
    packet: ControlPacket[T_co] | None = None


class CallFailedError(ControlLayerError):
    """Raised by `unwrap()` on a packet with no value."""

    def __init__(self, packet: ControlPacket[Any]) -> None:
        super().__init__(packet)
        self.packet = packet
        self.failure_mode = packet.failure_mode

    def __str__(self) -> str:
        return f"{self.failure_mode}: {self.packet.validation.message}"
