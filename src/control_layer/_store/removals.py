"""Who deleted what. Any other change carries its author in its own row."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from control_layer._core.records import ExactRecord, Moment
from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.tables.removals import removals


@dataclass(frozen=True)
class Removal(ExactRecord):
    number: int
    kind: Literal["version", "golden_case", "role"]
    role: str
    content: dict[str, Any]
    removed_at: Moment
    removed_by: str


def record(
    connection: sa.Connection, kind: str, role: str, content: dict[str, Any], by: str
) -> None:
    row = {"kind": kind, "role": role, "content": content}
    connection.execute(removals.insert().values(**row, removed_at=now(), removed_by=by))


class Removals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, kind: str, role: str, content: dict[str, Any], by: str) -> None:
        with self._database.write() as connection:
            record(connection, kind, role, content, by)

    def recent(self, *, limit: int, before: int | None = None) -> list[Removal]:
        query = removals.select().order_by(removals.c.number.desc()).limit(limit)
        if before is not None:
            query = query.where(removals.c.number < before)
        with self._database.read() as connection:
            return [Removal(**row._asdict()) for row in connection.execute(query)]
