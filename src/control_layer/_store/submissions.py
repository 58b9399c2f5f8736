"""The forms that were sent lately, so that one that is sent again is not carried out again."""

from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.tables.keys import submissions

SILENCE = timedelta(seconds=20)
"""After this long with no sign of life, a submission's worker is taken for dead."""
_KEPT_FOR = timedelta(days=14)


@dataclass(frozen=True)
class Earlier:
    digest: str
    is_running: bool
    answer: dict[str, str]
    """Empty if there is none to give again."""


class Submissions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, id: str, digest: str) -> Earlier | None:
        """None if the submission is new, and now the caller's to carry out."""
        with self._database.write("submissions") as connection:
            connection.execute(
                submissions.delete().where(submissions.c.seen_at < now() - _KEPT_FOR)
            )
            row = connection.execute(sa.select(submissions).where(submissions.c.id == id)).first()
            if row is None:
                connection.execute(submissions.insert().values(id=id, digest=digest, seen_at=now()))
                return None
        is_running = row.answer is None and row.seen_at > now() - SILENCE
        return Earlier(row.digest, is_running, row.answer or {})

    def keep_alive(self, id: str) -> None:
        self._run(submissions.update().values(seen_at=now()), id)

    def finish(self, id: str, answer: dict[str, str]) -> None:
        self._run(submissions.update().values(answer=answer), id)

    def release(self, id: str) -> None:
        """It changed nothing, and so may be sent again."""
        self._run(submissions.delete(), id)

    def _run(self, change: sa.Update | sa.Delete, id: str) -> None:
        with self._database.write() as connection:
            connection.execute(change.where(submissions.c.id == id))
