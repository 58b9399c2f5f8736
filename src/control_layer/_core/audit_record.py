"""The form of one line of the audit log. Stored logs must stay readable, so fields only grow."""

from contextvars import ContextVar
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

AUDIT_FORMAT = 1
AuditEvent: TypeAlias = Literal["attempt", "fallback", "block", "cancelled", "stream"]
REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
"""Of the HTTP request that the server is answering."""


class AuditRecord(TypedDict):
    audit_id: str
    """Shared by all lines of one call."""
    format: int
    timestamp: str
    """When the step ended: ISO 8601, UTC."""
    event: AuditEvent
    """`block` is a step that sent nothing: the guard, the budget or an open circuit.

    `stream` says that a reply began to go out, with the call's id, before it was judged.
    """
    attempt: int
    """Requests sent to models so far in this call, this one included."""
    model: str
    prompt_version: str | None
    user: str | None
    passed: bool
    failure_mode: str
    message: str
    latency_ms: float
    input_tokens: int
    output_tokens: int
    cost: str | None
    """In US dollars."""
    other_costs: NotRequired[dict[str, str]]
    """By currency, where the model's price is in another."""
    repairs: list[str]
    flags: list[str]
    truncated: bool
    final: bool
    """True on the last line of a call, which alone has the next three fields."""
    outcome: NotRequired[str]
    """`passed`, `fallback` (passed by one), `cancelled` or the packet's failure mode."""
    strategy_used: NotRequired[str]
    total_latency_ms: NotRequired[float]
    provider: NotRequired[str | None]
    """Such as `openai`. This and the next five are of a step that asked a model."""
    request_model: NotRequired[str | None]
    """The name that the provider was sent, where `model` may be an alias."""
    max_output_tokens: NotRequired[int | None]
    response_model: NotRequired[str | None]
    response_id: NotRequired[str | None]
    finish_reason: NotRequired[str | None]
    role: NotRequired[str | None]
    """The prompt's role, if it came from the registry."""
    request_id: NotRequired[str]
    """The `x-request-id` of the request to the server that made the call."""
    paired_with: NotRequired[str]
    """In a confirmed call, the `audit_id` of the other reading."""
    reason: NotRequired[str]
    """With `content`, where `message` may quote it: what `message` would have been without."""
    content: NotRequired[dict[str, Any]]
    """Only with `audit_content`: what the caller gave, the `messages` and the `reply`."""
