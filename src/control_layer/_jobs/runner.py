"""Runs one piece of async work for each of many items, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


async def run_each(
    items: Iterable[Item],
    work: Callable[[Item], Awaitable[Result]],
    *,
    concurrency: int,
    on_result: Callable[[Item, Result], None],
) -> None:
    """Call `on_result` as each item ends, in the order in which they end.

    An item is drawn only when a worker is free, and no result is kept. The first exception
    cancels the work in flight and is raised as it is.
    """
    if concurrency < 1:
        raise ValueError("concurrency must be at least 1")
    pending = iter(items)

    async def worker() -> None:
        for item in pending:
            on_result(item, await work(item))
            # Work that never waits must still let cancellation and other tasks through.
            await asyncio.sleep(0)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
