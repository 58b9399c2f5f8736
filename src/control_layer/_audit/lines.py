"""A file of JSON lines that many threads and processes append to, and that a kill may tear."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import msvcrt

    _APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_BINARY
    # Windows locks also keep readers out, so the locked byte lies past the end of any real file.
    _LOCKED_BYTE = 2**40

    def _try_lock(descriptor: int) -> None:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int) -> None:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    _APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT

    def _try_lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


_HELD_BY_ANOTHER = (BlockingIOError, PermissionError)
_MAX_WAIT_SECONDS = 0.03
_RETRY_SECONDS = 0.0005


@contextmanager
def exclusive(descriptor: int, *, wait: bool = True) -> Iterator[None]:
    """Hold the file against other threads and processes. A killed holder lets go.

    The wait is short. If the file is still held, raises BlockingIOError or PermissionError.
    """
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while True:
        try:
            _try_lock(descriptor)
            break
        except _HELD_BY_ANOTHER:
            if not wait or time.monotonic() >= deadline:
                raise
        time.sleep(_RETRY_SECONDS)
    try:
        yield
    finally:
        # Closing would not do: a child forked meanwhile shares the descriptor and its lock.
        _unlock(descriptor)


def encode_line(document: str) -> bytes:
    """One JSON document as one line of UTF-8, whatever a reader takes for a line break."""
    if not document.isascii():
        for line_break in "\x85\u2028\u2029":
            document = document.replace(line_break, f"\\u{ord(line_break):04x}")
    # A lone surrogate becomes \udXXX, which is also its JSON escape.
    return document.encode("utf-8", "backslashreplace") + b"\n"


def append_line(path: Path, line: bytes) -> None:
    """Opens the file anew each time, so it may be moved or deleted between two lines."""
    try:
        descriptor = os.open(path, _APPEND, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, _APPEND, 0o600)
    try:
        with ExitStack() as lock:
            # Without the lock, another writer's line in progress may look like a torn one. That
            # costs only an empty line, as one write in append mode is never mixed with another.
            with suppress(*_HELD_BY_ANOTHER):
                lock.enter_context(exclusive(descriptor))
            if _ends_torn(descriptor):
                line = b"\n" + line
            while line:
                line = line[os.write(descriptor, line) :]
    finally:
        os.close(descriptor)


def _ends_torn(descriptor: int) -> bool:
    if os.fstat(descriptor).st_size == 0:
        return False
    os.lseek(descriptor, -1, os.SEEK_END)
    return os.read(descriptor, 1) != b"\n"


def decode_line(line: bytes) -> dict[str, Any] | None:
    """The object on a line, or None if the line is damaged."""
    try:
        document = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
