"""The course of one call, written once: it yields what it needs and is sent the outcome.

guard -> for each route: (build -> breaker -> send -> validate -> correct or wait)* -> packet
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from control_layer._core.attempts import Attempts, Components
from control_layer._core.call import Call, FunctionRoute, ModelRoute, Route
from control_layer._core.effects import Steps
from control_layer._core.journal import Journal, Surroundings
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

    def run(self, call: Call, routes: Sequence[Route]) -> Steps[ControlPacket[Any]]:
        deadline = self.world.clock() + self.parts.config.deadline_seconds
        journal = Journal(call, self.world, keep_content=self.parts.config.audit_content)
        journal.turn_to(routes[0].name, is_fallback=False)
        admission = self._guard(call)
        if not admission.passed:
            journal.blocked(admission)
            return journal.finish(admission, RetryStrategy.NONE)
        journal.flags = admission.flags
        try:
            verdict, strategy = yield from self._first_answer(call, routes, journal, deadline)
        except BaseException:
            journal.cancelled()
            raise
        return journal.finish(verdict, strategy)

    def _guard(self, call: Call) -> ValidationResult:
        """With no text, the variables are the input, and one of them must say something."""
        unseen = call.sources._unseen
        values = [call.text, *(text for name, text in call.variables.items() if name not in unseen)]
        if call.text == "":
            values.sort(key=lambda value: -len(value.strip()))
        return self.parts.guard.validate(
            *values, call.context, *map(call.variables.__getitem__, unseen)
        )

    def _first_answer(
        self, call: Call, routes: Sequence[Route], journal: Journal, deadline: float
    ) -> Steps[tuple[ValidationResult, RetryStrategy]]:
        failures: list[tuple[str, ValidationResult]] = []
        for position, route in enumerate(routes):
            journal.turn_to(route.name, is_fallback=position > 0)
            now = self.world.clock()
            until = now + (deadline - now) * _share_of_time(routes[position + 1 :])
            attempts = Attempts(call, self.parts, journal, self.world.clock, until)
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
        return _first_failure(failures), RetryStrategy.NONE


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
