"""Bring a database up to this code's tables, safely when several processes start at once."""

from pathlib import Path

import sqlalchemy as sa

from control_layer._core.errors import StorageError

# Not Alembic's usual name, which an application that shares the database may use.
VERSION_TABLE = "control_layer_version"

_FOLDER = Path(__file__).with_name("migrations")
_REVISIONS = sorted(file.name[:4] for file in _FOLDER.glob("versions/[0-9]*.py"))


def is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    stored = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if stored is not None and stored not in _REVISIONS:
        raise StorageError(
            f"The database is newer than this control-layer (format {stored}; known up to "
            f"{_REVISIONS[-1]}). Upgrade the package."
        )
    return bool(stored == _REVISIONS[-1])


def upgrade(connection: sa.Connection) -> None:
    """The caller holds the lock, and commits all of it or none."""
    from alembic import command, config  # slow to import, and seldom needed

    options = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    options.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(options, "head")
