"""The course of one call, written once: it yields what it needs and is sent the outcome.

limits -> guard -> each route: (build -> breaker -> send -> validate -> correct or wait)* -> packet
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from control_layer._core.allowance import Allowance
from control_layer._core.attempts import Attempts, Components, settings_for
from control_layer._core.budget import byte_length
from control_layer._core.call import Call, FunctionRoute, ModelRoute, Route
from control_layer._core.effects import Offload, Steps
from control_layer._core.journal import Journal, Surroundings
from control_layer._core.live import Screen
from control_layer._core.results import (
    ControlPacket,
    FailureMode,
    RetryStrategy,
    ValidationResult,
    failure,
)


@dataclass(frozen=True, slots=True)
class Course:
    parts: Components
    world: Surroundings

    def run(
        self, call: Call, routes: Sequence[Route], screen: Screen | None = None
    ) -> Steps[ControlPacket[Any]]:
        """With a `screen`, replies are streamed, and its events are among the effects."""
        deadline = self.world.clock() + self.parts.config.deadline_seconds
        journal = Journal(call, self.world, keep_content=self.parts.config.audit_content)
        journal.turn_to(routes[0], is_fallback=False)
        if screen:
            screen.account = journal.so_far
        allowance = Allowance(self.parts.limiter, call.user) if self.parts.limiter else None
        try:
            refusal = (yield from self._admit(call, routes[0], allowance)) if allowance else None
            verdict, strategy = refusal or (yield from self._guard(call)), RetryStrategy.NONE
            if verdict.passed:
                journal.flags = verdict.flags
                metered = allowance if allowance and allowance.limits_tokens else None
                verdict, strategy = yield from self._first_answer(
                    call, routes, journal, deadline, screen, metered
                )
            else:
                journal.blocked(verdict)
        except BaseException:
            journal.cancelled()
            raise
        finally:
            if allowance:
                allowance.settle()
        return journal.finish(verdict, strategy)

    def _admit(
        self, call: Call, route: Route, allowance: Allowance
    ) -> Steps[ValidationResult | None]:
        size = _prompt_bytes(call) if allowance.limits_tokens else 0
        output_limit = settings_for(call, route).max_output_tokens
        return allowance.admit(size, output_limit, self.parts.config.deadline_seconds)

    def _guard(self, call: Call) -> Steps[ValidationResult]:
        validate = partial(self.parts.guard.validate, *call.guarded)
        # A detector may run a model or make a request.
        verdict: ValidationResult = (
            (yield Offload(validate)) if self.parts.guard.detectors else validate()
        )
        return verdict

    def _first_answer(
        self,
        call: Call,
        routes: Sequence[Route],
        journal: Journal,
        deadline: float,
        screen: Screen | None,
        allowance: Allowance | None,
    ) -> Steps[tuple[ValidationResult, RetryStrategy]]:
        failures: list[tuple[str, ValidationResult]] = []
        for position, route in enumerate(routes):
            journal.turn_to(route, is_fallback=position > 0)
            now = self.world.clock()
            until = now + (deadline - now) * _share_of_time(routes[position + 1 :])
            attempts = Attempts(
                call, self.parts, journal, self.world.clock, until, screen, allowance
            )
            if until <= now:
                verdict = failure(FailureMode.TIMEOUT, "The call's deadline has passed.")
                journal.blocked(verdict)
            elif isinstance(route, FunctionRoute):
                verdict = yield from attempts.consult(route)
            else:
                verdict = yield from attempts.ask(route)
            if verdict.passed:
                return verdict, RetryStrategy.FALLBACK if position else attempts.strategy
            failures.append((route.name, verdict))
            if (screen and screen.spoilt) or (allowance and allowance.refused):
                break
        return _first_failure(failures), RetryStrategy.NONE


def _prompt_bytes(call: Call) -> int:
    """About the size of the prompt, which is not built before the guard has seen its parts."""
    builder = call.prompt.builder
    static = [builder._input, *chain(*builder._static), *(t["content"] for t in builder._examples)]
    return call.size_in_bytes + sum(map(byte_length, static))


def _share_of_time(later: Sequence[Route]) -> float:
    """How much of the time left a route may use, so that a hung one starves no fallback."""
    if not later:
        return 1.0
    return 0.5 if any(isinstance(route, ModelRoute) for route in later) else 0.75


def _first_failure(failures: list[tuple[str, ValidationResult]]) -> ValidationResult:
    """The first model's failure names the call's; the fallbacks' follow in the message."""
    (_, first), *others = failures
    notes = [f"Fallback '{name}' failed too: {verdict.message}" for name, verdict in others]
    return replace(first, message="\n".join([first.message, *notes]))
