"""Runs and their samples in the database. Each sample is stored as it comes, so a kill loses none."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import NotFoundError
from control_layer._store.columns import id_starts_with, now
from control_layer._store.database import Database
from control_layer._store.tables.evals import eval_runs, eval_samples
from control_layer.evals._case import Case, case_of, digest
from control_layer.evals._run import CaseResult, Run, Sample
from control_layer.evals._scores import Scorer
from control_layer.prompts import Version

Slot = tuple[str, int]
"""A case's id and the number of the repeat."""

_KEYS_A_QUERY = 500


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(
        self,
        version: Version,
        setup: dict[str, Any],
        cases: Sequence[Case],
        left_out: Mapping[str, str],
        repeats: int,
        *,
        fresh: bool,
        by: str,
    ) -> str:
        """The latest run of just this work, to finish or reuse; else a new one."""
        seen = [case.to_dict() for case in cases]
        key = digest([version.id, setup, seen, repeats])
        same = sa.select(eval_runs.c.id).where(eval_runs.c.key == key)
        with self._database.write(f"eval/{key}") as connection:
            if not fresh and (
                found := connection.scalar(same.order_by(eval_runs.c.started_at.desc()).limit(1))
            ):
                return str(found)
            run_id = str(uuid.uuid4())
            connection.execute(
                eval_runs.insert().values(
                    id=run_id,
                    version_id=version.id,
                    role=version.role,
                    key=key,
                    setup=setup,
                    repeats=repeats,
                    cases=seen,
                    left_out=left_out,
                    started_at=now(),
                    started_by=by,
                )
            )
            return run_id

    def reuse(self, run_id: str, keys: Mapping[Slot, str]) -> None:
        """Copy in the latest sample of the same work from any other run."""
        wanted = {key: slot for slot, key in keys.items()}
        listed = list(wanted)
        with self._database.write(f"eval/{run_id}") as connection:
            taken = self._taken(connection, run_id)
            for at in range(0, len(listed), _KEYS_A_QUERY):
                query = eval_samples.select().where(
                    eval_samples.c.key.in_(listed[at : at + _KEYS_A_QUERY])
                )
                latest = {
                    row.key: row
                    for row in connection.execute(query.order_by(eval_samples.c.taken_at))
                }
                copies = [
                    row._asdict() | {"run_id": run_id, "case_id": wanted[key][0]}
                    for key, row in latest.items()
                    if wanted[key] not in taken
                ]
                if copies:
                    connection.execute(eval_samples.insert(), copies)

    def taken(self, run_id: str) -> set[Slot]:
        with self._database.read() as connection:
            return self._taken(connection, run_id)

    def add(self, run_id: str, slot: Slot, key: str, sample: Sample) -> None:
        place = {"run_id": run_id, "case_id": slot[0], "repeat": slot[1]}
        with self._database.write(f"eval/{run_id}") as connection:
            # Two processes may be finishing the same run; the first sample stands.
            if connection.execute(sa.select(eval_samples.c.key).filter_by(**place)).first() is None:
                connection.execute(
                    eval_samples.insert().values(
                        **place, key=key, content=vars(sample), taken_at=now()
                    )
                )

    def save_summary(self, run: Run) -> None:
        with self._database.write() as connection:
            connection.execute(
                eval_runs.update().where(eval_runs.c.id == run.id).values(summary=run.summary)
            )

    def role_of(self, reference: str) -> tuple[str, str]:
        """The full id of a run, and its role."""
        query = sa.select(eval_runs.c.id, eval_runs.c.role).where(
            id_starts_with(eval_runs.c.id, reference)
        )
        with self._database.read() as connection:
            found = connection.execute(query.limit(2)).all()
        if len(found) != 1:
            raise NotFoundError(f"No single eval run has an id that starts with {reference!r}.")
        return found[0].id, found[0].role

    def load(self, run_id: str, scorer: Scorer) -> Run:
        samples = defaultdict(list)
        query = eval_samples.select().where(eval_samples.c.run_id == run_id)
        with self._database.read() as connection:
            row = connection.execute(eval_runs.select().where(eval_runs.c.id == run_id)).one()
            for stored in connection.execute(query.order_by(eval_samples.c.repeat)):
                samples[stored.case_id].append(Sample(**stored.content))
        cases = [case_of(case) for case in row.cases]
        return Run(
            id=row.id,
            version_id=row.version_id,
            role=row.role,
            setup=row.setup,
            repeats=row.repeats,
            results=[CaseResult.scored(c, samples[c.id], scorer) for c in cases if c.id in samples],
            left_out=row.left_out,
            missing=len(cases) * row.repeats - sum(map(len, samples.values())),
            started_at=row.started_at,
            started_by=row.started_by,
        )

    def headlines(
        self, role: str | None, versions: Sequence[str] | None, limit: int, offset: int
    ) -> list[dict[str, Any]]:
        columns = (
            "id",
            "version_id",
            "role",
            "setup",
            "repeats",
            "started_at",
            "started_by",
            "summary",
        )
        query = sa.select(*(eval_runs.c[name] for name in columns))
        if role is not None:
            query = query.where(eval_runs.c.role == role)
        if versions is not None:
            query = query.where(eval_runs.c.version_id.in_(versions))
        with self._database.read() as connection:
            rows = connection.execute(
                query.order_by(eval_runs.c.started_at.desc()).limit(limit).offset(offset)
            )
            return [
                {name: getattr(row, name) for name in columns[:-1]}
                | {"started_at": row.started_at.isoformat()}
                | (row.summary or {"complete": False})
                for row in rows
            ]

    @staticmethod
    def _taken(connection: sa.Connection, run_id: str) -> set[Slot]:
        query = sa.select(eval_samples.c.case_id, eval_samples.c.repeat)
        return {
            (case_id, repeat)
            for case_id, repeat in connection.execute(query.where(eval_samples.c.run_id == run_id))
        }
