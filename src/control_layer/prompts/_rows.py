"""Reading, adding and deleting versions, inside the caller's transaction."""

import re
import uuid
from typing import Any

import sqlalchemy as sa
from typing_extensions import TypedDict

from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._language.messages import Message
from control_layer._store.columns import now
from control_layer._store.lookup import one_by_id
from control_layer._store.people import author
from control_layer._store.tables.prompts import IS_ACTIVE, activations, prompts
from control_layer._store.tables.removals import removals
from control_layer.prompts._content import Draft
from control_layer.prompts._version import Version, version_of

NEWEST_FIRST = (prompts.c.created_at.desc(), prompts.c.id.desc())

DEFAULT_AUTHOR, DEFAULT_NOTES = "control-layer", Message("The role's default.")
"""Stored, and by them any later process knows that the role is defined in code."""

_ROLE = re.compile(r"\w[\w.-]{0,99}")
_MAX_NAME_CHARS = 200
_MAX_NOTES_CHARS = 10_000


class RoleOverview(TypedDict):
    role: str
    active_version_id: str | None
    versions: int


def require_page(limit: int | None, offset: int = 0) -> None:
    if min(limit or 0, offset) < 0:
        raise ConfigurationError("A limit or an offset cannot be negative.")


def select(connection: sa.Connection, query: sa.Select[Any]) -> list[Version]:
    return [version_of(row) for row in connection.execute(query)]


def find(connection: sa.Connection, reference: str) -> Version:
    """By id, a unique start of one, ROLE/NAME (the newest so named) or ROLE (the active one)."""
    role, slash, name = reference.partition("/")
    advice = Message("Give an id, ROLE/NAME or ROLE.")
    if not slash:
        return active(connection, role) or version_of(
            one_by_id(connection, prompts.select(), reference, "version", advice)
        )
    named = prompts.select().filter_by(role=role, name=name).order_by(*NEWEST_FIRST)
    if not (found := select(connection, named.limit(1))):
        raise NotFoundError(
            Message("There is no version {id!r}. {advice}", id=reference, advice=advice)
        )
    return found[0]


def removed_roles(connection: sa.Connection) -> set[str]:
    """Lists leave these out. One comes back when it gets a new version, or an active one."""
    records = sa.select(removals.c.role, removals.c.content).filter_by(kind="role")
    latest = {it.role: it.content for it in connection.execute(records.order_by(removals.c.number))}
    if not latest:
        return set()
    rows = sa.select(prompts.c.role, prompts.c.id, prompts.c.is_active)
    return latest.keys() - {
        row.role
        for row in connection.execute(rows.where(prompts.c.role.in_(latest)))
        if row.is_active or row.id not in latest[row.role]["versions"]
    }


def page(
    connection: sa.Connection, role: str | None, limit: int | None, last: Version | None
) -> list[Version]:
    query = prompts.select().order_by(*NEWEST_FIRST).limit(limit)
    if removed := removed_roles(connection):
        query = query.where(prompts.c.role.not_in(removed))
    if role is not None:
        query = query.where(prompts.c.role == role)
    if last is not None:
        place = sa.tuple_(prompts.c.created_at, prompts.c.id)
        query = query.where(place < (last.created_at, last.id))
    return select(connection, query)


def children(connection: sa.Connection, parent: Version, name: str) -> list[Version]:
    query = prompts.select().filter_by(parent_id=parent.id, name=name)
    return select(connection, query.order_by(*NEWEST_FIRST))


def overview(connection: sa.Connection) -> list[RoleOverview]:
    live = connection.execute(sa.select(prompts.c.role, prompts.c.id).where(IS_ACTIVE))
    active_ids = {row.role: row.id for row in live}
    sizes = connection.execute(sa.select(prompts.c.role, sa.func.count()).group_by(prompts.c.role))
    removed = removed_roles(connection)
    return [
        RoleOverview(role=role, active_version_id=active_ids.get(role), versions=size)
        for role, size in sorted(sizes)
        if role not in removed
    ]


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


def require_role_name(role: str) -> None:
    if not _ROLE.fullmatch(role):
        raise ConfigurationError(
            Message("A role's name is up to 100 letters, digits, '_', '-' and '.'.")
        )


def require_name(name: str) -> None:
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable() and name == name.strip()):
        raise ConfigurationError(
            Message(
                "A version's name is one line of up to {most} characters, "
                "with no space at either end.",
                most=_MAX_NAME_CHARS,
            )
        )


def insert(connection: sa.Connection, version: Version) -> None:
    require_role_name(version.role)
    require_name(version.name)
    if len(version.notes) > _MAX_NOTES_CHARS:
        raise ConfigurationError(
            Message("Notes hold at most {most:,} characters.", most=_MAX_NOTES_CHARS)
        )
    row = version.to_dict() | {"created_at": version.created_at, "is_active": False}
    connection.execute(prompts.insert().values(row))


def delete(connection: sa.Connection, version: Version) -> None:
    def refusal(cause: str) -> ConflictError:
        return ConflictError(
            Message("{version} cannot be deleted: {cause}.", version=version.label, cause=cause)
        )

    for column, cause in (
        (activations.c.version_id, Message("it has been active, so results may name it")),
        (prompts.c.parent_id, Message("other versions were made from it")),
    ):
        if connection.scalar(sa.select(sa.exists().where(column == version.id))):
            raise refusal(cause)
    try:
        connection.execute(prompts.delete().where(prompts.c.id == version.id))
    except sa.exc.IntegrityError:
        raise refusal(Message("stored results name it")) from None
