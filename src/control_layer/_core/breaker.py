"""Stop calling a provider that keeps failing, and find out with one probe when it is back."""

import os
import threading
from collections.abc import Callable
from enum import StrEnum
from time import monotonic

from control_layer._core.errors import ConfigurationError

_PROBE_SECONDS = 60.0

# One lock for all breakers: it is held for nanoseconds, and a fork must not copy it held.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class CircuitState(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


class CircuitBreaker:
    """
    closed     --failure_threshold failures in a row-->  open
    open       --recovery_seconds-->                     half-open
    half-open  --the probe succeeds / fails-->           closed / open

    Each change starts an epoch. A ticket names the epoch in which its request began, so the
    result of a request from an earlier one changes nothing.
    """

    def __init__(
        self,
        failure_threshold: int = 5,
        recovery_seconds: float = 30,
        *,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        if failure_threshold < 1 or recovery_seconds < 0:
            raise ConfigurationError("failure_threshold is 1 or more, recovery_seconds 0 or more.")
        self.failure_threshold = failure_threshold
        self.recovery_seconds = recovery_seconds
        self._clock = clock
        self._state = CircuitState.CLOSED
        self._epoch = 0
        self._failures = 0
        self._shut_until = 0.0

    @property
    def state(self) -> CircuitState:
        with _lock:
            return self._settled_state()

    def is_open(self) -> bool:
        """Ask before each request. When half-open, the one caller who hears False is the probe."""
        return self.admit() is None

    def admit(self, probe_seconds: float = _PROBE_SECONDS) -> int | None:
        """A ticket for one request, or None. A probe silent for `probe_seconds` is replaced."""
        with _lock:
            if self._settled_state() is not CircuitState.CLOSED:
                if self._clock() < self._shut_until:
                    return None
                self._enter(CircuitState.HALF_OPEN, shut_for=probe_seconds)
            return self._epoch

    def record_success(self, ticket: int | None = None) -> None:
        with _lock:
            if self._counts(ticket):
                self._failures = 0
                if self._state is CircuitState.HALF_OPEN:
                    self._enter(CircuitState.CLOSED)

    def record_failure(self, ticket: int | None = None) -> None:
        with _lock:
            if self._counts(ticket):
                self._failures += 1
                if (
                    self._state is CircuitState.HALF_OPEN
                    or self._failures >= self.failure_threshold
                ):
                    self._enter(CircuitState.OPEN, shut_for=self.recovery_seconds)

    def release(self, ticket: int) -> None:
        """The request said nothing about the provider. If it was the probe, another may go."""
        with _lock:
            if self._counts(ticket) and self._state is CircuitState.HALF_OPEN:
                self._enter(CircuitState.HALF_OPEN)

    def _counts(self, ticket: int | None) -> bool:
        return self._settled_state() is not CircuitState.OPEN and ticket in (None, self._epoch)

    def _settled_state(self) -> CircuitState:
        if self._state is CircuitState.OPEN and self._clock() >= self._shut_until:
            self._enter(CircuitState.HALF_OPEN)
        return self._state

    def _enter(self, state: CircuitState, shut_for: float = 0) -> None:
        self._state, self._failures, self._shut_until = state, 0, self._clock() + shut_for
        self._epoch += 1
