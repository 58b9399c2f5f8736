"""The state of one call while it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from control_layer._core.call.corrections import NO_CORRECTION, Correction
from control_layer._core.call.decision import State
from control_layer._core.call.question import Call, ModelRoute, Route
from control_layer._core.call.recorder import CallRecorder, Runtime
from control_layer._core.call.retry import RetryEngine
from control_layer._core.config import ControlLayerConfig, ModelSettings
from control_layer._core.exchange import ModelReply
from control_layer._core.guard.input_guard import InputGuard
from control_layer._core.limits.reservation import Limiter, Reservation
from control_layer._core.prompt.builder import BuiltPrompt
from control_layer._core.results import ControlPacket, RetryStrategy, ValidationResult
from control_layer._core.stream.filter import StreamFilter
from control_layer._language.messages import Message


@dataclass(frozen=True, slots=True)
class Components:
    """What all calls of a layer share."""

    config: ControlLayerConfig
    guard: InputGuard
    retry: RetryEngine
    limiter: Limiter | None
    runtime: Runtime


class CallContext:
    # Of the latest attempt:
    built: BuiltPrompt
    sent: ModelSettings
    reply: ModelReply

    def __init__(
        self,
        call: Call,
        components: Components,
        routes: Sequence[Route],
        stream: StreamFilter | None = None,
    ) -> None:
        self.call, self.components, self.routes, self.stream = call, components, routes, stream
        config, limiter = components.config, components.limiter
        self.clock = components.runtime.clock
        self.deadline = self.clock() + config.deadline_seconds
        self._kept_for_fallbacks = 0.0
        self.reservation = held = Reservation(limiter, call.user) if limiter else None
        self.tokens = held if held and held.limits_tokens else None
        """The reservation, if tokens are limited."""
        self.recorder = CallRecorder(
            call, routes[0], components.runtime, keep_content=config.audit_content
        )
        if stream:
            stream.announce = self.recorder.announce

    def __enter__(self) -> Self:
        return self

    def __exit__(self, interruption: type[BaseException] | None, *_: object) -> None:
        try:
            if interruption:
                self.recorder.cancelled()
        finally:
            if self.tokens:
                self.tokens.settle()

    def turn_to(self, position: int) -> Route:
        """Each route starts afresh, and leaves time for those after it, in case it hangs."""
        route, *later = self.routes[position:]
        self._kept_for_fallbacks = 0.0
        if later:
            share = 0.5 if any(isinstance(it, ModelRoute) for it in later) else 0.25
            self._kept_for_fallbacks = self.time_left() * share
        self._is_fallback = position > 0
        self.recorder.turn_to(route, is_fallback=self._is_fallback)
        self.attempt = 0
        self.last_failure: ValidationResult | None = None
        self.rejected: list[str] = []
        """The answers that have been corrected."""
        self.corrections: Sequence[Correction] = (NO_CORRECTION,)
        """For the next prompt, in order of preference. The first that fits the budget is sent."""
        self.raised_limit: int | None = None
        return route

    def time_left(self) -> float:
        """For the route whose turn it is."""
        return max(self.deadline - self._kept_for_fallbacks - self.clock(), 0)

    def timeout(self) -> float:
        return min(self.components.config.timeout_seconds, self.time_left())

    def settings_for(self, route: Route) -> ModelSettings:
        chosen = self.call.settings
        return chosen.over(route.model.settings) if chosen else route.model.settings

    def state(self, route: Route, verdict: ValidationResult) -> State:
        retry, is_model = self.components.retry, isinstance(route, ModelRoute)
        return State(
            may_retry=is_model and retry.should_retry(verdict.failure_mode, self.attempt),
            backoff_seconds=retry.delay_seconds(self.attempt, verdict.retry_after),
            seconds_left=self.time_left(),
            wants_json=self.call.prompt.shape.wants_json,
            showed_a_failure=bool(self.stream and self.stream.showed_a_failure),
        )

    def blocked(self, verdict: ValidationResult) -> ValidationResult:
        """Record an attempt that was not sent, and tell with it what it was to mend."""
        self.recorder.blocked(verdict)
        if (earlier := self.last_failure) is None:
            return verdict
        message = Message(
            "{said} Before that: {earlier}", said=verdict.message, earlier=earlier.message
        )
        return replace(verdict, message=message, value=earlier.value)

    def strategy(self, verdict: ValidationResult) -> RetryStrategy:
        if not verdict.passed:
            return RetryStrategy.NONE
        if self._is_fallback:
            return RetryStrategy.FALLBACK
        return RetryStrategy.PROMPT_MUTATION if self.corrections[0].text else RetryStrategy.SIMPLE

    def finish(self, verdict: ValidationResult) -> ControlPacket[Any]:
        return self.recorder.finish(verdict, self.strategy(verdict))
