"""Reads the log's files into the database. They are the spool, so nothing waits in memory."""

import hashlib
import io
import socket
from collections.abc import Iterator

import sqlalchemy as sa

from control_layer._audit.alarm import alarms
from control_layer._audit.database.ingest import Entry, read_entry, store
from control_layer._audit.database.sums import put_rows
from control_layer._audit.files.log_files import DAMAGED_ARCHIVE, LogFiles, Rotated
from control_layer._logs import log
from control_layer._store.database import Database
from control_layer._store.tables.audit import audit_files

_BATCH_LINES = 2000
_BATCH_BYTES = 4_000_000


class Spool:
    """Any number of threads and processes may read the same files into the same database."""

    def __init__(self, files: LogFiles, database: Database) -> None:
        self._files = files
        self.database = database
        self._finished_stamp = ""

    def catch_up(self) -> int:
        """Store every line written before now. Returns how many were new to the database."""
        added = 0
        with self._files.snapshot() as (rotated, live):
            # Measured first: a later line could belong to a call whose start we have missed.
            live_size = live.seek(0, io.SEEK_END)
            if rotated or live_size:
                self._files.keep_for_database()
            in_full = True
            for each in rotated:
                if each.stamp <= self._finished_stamp:
                    continue
                in_full = in_full and each.is_complete(wait=0.03)
                added += self._read_rotated(each, is_complete=in_full)
                if in_full:
                    self._finished_stamp = each.stamp
                    self._files.keep_for_database(after=each.stamp)
            return added + self._read(live, live_size)

    def _read_rotated(self, rotated: Rotated, *, is_complete: bool) -> int:
        """One that was read in full is noted by name, so that no later start unpacks it again."""
        key = self._key(rotated.stamp.encode())
        with self.database.read() as connection:
            if _bytes_read(connection, key):
                return 0
        try:
            with rotated.open() as file:
                added, size = self._read(file, None), file.tell()
        except DAMAGED_ARCHIVE as error:
            log.error("audit_file_damaged", path=str(rotated.packed), error=str(error))
            return 0
        if is_complete:
            with self.database.write("audit") as connection:
                put_rows(connection, audit_files, [{"key": key, "bytes_read": size}])
        return added

    def _read(self, file: io.BufferedIOBase, size: int | None) -> int:
        key = self._key_of(file)
        if key is None:
            return 0
        with self.database.read() as connection:
            start = _bytes_read(connection, key)
        added = 0
        while True:
            file.seek(start)
            entries, length, unusable = _next_batch(_whole_lines(file, start, size))
            if not length:
                return added
            with self.database.write("audit") as connection:
                reached = _bytes_read(connection, key)
                if reached == start:
                    added += store(connection, entries)
                    reached += length
                    if unusable:
                        alarms.note(
                            "audit_lines_not_stored",
                            self._files.live,
                            records=unusable,
                            reason="damaged, or without an audit_id or an ISO 8601 timestamp",
                        )
                    put_rows(connection, audit_files, [{"key": key, "bytes_read": reached}])
            start = reached

    def _key_of(self, file: io.BufferedIOBase) -> str | None:
        """Names the file by its first entry, which renaming and compressing leave as it is."""
        file.seek(0)
        first = next(filter(read_entry, _whole_lines(file, 0, None)), None)
        return None if first is None else self._key(first)

    def _key(self, mark: bytes) -> str:
        """The place is part of it, since copies of one file may each grow in their own way."""
        place = ascii((socket.gethostname(), str(self._files.live))).encode()
        return hashlib.sha256(place + mark).hexdigest()


def _bytes_read(connection: sa.Connection, key: str) -> int:
    query = sa.select(audit_files.c.bytes_read).where(audit_files.c.key == key)
    return connection.scalar(query) or 0


def _whole_lines(file: io.BufferedIOBase, offset: int, size: int | None) -> Iterator[bytes]:
    """A last line without its end may still be on its way."""
    while (size is None or offset < size) and (line := file.readline()).endswith(b"\n"):
        offset += len(line)
        yield line


def _next_batch(lines: Iterator[bytes]) -> tuple[list[Entry], int, int]:
    """The entries, the bytes read, and the count of lines that gave no entry."""
    entries: list[Entry] = []
    length = unusable = 0
    for line in lines:
        length += len(line)
        if (entry := read_entry(line)) is not None:
            entries.append(entry)
        elif not line.isspace():
            unusable += 1
        if len(entries) >= _BATCH_LINES or length >= _BATCH_BYTES:
            break
    return entries, length, unusable
