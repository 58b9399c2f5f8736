"""Removing a role that nothing has used. Its rows stay, since the history is append-only."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from control_layer._audit.database.calls import Calls
from control_layer._audit.files.log_files import DAMAGED_ARCHIVE, LogFiles
from control_layer._core.errors import ConflictError
from control_layer._language.messages import Message
from control_layer._settings import Settings
from control_layer._store.database import Database
from control_layer._store.people import author
from control_layer._store.removals import record
from control_layer._store.tables.evals import eval_runs, golden_cases
from control_layer._store.tables.prompts import prompts
from control_layer._store.tables.removals import removals
from control_layer.prompts import _rows
from control_layer.prompts._version import Version

_VERSION_IN_LINE = re.compile(rb'"prompt_version": ?"([0-9a-f-]{36})"')


def called_versions(settings: Settings, database: Database) -> set[str]:
    """Those in the stored calls, and in this machine's log, which only a server stores."""
    called = set(Calls(settings, database).prompt_versions())

    def note(lines: Iterable[bytes]) -> None:
        with suppress(*DAMAGED_ARCHIVE):
            called.update(it[1].decode() for it in map(_VERSION_IN_LINE.search, lines) if it)

    with LogFiles(settings.audit_path.expanduser()).snapshot() as (rotated, live):
        note(live)
        for file in rotated:
            with file.open() as lines:
                note(lines)
    return called


def remove_role(
    connection: sa.Connection, role: str, called: set[str], *, in_code: bool, by: str | None
) -> list[Version]:
    """The caller holds the role's lock."""

    def refusal(cause: str) -> ConflictError:
        return ConflictError(
            Message("The role {role!r} cannot be removed: {cause}.", role=role, cause=cause)
        )

    versions = _rows.page(connection, role, None, None)
    if in_code or _rows.has_default(connection, role):
        raise refusal(Message("it is defined in code"))
    for table, cause in (
        (eval_runs, Message("it has eval runs")),
        (golden_cases, Message("it has golden cases")),
    ):
        if connection.scalar(sa.select(sa.exists().where(table.c.role == role))):
            raise refusal(cause)
    if any(version.id in called for version in versions):
        raise refusal(Message("calls have used it"))
    others = sa.select(prompts.c.role, prompts.c.settings).where(prompts.c.role != role)
    others = others.where(prompts.c.role.not_in(_rows.removed_roles(connection)))
    for other, settings in connection.execute(others).all():
        if settings.get("confirm") == role:
            raise refusal(Message("the role {role!r} names it in confirm", role=other))

    record(connection, "role", role, {"versions": [it.id for it in versions]}, author(by))
    connection.execute(prompts.update().filter_by(role=role).values(is_active=False))
    return [replace(version, is_active=False) for version in versions]


def was_removed(connection: sa.Connection, role: str) -> bool:
    """At any time, even if it has come back."""
    recorded = sa.exists().where(removals.c.kind == "role", removals.c.role == role)
    return bool(connection.scalar(sa.select(recorded)))
