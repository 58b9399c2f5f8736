"""Reading and adding versions, inside the caller's transaction."""

import re
import uuid
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._store.columns import id_starts_with, now
from control_layer._store.people import author
from control_layer._store.tables.prompts import IS_ACTIVE, prompts
from control_layer.prompts._content import Draft
from control_layer.prompts._version import Version, version_of

NEWEST_FIRST = (prompts.c.created_at.desc(), prompts.c.id.desc())

DEFAULT_AUTHOR, DEFAULT_NOTES = "control-layer", "The role's default."
"""Stored, and by them any later process knows that the role is defined in code."""

_ROLE = re.compile(r"\w[\w.-]{0,99}")
_MAX_NAME_CHARS = 200
_MAX_NOTES_CHARS = 10_000


def select(connection: sa.Connection, query: sa.Select[Any]) -> list[Version]:
    return [version_of(row) for row in connection.execute(query)]


def find(connection: sa.Connection, reference: str) -> Version:
    """By id, a unique start of one, ROLE/NAME (the newest so named) or ROLE (the active one)."""
    role, slash, name = reference.partition("/")
    if not slash and (current := active(connection, role)):
        return current
    if slash:
        named = prompts.select().where(prompts.c.role == role, prompts.c.name == name)
        found = select(connection, named.order_by(*NEWEST_FIRST).limit(1))
    else:
        found = select(
            connection, prompts.select().where(id_starts_with(prompts.c.id, role)).limit(2)
        )
    if len(found) > 1:
        raise NotFoundError(
            f"More than one version's id starts with {reference!r}. Give more of it."
        )
    if not found:
        raise NotFoundError(f"There is no version {reference!r}. Give an id, ROLE/NAME or ROLE.")
    return found[0]


def active(connection: sa.Connection, role: str) -> Version | None:
    found = select(connection, prompts.select().where(prompts.c.role == role, IS_ACTIVE))
    return found[0] if found else None


def has_default(connection: sa.Connection, role: str) -> bool:
    # Among the few roots. Given the role too, SQLite reads all of that role's versions.
    defaults = sa.select(prompts.c.role).filter_by(
        parent_id=None, created_by=DEFAULT_AUTHOR, notes=DEFAULT_NOTES
    )
    return role in connection.scalars(defaults).all()


def new_version(
    role: str, name: str, draft: Draft, *, parent_id: str | None, notes: str, by: str | None
) -> Version:
    return Version(
        **vars(draft),
        id=str(uuid.uuid4()),
        role=role,
        name=name,
        parent_id=parent_id,
        is_active=False,
        created_at=now(),
        created_by=author(by),
        notes=notes or "",
    )


def insert(connection: sa.Connection, version: Version) -> None:
    if not _ROLE.fullmatch(version.role):
        raise ConfigurationError("A role's name is up to 100 letters, digits, '_', '-' and '.'.")
    name = version.name
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable() and name == name.strip()):
        raise ConfigurationError(
            f"A version's name is one line of up to {_MAX_NAME_CHARS} characters, "
            "with no space at either end."
        )
    if len(version.notes) > _MAX_NOTES_CHARS:
        raise ConfigurationError(f"Notes hold at most {_MAX_NOTES_CHARS:,} characters.")
    row = version.to_dict() | {"created_at": version.created_at, "is_active": False}
    connection.execute(prompts.insert().values(row))
