"""A key's last use and its own limit. Both are in the database, so they hold for all workers."""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from control_layer._core.errors import StorageError
from control_layer._core.limits.buckets import Bucket, Buckets, Draw
from control_layer._server.http.errors import ApiError, retry_after
from control_layer._store.keys import Key, Keys

_NOTED_EVERY = 60
# A worker draws a hundredth of a limit at once, so a busy key costs some 100 writes a minute.
_DRAWS = 100
_PATIENCE = 2
_ALONE_FOR = 5


@dataclass
class _Share:
    """What this worker has drawn of one key's limit."""

    left: int = 0
    empty_until: float = 0
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class KeyUse:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._note_after: dict[str, float] = {}
        self._shares: dict[tuple[str, int], _Share] = defaultdict(_Share)
        self._own, self._alone_until = Buckets(), 0.0
        self._thread = ThreadPoolExecutor(1, "control-layer-key-use")

    def note(self, key: Key) -> None:
        """Nothing waits for the write, and one that fails is made up for by the next."""
        if (moment := time.monotonic()) >= self._note_after.get(key.id, 0):
            self._note_after[key.id] = moment + _NOTED_EVERY
            self._thread.submit(self._keys.note_use, key.id)

    async def admit(self, key: Key, limit: int) -> None:
        """Count one request, or 429."""
        share = self._shares[key.id, limit]
        async with share.drawing:
            if not share.left and time.monotonic() >= share.empty_until:
                share.left, wait = await self._draw(key, limit)
                share.empty_until = time.monotonic() + wait
            if not share.left:
                said = f"The key {key.name!r} is at its limit of requests, {limit:,} a minute."
                headers = retry_after(share.empty_until - time.monotonic())
                raise ApiError(429, "rate_limited", said, headers=headers)
            share.left -= 1

    async def _draw(self, key: Key, limit: int) -> tuple[int, float]:
        """While the database is out of reach, each worker counts alone."""
        if time.monotonic() >= self._alone_until:
            drawn = self._thread.submit(self._keys.draw, key.id, limit, max(1, limit // _DRAWS))
            try:
                return await asyncio.wait_for(asyncio.wrap_future(drawn), _PATIENCE)
            except (StorageError, TimeoutError):
                self._alone_until = time.monotonic() + _ALONE_FOR
        (wait,) = self._own.take([Draw(Bucket("requests", limit, 60, key.id), 1)])
        return (0 if wait else 1), wait
