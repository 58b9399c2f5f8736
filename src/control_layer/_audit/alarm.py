"""Trouble that meets every record, such as a full disk: told at once, then once a minute."""

import atexit
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from control_layer._logs import log

_QUIET_SECONDS = 60


@dataclass(slots=True)
class _Trouble:
    quiet_until: float = 0
    untold: int = 0
    latest: dict[str, object] = field(default_factory=dict)


class _Alarms:
    """One for a process, however many loggers it makes. Every record is counted in some event."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        # Re-entrant, because the collector may close an abandoned call in a thread that holds it.
        self._lock = threading.RLock()
        self._troubles: dict[tuple[str, Path], _Trouble] = {}

    def note(self, event: str, path: Path, records: int = 1, **details: object) -> None:
        with self._lock:
            trouble = self._troubles.setdefault((event, path), _Trouble())
            trouble.untold += records
            trouble.latest = details
        self.tell()

    def tell(self, *, at_exit: bool = False) -> None:
        """Cheap while nothing is wrong."""
        if not self._troubles:
            return
        due = []
        with self._lock:
            now = monotonic()
            for key, trouble in list(self._troubles.items()):
                if now < trouble.quiet_until and not at_exit:
                    continue
                if trouble.untold:
                    due.append((key, trouble))
                    self._troubles[key] = _Trouble(now + _QUIET_SECONDS)
                else:
                    self._troubles.pop(key, None)
        for (event, path), trouble in due:
            log.error(event, path=str(path), records=trouble.untold, **trouble.latest)


alarms = _Alarms()
atexit.register(alarms.tell, at_exit=True)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=alarms.forget)
