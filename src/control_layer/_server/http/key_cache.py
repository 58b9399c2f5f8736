"""The keys in this worker's memory, so that a request costs no query."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from control_layer._core.errors import StorageError
from control_layer._logs import Outage
from control_layer._store.keys import Key, Keys, digest

_REFRESH_AFTER = 0.5
_TRUSTED_FOR = 1.5
_TRUSTED_IN_AN_OUTAGE_FOR = 300
_PATIENCE = 5
# Wrong keys, however many, cause no more reads than this allows.
_BETWEEN_READS = 0.05


class KeyCache:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._known: dict[str, Key] = {}
        self._edition = -1
        self._read_at = self._tried_at = float("-inf")
        self._outage = Outage("keys_stale", "keys_fresh", "known keys work for five minutes")
        self._reading: asyncio.Task[None] | None = None
        # Its own thread, so that no other work can hold up a revocation.
        self._thread = ThreadPoolExecutor(1, "control-layer-keys")

    async def find(self, secret: str) -> Key | None:
        """It may have been revoked."""
        hashed, asked_at = digest(secret), time.monotonic()
        key, age = self._known.get(hashed), asked_at - self._read_at
        if key and age < (_TRUSTED_IN_AN_OUTAGE_FOR if self._outage.is_on else _TRUSTED_FOR):
            if asked_at - self._tried_at > _REFRESH_AFTER:
                self._refresh()
            return key
        # An unknown key may be a moment old, so the read must begin after the request came.
        if await self._read_since(asked_at):
            return self._known.get(hashed)
        if key and age < _TRUSTED_IN_AN_OUTAGE_FOR:
            return self._known.get(hashed)
        raise StorageError("The keys cannot be read.")

    async def _read_since(self, moment: float) -> bool:
        while self._read_at < moment:
            finished, _ = await asyncio.wait([self._refresh()], timeout=_PATIENCE)
            if not finished:
                self._outage.begin("The database does not answer.")
            if self._outage.is_on:
                return False
        return True

    def _refresh(self) -> asyncio.Task[None]:
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_soon())
        return self._reading

    async def _read_soon(self) -> None:
        await asyncio.sleep(max(0, self._tried_at + _BETWEEN_READS - time.monotonic()))
        self._tried_at = time.monotonic()
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._read)
        except Exception as error:
            self._outage.begin(error)
        else:
            self._read_at = self._tried_at
            self._outage.end()

    def _read(self) -> None:
        if (edition := self._keys.edition()) != self._edition:
            self._known, self._edition = self._keys.by_digest(), edition
