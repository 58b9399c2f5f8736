"""A client that leaves cancels the work that was being done for it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

T = TypeVar("T")

# Work that ends sooner is spared the cost of a task to watch over it.
_UNWATCHED_SECONDS = 0.1


async def while_connected(receive: Receive, work: Awaitable[T]) -> T:
    """The body has been read, so all that can still be received is the client's leaving."""
    patience = asyncio.timeout(None)
    watcher: asyncio.Handle | asyncio.Task[None]

    async def watch() -> None:
        await receive()
        patience.reschedule(0)

    def begin_to_watch() -> None:
        nonlocal watcher
        watcher = asyncio.create_task(watch())

    try:
        async with patience:
            watcher = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, begin_to_watch)
            try:
                return await work
            finally:
                watcher.cancel()
    except TimeoutError:
        if patience.expired():
            raise ClientDisconnect from None
        raise
