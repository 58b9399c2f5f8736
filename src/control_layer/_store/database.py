"""The database that every package shares: transactions, locks and one kind of error."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import sqlalchemy as sa

from control_layer._core.errors import ControlLayerError, StorageError
from control_layer._settings import Settings
from control_layer._store import migrate
from control_layer._store.columns import Text
from control_layer._store.engines import create_engine

_engines: "weakref.WeakSet[sa.Engine]" = weakref.WeakSet()
_FORK_WAIT_SECONDS = 2
_CHECK_FILE = "Check the file's permissions, the free space, and what else holds the file."
_CHECK_SERVER = "Check the URL, and that the server is running."
# Alembic keeps its state in module globals.
_migrating = threading.Lock()


class Database:
    def __init__(
        self, settings: Settings, url: str | None = None, schema: str | None = None
    ) -> None:
        """`url` and `schema` are those of the settings, unless given."""
        in_home = sa.URL.create("sqlite", database=str(settings.home / "control-layer.db"))
        is_own_file = url is not None and url.startswith("sqlite:")
        url = url or settings.database_url or in_home.render_as_string()
        self._schema = schema or (None if is_own_file else settings.database_schema)
        self._engine = create_engine(url, self._schema, settings.home)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        weakref.finalize(self, self._engine.dispose)
        _engines.add(self._engine)
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._use(), self._errors_named(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """One transaction. Those that name the same `lock` run one after another."""
        with self._use(), self._errors_named(), self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            if lock is not None:
                self.lock(connection, lock)
            yield connection

    def lock(self, connection: sa.Connection, name: str) -> None:
        """Hold `name` until the write ends. On SQLite every write already excludes all others."""
        if not self.is_sqlite:
            key = sa.literal(f"control-layer/{self._schema or ''}/{name}", Text)
            connection.execute(
                sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(key, 0)))
            )

    def _use(self) -> AbstractContextManager[None]:
        return _sqlite_users.enter() if self.is_sqlite else nullcontext()

    def _migrate(self) -> None:
        with self.read() as connection:
            if migrate.is_current(connection):
                return
        with _migrating, self.write("migration") as connection:
            # Asked first: creating it, even IF NOT EXISTS, needs a right that its owner may lack.
            if self._schema and not sa.inspect(connection).has_schema(self._schema):
                connection.execute(sa.schema.CreateSchema(self._schema))
            if not migrate.is_current(connection):
                migrate.upgrade(connection)

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", None) or error
            if isinstance(cause, ControlLayerError):
                raise cause from None
            url = self._engine.url
            place = (
                url.database if self.is_sqlite else f"{url.database} on {url.host or 'this host'}"
            )
            said = str(cause).partition("\n")[0]
            if isinstance(error, sa.exc.OperationalError):
                said = f"{said.rstrip('.')}. {_CHECK_FILE if self.is_sqlite else _CHECK_SERVER}"
            raise StorageError(f"The database {place} cannot be used: {said}") from None


class _SqliteUsers:
    """Lets a fork wait until no thread is inside SQLite, whose mutexes the child would inherit."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._count = 0
        self._forking = False

    @contextmanager
    def enter(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._forking)
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    def hold_back(self) -> None:
        self._changed.acquire()
        self._forking = True
        self._changed.wait_for(lambda: self._count <= 0, _FORK_WAIT_SECONDS)

    def let_in(self) -> None:
        self._forking = False
        self._changed.notify_all()
        self._changed.release()


_sqlite_users = _SqliteUsers()


def _before_fork() -> None:
    """An open SQLite connection must not cross a fork: the child would share its locks."""
    _sqlite_users.hold_back()
    for engine in list(_engines):
        if engine.dialect.name == "sqlite":
            engine.dispose()


def _in_child() -> None:
    _sqlite_users.reset()
    for engine in list(_engines):
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_sqlite_users.let_in, after_in_child=_in_child
    )
