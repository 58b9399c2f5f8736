"""Carry out what the course of a call asks for, in a thread or in a task."""

import asyncio
import atexit
import os
import threading
import time
from contextlib import closing, suppress
from typing import Any, TypeVar

from control_layer._core.effects import Effect, LoadVocabulary, Send, Steps, Wait
from control_layer._core.errors import ConfigurationError
from control_layer._core.exchange import Fault, ModelError, ModelReply

T = TypeVar("T")


def drive(steps: Steps[T]) -> T:
    """Checks run in the caller's thread; only the exchange goes to the background loop."""
    with closing(steps):
        outcome = None
        try:
            while True:
                outcome = _perform(steps.send(outcome))
        except StopIteration as end:
            result: T = end.value
            return result


async def drive_async(steps: Steps[T]) -> T:
    with closing(steps):
        outcome = None
        try:
            while True:
                outcome = await _perform_async(steps.send(outcome))
        except StopIteration as end:
            result: T = end.value
            return result


def _perform(effect: Effect) -> Any:
    match effect:
        case Wait(seconds):
            return time.sleep(seconds)
        case LoadVocabulary(tokenizer, timeout):
            return tokenizer.wait(timeout)
    loop = _functions_loop if effect.model._may_block_loop else _providers_loop
    future = asyncio.run_coroutine_threadsafe(_exchange(effect), loop.get())
    try:
        # Timed here, so that the deadline holds even if something blocks the background loop.
        return future.result(effect.timeout)
    except TimeoutError:
        return _timed_out(effect)
    finally:
        future.cancel()


async def _perform_async(effect: Effect) -> Any:
    match effect:
        case Wait(seconds):
            return await asyncio.sleep(seconds)
        case LoadVocabulary(tokenizer, timeout):
            return await asyncio.to_thread(tokenizer.wait, timeout)
    try:
        async with asyncio.timeout(effect.timeout):
            return await _exchange(effect)
    except TimeoutError:
        return _timed_out(effect)


async def _exchange(send: Send) -> ModelReply | ModelError:
    try:
        return await send.model._complete(send.request)
    except ModelError as error:
        return error
    except Exception as error:  # only its kind is told: nothing has cleared its text of keys
        return ModelError(Fault.UNAVAILABLE, f"The request failed with {type(error).__name__}.")


def _timed_out(send: Send) -> ModelError:
    return ModelError(Fault.TIMEOUT, f"{send.model.name} gave no reply in {send.timeout:.3g} s.")


class _BackgroundLoop:
    """A loop that synchronous callers share, made on first use and again after a fork."""

    def __init__(self) -> None:
        self._inherited: list[asyncio.AbstractEventLoop | None] = []
        self._running: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        atexit.register(self.close_connections)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.leave_to_parent)

    def get(self) -> asyncio.AbstractEventLoop:
        if threading.current_thread() is self._thread:
            raise ConfigurationError("Inside an async model or fallback, use arun and not run.")
        with self._lock:
            if self._running is None:
                self._running = loop = asyncio.new_event_loop()
                self._thread = threading.Thread(
                    target=loop.run_forever, name="control-layer", daemon=True
                )
                self._thread.start()
            return self._running

    def leave_to_parent(self) -> None:
        # Kept, not closed: closing it would unregister sockets that the parent is using.
        self._inherited.append(self._running)
        self._running, self._thread, self._lock = None, None, threading.Lock()

    def close_connections(self) -> None:
        if self._running is not None:
            closed = asyncio.run_coroutine_threadsafe(
                self._running.shutdown_asyncgens(), self._running
            )
            with suppress(TimeoutError):
                closed.result(1)


_providers_loop = _BackgroundLoop()
# Apart, so that one async function that blocks cannot stall every layer's HTTP.
_functions_loop = _BackgroundLoop()
