"""Pieces that migrations share. Since released migrations use them, they only grow."""

from collections.abc import Sequence

import sqlalchemy as sa
from alembic import op

ID = sa.String(36).with_variant(sa.Uuid(as_uuid=False), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def refuse(name: str, table: str, event: str, message: str, when: str = "") -> None:
    """Make the database itself refuse `event` on a row, as a broken constraint."""
    head = f"CREATE TRIGGER {name} BEFORE {event} ON {table}"
    if _is_sqlite():
        condition = f"WHEN {when}" if when else ""
        op.execute(f"{head} {condition} BEGIN SELECT RAISE(ABORT, '{message}'); END")
        return
    op.execute(
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT "
        f"AS $$ BEGIN IF {when or 'true'} THEN "
        f"RAISE integrity_constraint_violation USING MESSAGE = '{message}'; "
        "END IF; RETURN coalesce(NEW, OLD); END $$"
    )
    each = "STATEMENT" if event == "TRUNCATE" else "ROW"
    op.execute(f"{head} FOR EACH {each} EXECUTE FUNCTION {name}()")


def freeze(table: str, key: str, columns: Sequence[str], message: str) -> None:
    """No statement may change these columns of a row that is stored."""
    differs = "IS NOT" if _is_sqlite() else "IS DISTINCT FROM"
    changed = " OR ".join(f'NEW."{column}" {differs} OLD."{column}"' for column in columns)
    refuse(f"{table}_no_update", table, "UPDATE", message, changed)
    _refuse_replacing(table, key, message)


def append_only(table: str, key: str) -> None:
    message = f"{table} is append-only"
    refuse(f"{table}_no_update", table, "UPDATE", message)
    refuse(f"{table}_no_delete", table, "DELETE", message)
    _refuse_replacing(table, key, message)


def _refuse_replacing(table: str, key: str, message: str) -> None:
    """SQLite's REPLACE and PostgreSQL's TRUNCATE remove rows without a DELETE trigger."""
    if _is_sqlite():
        stored = f"EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key})"
        refuse(f"{table}_no_replace", table, "INSERT", message, stored)
    else:
        refuse(f"{table}_no_truncate", table, "TRUNCATE", message)


def _is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"
