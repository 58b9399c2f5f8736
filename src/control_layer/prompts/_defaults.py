"""A role's default prompt: stored on first use, and upgraded where nobody has replaced it."""

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError
from control_layer._language.messages import Message
from control_layer._store.database import Database
from control_layer._store.tables.prompts import prompts
from control_layer.prompts import _activation, _rows
from control_layer.prompts._activation import Cause, lock_of
from control_layer.prompts._content import Draft, checked_draft, content_of
from control_layer.prompts._role import BuiltInRole, Role
from control_layer.prompts._version import Version

_UPGRADE_NOTES = Message("The role's default in a newer release.")
_WHY = Message("This release has a new default, and the earlier one was active and unedited.")
_OWN_NOTES: dict[str, str] = {it: it for it in (_rows.DEFAULT_NOTES, _UPGRADE_NOTES, _WHY)}


def note_in_words(stored: str) -> str:
    """One that this module wrote can be translated."""
    return _OWN_NOTES.get(stored, stored)


def seed(database: Database, role: Role) -> None:
    assert role.default is not None
    given = role.default
    draft = checked_draft(given.body, given.schema, given.examples, given.settings)
    with database.read() as connection:
        if not _is_wanted(connection, role, draft):
            return
    with database.write(lock_of(role.name)) as connection:
        if _is_wanted(connection, role, draft):
            _store(connection, role, draft)


def newer(connection: sa.Connection, role: str) -> Version | None:
    """The newest default, if it is an upgrade that the active version does not come from."""
    newest = next(iter(_stored_defaults(connection, role)), None)
    if newest is None or newest.notes != _UPGRADE_NOTES:
        return None
    version = _rows.active(connection, role)
    while version and version.id != newest.id:
        version = _rows.find(connection, version.parent_id) if version.parent_id else None
    return None if version else newest


def _is_wanted(connection: sa.Connection, role: Role, draft: Draft) -> bool:
    if _rows.active(connection, role.name) is None:
        return True
    # Once it is stored, it is never activated again: a rollback stands.
    return isinstance(role, BuiltInRole) and content_of(draft) not in map(
        content_of, _stored_defaults(connection, role.name)
    )


def _store(connection: sa.Connection, role: Role, draft: Draft) -> None:
    active, earlier = _rows.active(connection, role.name), _stored_defaults(connection, role.name)
    untouched = next((it for it in earlier if it.is_active), None)
    parent = active and (untouched or next(iter(earlier), None))
    version = _rows.new_version(
        role.name,
        "default",
        draft,
        parent_id=parent.id if parent else None,
        notes=_UPGRADE_NOTES if active else _rows.DEFAULT_NOTES,
        by=_rows.DEFAULT_AUTHOR,
    )
    if _activation.unsupplied(version, None, role):
        raise ConfigurationError(
            f"The default prompt of {role.name!r} has a placeholder that the role does not supply. "
            "Add it to the role's variables."
        )
    _rows.insert(connection, version)
    if active is None:
        _activation.switch(connection, version, Cause(kind="first", by=_rows.DEFAULT_AUTHOR))
    elif untouched:
        cause = Cause(kind="upgrade", by=_rows.DEFAULT_AUTHOR, note=_WHY)
        _activation.switch(connection, version, cause)


def _stored_defaults(connection: sa.Connection, role: str) -> list[Version]:
    query = prompts.select().filter_by(role=role, created_by=_rows.DEFAULT_AUTHOR)
    query = query.where(prompts.c.notes.in_((_rows.DEFAULT_NOTES, _UPGRADE_NOTES)))
    return _rows.select(connection, query.order_by(*_rows.NEWEST_FIRST))
