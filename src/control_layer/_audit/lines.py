"""A file of JSON lines that many threads and processes append to, and that a kill may tear."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import msvcrt

    _APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_BINARY
    # Windows locks also keep readers out, so the locked byte lies past the end of any real file.
    _LOCKED_BYTE = 2**40

    @contextmanager
    def exclusive(descriptor: int, *, wait: bool = True) -> Iterator[None]:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        try:
            yield
        finally:
            os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    _APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT

    @contextmanager
    def exclusive(descriptor: int, *, wait: bool = True) -> Iterator[None]:
        """Hold the file against other threads and processes. A killed holder lets go."""
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            yield
        finally:
            # Closing would not do: a child forked meanwhile shares the descriptor and its lock.
            fcntl.flock(descriptor, fcntl.LOCK_UN)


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
        # Without the lock, another writer's line in progress would look like a torn one.
        with exclusive(descriptor):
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
