"""The account of one call: its audit lines as it goes, and its packet at the end."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from control_layer._core.audit_record import AUDIT_FORMAT, REQUEST_ID, AuditEvent, AuditRecord
from control_layer._core.call.attachments import Reader
from control_layer._core.call.question import Call, Route
from control_layer._core.exchange import ModelReply, ModelRequest
from control_layer._core.failures import FailureMode
from control_layer._core.results import (
    Attempt,
    ControlPacket,
    RetryStrategy,
    Usage,
    ValidationResult,
    failure,
)

_NO_USAGE = Usage()
_MAX_USER_CHARS = 256
_INDEX = re.compile(r"\[\d+\]")
_STREAMING = ValidationResult(True, message="The reply has begun to go out.")


@dataclass(frozen=True, slots=True)
class Runtime:
    """What a call needs from the world, besides its effects."""

    clock: Callable[[], float]
    now: Callable[[], datetime]
    new_id: Callable[[], str]
    record: Callable[[AuditRecord], bool]
    """Whether the line was stored."""
    read: Reader


class CallRecorder:
    """A line is held until the call goes on or ends, so that the last can say how it ended."""

    def __init__(self, call: Call, first: Route, runtime: Runtime, *, keep_content: bool) -> None:
        self._call = call
        self._runtime = runtime
        self._keep_content = keep_content
        self.audit_id = runtime.new_id()
        self._request_id = REQUEST_ID.get()
        self._started = self._step_started = runtime.clock()
        self._held: AuditRecord | None = None
        self._trace: list[Attempt] = []
        self._usage = _NO_USAGE
        self._requests = 0
        self.turn_to(first, is_fallback=False)
        self._request: ModelRequest | None = None
        self._truncated = False
        self.paired_with: str | None = None
        self._audited = True
        self.flags: Sequence[str] = ()

    def pair_with(self, other: "CallRecorder") -> None:
        self.paired_with, other.paired_with = other.audit_id, self.audit_id

    def turn_to(self, route: Route, *, is_fallback: bool) -> None:
        self._route, self._is_fallback = route, is_fallback

    def announce(self) -> ControlPacket[Any]:
        """The call so far. A line is written first, so that the id finds one even after a kill."""
        self.flush()
        self._held = self._line("stream", _STREAMING, None, None, _NO_USAGE, 0.0)
        self.flush()
        return self.packet(_STREAMING, RetryStrategy.NONE)

    def sending(self, request: ModelRequest, *, to_model: bool, truncated: bool) -> None:
        self.flush()
        self._requests += to_model
        self._request, self._truncated = request, truncated
        self._step_started = self._runtime.clock()

    def judged(self, verdict: ValidationResult, reply: ModelReply | None = None) -> None:
        self._note("fallback" if self._is_fallback else "attempt", verdict, reply)

    def blocked(self, verdict: ValidationResult) -> None:
        self._note("block", verdict, None)

    def flush(self) -> None:
        if self._held is not None:
            held, self._held = self._held, None
            self._audited &= self._runtime.record(held)

    def cancelled(self) -> None:
        self._note("cancelled", failure(FailureMode.NONE, "The call was interrupted."), None)
        self._close("cancelled", RetryStrategy.NONE, self._milliseconds_since(self._started))

    def finish(self, verdict: ValidationResult, strategy: RetryStrategy) -> ControlPacket[Any]:
        success = "fallback" if strategy is RetryStrategy.FALLBACK else "passed"
        packet = self.packet(verdict, strategy)
        outcome = success if verdict.passed else verdict.failure_mode.value
        self._close(outcome, strategy, packet.total_latency_ms)
        return packet if self._audited else replace(packet, audited=False)

    def packet(self, verdict: ValidationResult, strategy: RetryStrategy) -> ControlPacket[Any]:
        return ControlPacket(
            value=verdict.value if verdict.passed else None,
            response=verdict.text if verdict.passed else "",
            validation=verdict,
            attempts=self._requests,
            strategy_used=strategy,
            answered_by=self._route.name if verdict.passed else None,
            repairs=list(verdict.repairs),
            flags=list(self.flags),
            truncated=self._truncated,
            usage=self._usage,
            total_latency_ms=self._milliseconds_since(self._started),
            prompt_version=self._call.prompt.version,
            audit_id=self.audit_id,
            audited=self._audited,
            trace=tuple(self._trace),
            messages=self._call.turns_after(verdict),
        )

    def _close(self, outcome: str, strategy: RetryStrategy, elapsed_ms: float) -> None:
        assert self._held is not None, "every way of ending a call notes a step first"
        self._held["final"] = True
        self._held["outcome"] = outcome
        self._held["strategy_used"] = strategy.value
        self._held["total_latency_ms"] = elapsed_ms
        self.flush()

    def _note(self, event: AuditEvent, verdict: ValidationResult, reply: ModelReply | None) -> None:
        self.flush()
        request, self._request = self._request, None
        messages = request.messages if request else ()
        latency_ms = self._milliseconds_since(self._step_started) if request else 0.0
        usage = reply.usage.at(self._route.model.price) if reply else _NO_USAGE
        text = reply.text if reply else None
        self._usage = self._usage + usage if self._trace else usage
        self._trace.append(Attempt(self._route.name, tuple(messages), text, verdict, latency_ms))
        self._held = self._line(event, verdict, request, reply, usage, latency_ms)

    def _line(
        self,
        event: AuditEvent,
        verdict: ValidationResult,
        request: ModelRequest | None,
        reply: ModelReply | None,
        usage: Usage,
        latency_ms: float,
    ) -> AuditRecord:
        reason = verdict.summary or verdict.message
        line: AuditRecord = {
            "audit_id": self.audit_id,
            "format": AUDIT_FORMAT,
            "timestamp": self._runtime.now().isoformat(timespec="milliseconds"),
            "event": event,
            "attempt": self._requests,
            "model": self._route.name,
            "prompt_version": self._call.prompt.version,
            "role": self._call.prompt.role,
            "user": self._call.user and self._call.user[:_MAX_USER_CHARS],
            "provider": self._route.model.provider if request else None,
            "request_model": self._route.model.name if request else None,
            "max_output_tokens": request.settings.max_output_tokens if request else None,
            "response_model": reply.response_model if reply else None,
            "response_id": reply.response_id if reply else None,
            "finish_reason": reply.finish_reason if reply else None,
            "passed": verdict.passed,
            "failure_mode": verdict.failure_mode.value,
            "message": reason,
            "latency_ms": latency_ms,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cost": None if usage.cost is None else f"{usage.cost:f}",
            "repairs": list(map(self._without_content, verdict.repairs)),
            "flags": list(self.flags),
            "truncated": self._truncated,
            "final": False,
        }
        if usage.other_costs:
            line["other_costs"] = {code: f"{it:f}" for code, it in usage.other_costs.items()}
        if self._request_id:
            line["request_id"] = self._request_id
        if self.paired_with:
            line["paired_with"] = self.paired_with
        if self._keep_content:
            line["message"], line["reason"] = verdict.message, reason
            line["content"] = self._call.content | {
                "messages": list(request.messages) if request else [],
                "reply": reply.text if reply else None,
            }
        return line

    def _without_content(self, repair: str) -> str:
        """A repair may name a field by a key that the model wrote."""
        kind, _, place = repair.partition(":")
        names = self._call.prompt.shape.field_names if place else ()
        is_ours = not place or all(key in names for key in _INDEX.sub("", place).split(".") if key)
        return repair if is_ours else f"{kind}:*"

    def _milliseconds_since(self, moment: float) -> float:
        return round((self._runtime.clock() - moment) * 1_000_000) / 1000
