"""Switching the active version. The caller holds the role's lock."""

from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConflictError
from control_layer._language.messages import Message, pgettext
from control_layer._store.columns import now
from control_layer._store.people import author
from control_layer._store.tables.prompts import IS_ACTIVE, activations, prompts
from control_layer.prompts import _rows
from control_layer.prompts._role import Role
from control_layer.prompts._version import Activation, ActivationKind, Gate, Version

Expected = Version | str | int | None
"""The version that must be active, or the number of the activation that must be the latest."""


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Who switches, and why. The fields are those of an `Activation`."""

    kind: ActivationKind
    by: str | None
    note: str = ""
    forced: bool = False
    gate: Gate = "ungated"
    evidence: dict[str, Any] | None = None


def lock_of(role: str) -> str:
    return f"role/{role}"


def unsupplied(version: Version, current: Version | None, role: Role) -> list[str]:
    """Placeholders that running callers would have no value for."""
    supplied = (current or version).variables if role.variables is None else role.variables
    return [name for name in version.variables if name not in supplied]


def require_supplied(version: Version, current: Version | None, role: Role) -> None:
    if not (names := unsupplied(version, current, role)):
        return
    needs = {"version": version.label, "names": ", ".join(f"{{{name}}}" for name in names)}
    raise ConflictError(
        Message(
            "{version} needs {names}, which the active version does not have, "
            "so running callers would fail. Change them first, then use force.",
            **needs,
        )
        if role.variables is None
        else Message(
            "{version} needs {names}, which the role does not supply, "
            "so running callers would fail. Change them first, then use force.",
            **needs,
        )
    )


def latest_number(connection: sa.Connection, role: str) -> int:
    """0 if there is none. Unlike the active version, it never comes back to an earlier value."""
    latest = _latest(connection, role)
    return latest.number if latest else 0


def require_expected(connection: sa.Connection, role: str, expect: Expected) -> None:
    if expect is None:
        return
    expect = expect.id if isinstance(expect, Version) else expect
    current = _rows.active(connection, role)
    active = current.label if current else pgettext("an active version", "none")
    if isinstance(expect, int):
        if expect != latest_number(connection, role):
            raise ConflictError(
                Message(
                    "There has been an activation or a rollback since this was decided; {active} "
                    "is active. Nothing was changed. Look at the role's history, and decide again.",
                    active=active,
                )
            )
    elif (expected := _rows.find(connection, expect)).id != (current and current.id):
        raise ConflictError(
            Message(
                "{version} is not the active version; {active} is. Nothing was changed.",
                version=expected.label,
                active=active,
            )
        )


def switch(connection: sa.Connection, version: Version, cause: Cause) -> None:
    latest = latest_number(connection, version.role)
    _record(connection, version.role, version.id, latest or None, cause)


def step_back(connection: sa.Connection, role: str, cause: Cause) -> Version:
    """Like undo: each step goes one activation further back, and never returns to an undone one."""
    earlier = step_before(connection, role)
    _record(connection, role, earlier.version_id, earlier.rolls_back_to, cause)
    return _rows.find(connection, earlier.version_id)


def step_before(connection: sa.Connection, role: str) -> sa.Row[Any]:
    """The activation that a rollback would go back to."""
    latest = _latest(connection, role)
    if latest is None or latest.rolls_back_to is None or role in _rows.removed_roles(connection):
        raise ConflictError(
            Message("The role {role!r} has no earlier activation to go back to.", role=role)
        )
    return connection.execute(
        activations.select().where(activations.c.number == latest.rolls_back_to)
    ).one()


def history(
    connection: sa.Connection, role: str, limit: int | None, before: int | None
) -> list[Activation]:
    if role in _rows.removed_roles(connection):
        return []
    query = sa.select(*(activations.c[field.name] for field in fields(Activation)))
    query = query.where(activations.c.role == role).order_by(activations.c.number.desc())
    if before is not None:
        query = query.where(activations.c.number < before)
    return [Activation(**row._asdict()) for row in connection.execute(query.limit(limit))]


def _latest(connection: sa.Connection, role: str) -> sa.Row[Any] | None:
    query = activations.select().where(activations.c.role == role)
    return connection.execute(query.order_by(activations.c.number.desc()).limit(1)).first()


def _record(
    connection: sa.Connection, role: str, version_id: str, rolls_back_to: int | None, cause: Cause
) -> None:
    retire = prompts.update().where(prompts.c.role == role, IS_ACTIVE).values(is_active=False)
    previous_id = connection.scalar(retire.returning(prompts.c.id))
    connection.execute(prompts.update().where(prompts.c.id == version_id).values(is_active=True))
    row = vars(cause) | {"role": role, "version_id": version_id, "note": cause.note or ""}
    links = {"previous_id": previous_id, "rolls_back_to": rolls_back_to}
    stamp = {"activated_at": now(), "activated_by": author(row.pop("by"))}
    connection.execute(activations.insert().values(row | links | stamp))
