"""The active versions in this process's memory, kept fresh in the background."""

import os
import threading
import time
import weakref

import sqlalchemy as sa

from control_layer._core.errors import ControlLayerError, NotFoundError
from control_layer._language.messages import Message
from control_layer._logs import Outage
from control_layer._store.database import Database
from control_layer._store.tables.prompts import IS_ACTIVE, prompts
from control_layer.prompts import _rows
from control_layer.prompts._content import compile_draft
from control_layer.prompts._removal import was_removed
from control_layer.prompts._version import Version

_POLL_SECONDS = 0.5


class Watcher:
    """One query a poll for all watched roles. A call makes none."""

    def __init__(self, database: Database) -> None:
        self.versions: dict[str, Version | None] = {}
        """None for a role that was removed."""
        self._database = database
        self._lock = threading.Lock()
        self._outage = Outage(
            "prompts_stale", "prompts_fresh_again", "the last known versions keep serving"
        )

    def watch(self, role: str) -> None:
        if self.versions.get(role):
            return
        with self._lock, self._database.read() as connection:
            version = _rows.active(connection, role)
            if version is None:
                raise _none_active(role)
            if not self.versions:
                _watchers.add(self)
                self._start()
            self.versions[role] = version

    def current(self, role: str) -> Version:
        if (version := self.versions[role]) is None:
            raise _none_active(role)
        return version

    def refresh(self) -> None:
        """Never raises: the last known versions keep serving."""
        # Under a lock, so that a slow poll cannot put back what an activation has just replaced.
        with self._lock:
            try:
                if self.versions:
                    self._read_changes()
            except (ControlLayerError, ValueError) as error:
                self._outage.begin(error)
            else:
                self._outage.end()

    def restart_after_fork(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def _read_changes(self) -> None:
        query = sa.select(prompts.c.role, prompts.c.id).where(
            prompts.c.role.in_(list(self.versions)), IS_ACTIVE
        )
        with self._database.read() as connection:
            active = {row.role: row.id for row in connection.execute(query)}
            for role, known in self.versions.items():
                if role not in active:
                    if known and was_removed(connection, role):
                        self.versions[role] = None
                elif known is None or known.id != active[role]:
                    version = _rows.find(connection, active[role])
                    compile_draft(version)  # a newer release may have stored settings unknown here
                    self.versions[role] = version

    def _start(self) -> None:
        alive = weakref.ref(self)
        threading.Thread(
            target=_poll, args=(alive,), name="control-layer-prompts", daemon=True
        ).start()


def _none_active(role: str) -> NotFoundError:
    advice = (
        Message("Give a role here. To try one version, use registry.pinned or `eval run`.")
        if "/" in role
        else Message("Check its spelling, or make one with `prompt new`.")
    )
    return NotFoundError(
        Message("The role {role!r} has no active version. {advice}", role=role, advice=advice)
    )


def _poll(alive: "weakref.ref[Watcher]") -> None:
    while (watcher := alive()) is not None:
        watcher.refresh()
        del watcher
        time.sleep(_POLL_SECONDS)


_watchers: "weakref.WeakSet[Watcher]" = weakref.WeakSet()


def _restart_in_child() -> None:
    for watcher in list(_watchers):
        watcher.restart_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)
