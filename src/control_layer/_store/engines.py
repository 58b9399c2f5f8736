"""Connections to SQLite and PostgreSQL, set up to behave alike."""

import re
import sqlite3
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, MissingExtraError
from control_layer._store.files import make_folder, make_private

_LOCK_WAIT_SECONDS = 60
_FORMS = "sqlite:///path/to/file.db or postgresql://user:password@host/database"
# So that a server that has vanished is an error in seconds, not in a quarter of an hour.
_POSTGRES_PATIENCE = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "tcp_user_timeout": "15000",
}


def create_engine(address: str, schema: str | None, home: Path) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigurationError(f"The database URL cannot be read. Write {_FORMS}.") from None
    if "@" in (url.host or ""):
        raise ConfigurationError("In the database URL, write an @ in the password as %40.")
    match url.get_backend_name():
        case "sqlite" if schema is None:
            return _sqlite(url, home)
        case "sqlite":
            raise ConfigurationError("A database schema needs PostgreSQL; SQLite has none.")
        case "postgresql" | "postgres":
            return _postgres(url, schema)
    raise ConfigurationError(f"Only SQLite and PostgreSQL are supported. Write {_FORMS}.")


def _sqlite(url: sa.URL, home: Path) -> sa.Engine:
    if url.database in (None, "", ":memory:"):
        raise ConfigurationError("SQLite needs a file, which threads and processes can share.")
    path = Path(str(url.database)).expanduser().absolute()
    make_folder(path.parent, home)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None},
        hide_parameters=True,
        max_overflow=-1,
    )
    sa.event.listen(engine, "connect", partial(_set_up_sqlite, path))
    return engine


def _set_up_sqlite(path: Path, connection: sqlite3.Connection, _: object) -> None:
    # Before anything is written. SQLite gives a new log the mode of its database.
    for suffix in ("", "-wal", "-shm"):
        make_private(Path(f"{path}{suffix}"))
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # or expired lines would stay in the file
    give_up = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # This one statement does not wait for a lock by itself.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)


def _postgres(url: sa.URL, schema: str | None) -> sa.Engine:
    if find_spec("psycopg") is None:
        raise MissingExtraError("postgres")
    if schema is not None and not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", schema):
        raise ConfigurationError("A database schema's name has only a-z, 0-9 and _.")
    query = {"client_encoding": "utf8", **_POSTGRES_PATIENCE, **url.query}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query=query),
        pool_pre_ping=True,
        hide_parameters=True,
        max_overflow=15,
        # Behind a pooler such as PgBouncer, the next transaction may get another connection.
        connect_args={"prepare_threshold": None},
        # Work under a lock must see what the lock's last holder wrote.
        isolation_level="READ COMMITTED",
    )

    def enter_schema(connection: Any, _: object) -> None:
        connection.execute(f'SET search_path TO "{schema}"')
        connection.commit()

    if schema is not None:
        sa.event.listen(engine, "connect", enter_schema, insert=True)
    return engine
