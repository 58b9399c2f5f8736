"""A client that leaves cancels the work that was being done for it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

T = TypeVar("T")


async def while_connected(receive: Receive, work: Awaitable[T]) -> T:
    """The body has been read, so all that can still be received is the client's leaving."""
    patience = asyncio.timeout(None)

    async def watch() -> None:
        await receive()
        patience.reschedule(0)

    try:
        async with patience:
            watcher = asyncio.create_task(watch())
            try:
                return await work
            finally:
                watcher.cancel()
    except TimeoutError:
        if patience.expired():
            raise ClientDisconnect from None
        raise
