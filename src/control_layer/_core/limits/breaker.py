"""Stop calling a provider that keeps failing, and find out with one probe when it is back.

`_store/redis/breaker.lua` is the same machine, in Redis.
"""

from collections import OrderedDict
from collections.abc import Callable
from enum import StrEnum
from time import monotonic
from typing import Literal, NamedTuple, TypeAlias

from control_layer._core.call.effects import Steps
from control_layer._core.errors import ConfigurationError
from control_layer._core.limits.keys import user_key
from control_layer._core.limits.locking import state_lock

MAX_FAILING_USERS = 10_000
_PROBE_SECONDS = 60.0

Outcome: TypeAlias = Literal["success", "failure", "unknown"]


class CircuitState(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


class Ticket(NamedTuple):
    """Permission for one request."""

    epoch: int | None
    user: str = ""
    """The key of its user, if it has one."""
    shared: bool = False


class CircuitOpen(NamedTuple):
    seconds: float
    for_this_user_only: bool


class Status(NamedTuple):
    state: CircuitState
    users_shut_out: int
    """Each alone."""
    is_shut: bool
    """To all: it is open, or its probe is under way."""
    last: Outcome | None
    """Of the latest request that counted. None before the first."""


class CircuitBreaker:
    """
    closed     --failure_threshold failures in a row-->  open
    open       --recovery_seconds-->                     half-open
    half-open  --the probe succeeds / fails-->           closed / open

    Each change starts an epoch. A ticket names the epoch in which its request began, so the
    result of a request from an earlier one changes nothing.

    One user's failures make up at most half of a run. A user with a whole run of their own is
    shut out alone, and let through once in each `recovery_seconds` until a request succeeds.
    """

    def __init__(
        self,
        failure_threshold: int = 5,
        recovery_seconds: float = 30,
        *,
        _clock: Callable[[], float] = monotonic,
    ) -> None:
        if failure_threshold < 1 or recovery_seconds < 0:
            raise ConfigurationError("failure_threshold is 1 or more, recovery_seconds 0 or more.")
        self.failure_threshold = failure_threshold
        self.recovery_seconds = recovery_seconds
        self._clock = _clock
        self._state = CircuitState.CLOSED
        self._epoch = 0
        self._run: list[str] = []
        """Whose the latest failures in a row were."""
        self._open_until = 0.0
        self._last: Outcome | None = None
        self._users: OrderedDict[str, tuple[int, float]] = OrderedDict()
        """Each failing user's own failures in a row, and until when they are shut out."""

    @property
    def state(self) -> CircuitState:
        with state_lock:
            return self._settled_state()

    def is_open(self) -> bool:
        """Ask before each request. When half-open, the one caller who hears False is the probe."""
        return self.admit() is None

    def admit(self, probe_seconds: float = _PROBE_SECONDS) -> Ticket | None:
        """A ticket for one request, or None. A probe silent for `probe_seconds` is replaced."""
        answer = self._admit("", probe_seconds)
        return answer if isinstance(answer, Ticket) else None

    def record_success(self, ticket: Ticket | None = None) -> None:
        self._report(ticket or Ticket(None), "success")

    def record_failure(self, ticket: Ticket | None = None) -> None:
        self._report(ticket or Ticket(None), "failure")

    def release(self, ticket: Ticket) -> None:
        """The request said nothing about the provider. If it was the probe, another may go."""
        self._report(ticket, "unknown")

    def admission(
        self, user: str | None, probe_seconds: float, time_left: float
    ) -> Steps[Ticket | CircuitOpen]:
        """`admit` as steps of a call, since a shared breaker has to wait for its answer."""
        yield from ()
        return self._admit(user_key(user), probe_seconds)

    def recording_failure(self, ticket: Ticket, time_left: float) -> Steps[None]:
        """`record_failure` as steps, after which every sharer of the breaker knows of it."""
        yield from ()
        self._report(ticket, "failure")

    def local_status(self) -> Status:
        """In this process."""
        with state_lock:
            now, threshold = self._clock(), self.failure_threshold
            users = sum(count >= threshold and now < until for count, until in self._users.values())
            state = self._settled_state()
            is_shut = state is not CircuitState.CLOSED and self._clock() < self._open_until
            return Status(state, users, is_shut, self._last)

    def _admit(self, user: str, probe_seconds: float) -> Ticket | CircuitOpen:
        with state_lock:
            state = self._settled_state()
            now = self._clock()
            if state is not CircuitState.CLOSED and now < self._open_until:
                return CircuitOpen(min(self._open_until - now, self.recovery_seconds), False)
            failures, open_until = self._users.get(user, (0, 0))
            if failures >= self.failure_threshold:
                if now < open_until:
                    return CircuitOpen(open_until - now, True)
                self._users[user] = failures, now + self.recovery_seconds
            if state is not CircuitState.CLOSED:
                self._enter(CircuitState.HALF_OPEN, open_for=probe_seconds)
            return Ticket(self._epoch, user)

    def _report(self, ticket: Ticket, outcome: Outcome) -> None:
        with state_lock:
            state = self._settled_state()
            if state is CircuitState.OPEN or ticket.epoch not in (None, self._epoch):
                return
            probing, self._last = state is CircuitState.HALF_OPEN, outcome
            if outcome == "failure":
                self._note_failure(ticket.user, probing=probing)
            elif outcome == "success":
                self._run.clear()
                self._users.pop(ticket.user, None)
                if probing:
                    self._enter(CircuitState.CLOSED)
            elif probing:
                self._enter(CircuitState.HALF_OPEN)

    def _note_failure(self, user: str, *, probing: bool) -> None:
        threshold, recovery = self.failure_threshold, self.recovery_seconds
        if user:
            failures = self._users.pop(user, (0, 0))[0] + 1
            if probing:  # they sit the next probe out, so that it is someone else's
                self._users[user] = threshold, self._clock() + 2 * recovery
            else:
                self._users[user] = failures, self._clock() + recovery
            if len(self._users) > MAX_FAILING_USERS:
                self._users.popitem(last=False)
        if not user or self._run.count(user) < min((threshold + 1) // 2, threshold - 1):
            self._run.append(user)
        if probing or len(self._run) >= threshold:
            self._enter(CircuitState.OPEN, open_for=recovery)

    def _settled_state(self) -> CircuitState:
        if self._state is CircuitState.OPEN and self._clock() >= self._open_until:
            self._enter(CircuitState.HALF_OPEN)
        return self._state

    def _enter(self, state: CircuitState, open_for: float = 0) -> None:
        self._state, self._run, self._open_until = state, [], self._clock() + open_for
        self._epoch += 1
