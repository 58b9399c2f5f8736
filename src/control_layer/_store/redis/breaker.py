"""A circuit breaker in Redis."""

from typing import Any

from control_layer._core.call.effects import Steps
from control_layer._core.limits.breaker import (
    CircuitBreaker,
    CircuitOpen,
    CircuitState,
    Outcome,
    Status,
    Ticket,
)
from control_layer._core.limits.keys import key_for, user_key
from control_layer._core.model import Model
from control_layer._store.redis.link import PREFIX, Link, Script

_INDEX = f"{PREFIX}circuits"


class RedisBreaker(CircuitBreaker):
    """While Redis is out of reach, it is the breaker in memory that it inherits."""

    def __init__(
        self,
        failure_threshold: int,
        recovery_seconds: float,
        link: Link,
        model: Model,
        listed_as: str = "",
        route: str = "",
    ) -> None:
        super().__init__(failure_threshold, recovery_seconds)
        self._link = link
        self._model_name = listed_as or model.name
        self._route = route or self._model_name
        self._key = f"{PREFIX}circuit:{key_for(f'{model.origin()} {model.name}')}"

    @property
    def state(self) -> CircuitState:
        answer = self._link.answer(self._script("state"))
        return super().state if answer is None else CircuitState(answer)

    def admission(
        self, user: str | None, probe_seconds: float, time_left: float
    ) -> Steps[Ticket | CircuitOpen]:
        key = user_key(user)

        def release(answer: list[Any]) -> None:
            if isinstance(ticket := _read(answer, key), Ticket):
                self.release(ticket)

        script = self._script("admit", key, probe_seconds)
        answer = yield from self._link.ask(script, time_left, release)
        return super()._admit(key, probe_seconds) if answer is None else _read(answer, key)

    def recording_failure(self, ticket: Ticket, time_left: float) -> Steps[None]:
        if ticket.shared:
            yield from self._link.ask(self._outcome(ticket, "failure"), time_left)
        else:
            self._report(ticket, "failure")

    def _admit(self, user: str, probe_seconds: float) -> Ticket | CircuitOpen:
        answer = self._link.answer(self._script("admit", user, probe_seconds))
        return super()._admit(user, probe_seconds) if answer is None else _read(answer, user)

    def _report(self, ticket: Ticket, outcome: Outcome) -> None:
        # A result with no ticket goes to both, as either may have let its request through.
        if ticket.shared or ticket.epoch is None:
            self._link.tell(self._outcome(ticket, outcome))
        if not ticket.shared:
            super()._report(ticket, outcome)

    def _outcome(self, ticket: Ticket, outcome: Outcome) -> Script:
        return self._script(outcome, ticket.user, ticket.epoch or "")

    def _script(self, action: str, user: str = "", detail: str | float = "") -> Script:
        limits = self.failure_threshold, self.recovery_seconds
        keys = _INDEX, self._key, f"{self._key}:{user}", f"{self._key}:shut_out"
        names = action, self._model_name, user
        return Script("breaker", keys, [*names, *limits, detail, self._route])


def shared_circuits(link: Link) -> list[tuple[str, list[str], Status]] | None:
    """Each one's model, its routes' names and its status; None while Redis is out of reach."""
    listed = link.answer(Script("circuits", [_INDEX], []))
    return listed and [
        (model, routes, Status(CircuitState(state), users, bool(is_shut), last or None))
        for model, routes, state, users, is_shut, last in listed
    ]


def _read(answer: list[Any], user: str) -> Ticket | CircuitOpen:
    kind, number = answer
    if kind == "ticket":
        return Ticket(number, user, shared=True)
    return CircuitOpen(float(number), for_this_user_only=kind == "shut_for_user")
