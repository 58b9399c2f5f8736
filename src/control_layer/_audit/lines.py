"""A file of JSON lines that many threads and processes append to, and that a kill may tear."""

import errno
import json
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jiter

from control_layer._core.reply import write_json

if sys.platform == "win32":
    import msvcrt

    _APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_BINARY
    # Windows locks also keep readers out, so the locked byte lies past the end of any real file.
    _LOCKED_BYTE = 2**40

    def _try_lock(descriptor: int, shared: bool) -> None:
        """Never shared: Windows needs the lock to keep two appends apart."""
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int) -> None:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

    def _byte_at(descriptor: int, offset: int) -> bytes:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, 1)

else:
    import fcntl

    _APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT

    def _try_lock(descriptor: int, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def _byte_at(descriptor: int, offset: int) -> bytes:
        return os.pread(descriptor, 1, offset)


_SHORT_WAIT_SECONDS = 0.03
# So that a file system without steady inode numbers cannot hang a call.
_MAX_REOPENS = 100
# NaN and Infinity come as text, which JSON can hold.
_decode = json.JSONDecoder(parse_constant=str).decode


def _pauses(seconds: float) -> Iterator[None]:
    """Sleeps before each turn, a little longer every time, until `seconds` have passed."""
    deadline = time.monotonic() + seconds
    pause = 0.0005
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * 2, 0.05)
        yield


def _lock(descriptor: int, shared: bool, seconds: float) -> bool:
    try:
        _try_lock(descriptor, shared)
    except (BlockingIOError, PermissionError):
        return any(_lock(descriptor, shared, 0) for _ in _pauses(seconds))
    return True


@contextmanager
def exclusive(descriptor: int, *, wait: float = 0) -> Iterator[None]:
    """Hold the file against other threads and processes. A killed holder lets go.

    If the file is still held after `wait` seconds, raises BlockingIOError.
    """
    if not _lock(descriptor, False, wait):
        raise BlockingIOError(errno.EAGAIN, "Another process holds the file")
    try:
        yield
    finally:
        # Closing would not do: a child forked meanwhile shares the descriptor and its lock.
        _unlock(descriptor)


def encode_line(record: Mapping[str, Any]) -> bytes:
    """One line of UTF-8, whatever a reader takes for a line break."""
    try:
        document = jiter.to_json(record, fallback=str)
    except UnicodeEncodeError:  # a lone surrogate, which the slower writer escapes
        document = write_json(record).encode()
    if not document.isascii():
        for line_break in "\x85\u2028\u2029":
            document = document.replace(line_break.encode(), b"\\u%04x" % ord(line_break))
    return document + b"\n"


def append_line(
    path: Path, line: bytes, unless: Callable[[os.stat_result], bool] | None = None
) -> bool:
    """Append, or return False if `unless` holds for the file. It may be moved at any moment.

    Writers share a lock, and look at the file's name only once they hold it. So whoever moves the
    file and then gets it `exclusive` knows that nothing more will be written to it.
    """
    reopened = 0
    while True:
        try:
            descriptor = os.open(path, _APPEND, 0o600)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, _APPEND, 0o600)
        locked = False
        try:
            locked = _lock(descriptor, True, _SHORT_WAIT_SECONDS)
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                while line:
                    line = line[os.write(descriptor, line) :]
                return True
            if reopened < _MAX_REOPENS and not _still_at(path, status):
                reopened += 1
                continue
            if unless is not None and unless(status):
                return False
            if _write_on_own_line(descriptor, line, status.st_size):
                return True
        finally:
            if locked:
                _unlock(descriptor)
            os.close(descriptor)


def _still_at(path: Path, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(status, path.stat())
    except FileNotFoundError:
        return False


def _write_on_own_line(descriptor: int, line: bytes, size: int) -> bool:
    """False if a writer was killed in mid-line just now, so that ours is glued to its remains."""
    whole = _starts_line(descriptor, size)
    # A line that is still being written looks torn too, but the file then grows.
    torn = not whole and all(
        os.fstat(descriptor).st_size == size for _ in _pauses(_SHORT_WAIT_SECONDS)
    )
    data = b"\n" + line if torn else line
    if os.write(descriptor, data) < len(data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    start = os.lseek(descriptor, 0, os.SEEK_CUR) - len(line)
    return (whole and start == size) or _starts_line(descriptor, start)


def _starts_line(descriptor: int, offset: int) -> bool:
    if offset == 0:
        return True
    return _byte_at(descriptor, offset - 1) in (b"\n", b"")


def decode_line(line: bytes) -> dict[str, Any] | None:
    """The object on a line, or None if the line is damaged."""
    try:
        document = _decode(line.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
