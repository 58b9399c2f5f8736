"""Threads for blocking functions. A hung call cannot be stopped, so their number is capped."""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

MAX_THREADS = 64


@dataclass
class _Lane:
    threads: int = 0
    waiting: dict[Future[Any], Callable[[], Any]] = field(default_factory=dict)


class _Lanes:
    """Each function has its own lane, so a hung model leaves threads for its fallback.

    Threads are daemons and end when their lane is empty: nothing here holds up an exit.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._lanes: dict[object, _Lane] = {}

    def submit(self, function: object, work: Callable[[], Any]) -> Future[Any]:
        """Do `work` in the lane of `function`."""
        # A bound method is a new object at each access; its owner and code are not.
        key = id(getattr(function, "__self__", None)), id(getattr(function, "__func__", function))
        future: Future[Any] = Future()
        with self._lock:
            lane = self._lanes.setdefault(key, _Lane())
            lane.waiting[future] = partial(contextvars.copy_context().run, work)
            if lane.threads < MAX_THREADS:
                name = "control-layer-function"
                threading.Thread(
                    target=self._work, args=(key, lane), name=name, daemon=True
                ).start()
                lane.threads += 1
        future.add_done_callback(partial(self._forget, lane))
        return future

    def _forget(self, lane: _Lane, future: Future[Any]) -> None:
        with self._lock:
            lane.waiting.pop(future, None)

    def _work(self, key: object, lane: _Lane) -> None:
        while job := self._next(key, lane):
            future, call = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(
                        RuntimeError(repr(error)) if _ends_a_loop(error) else error
                    )

    def _next(self, key: object, lane: _Lane) -> tuple[Future[Any], Callable[[], Any]] | None:
        with self._lock:
            if lane.waiting:
                future = next(iter(lane.waiting))
                return future, lane.waiting.pop(future)
            lane.threads -= 1
            if not lane.threads:
                self._lanes.pop(key, None)
            return None


def _ends_a_loop(error: BaseException) -> bool:
    """An asyncio future cannot carry these: they would stop its loop or never arrive."""
    return isinstance(error, StopIteration) or not isinstance(error, Exception)


_lanes = _Lanes()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_lanes.reset)

run_in_thread = _lanes.submit
