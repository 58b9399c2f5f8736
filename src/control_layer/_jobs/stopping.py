"""How work hears that its job must stop. Outside a job, it is never stopped.

A cancel and the job's `commit` race in the database, and only one of them wins: either nothing is
applied, or the person who cancels is told that it is too late.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from control_layer._core.results import ControlPacket
from control_layer._layer import ControlLayer

T = TypeVar("T")

_POLL_SECONDS = 0.1


class StoppedError(Exception):
    """Only the worker catches it."""


@dataclass
class Stop:
    try_commit: Callable[[], bool]
    reopen: Callable[[], None]
    is_asked: bool = False


current_stop: ContextVar[Stop | None] = ContextVar("current_stop", default=None)


def commit() -> None:
    """Call it before a change that lasts, and outside any transaction."""
    if (stop := current_stop.get()) and not stop.try_commit():
        raise StoppedError


def run_call(layer: ControlLayer[T], **question: Any) -> ControlPacket[T]:
    """`layer.run`, which a stop cuts short. A job that asks again can be cancelled again."""
    if (stop := current_stop.get()) is None:
        return layer.run(**question)
    stop.reopen()
    return run_until_stopped(layer.arun(**question))


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, but a stop cancels the work, which closes its requests to models."""
    stop = current_stop.get()
    return asyncio.run(work if stop is None else _watched(work, stop))


async def _watched(work: Coroutine[Any, Any, T], stop: Stop) -> T:
    task = asyncio.create_task(work)
    while not task.done():
        if stop.is_asked:
            raise StoppedError  # `asyncio.run` cancels what is left, and waits for it
        await asyncio.wait([task], timeout=_POLL_SECONDS)
    return task.result()
