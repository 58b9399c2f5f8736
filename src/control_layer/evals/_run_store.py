"""Runs and their samples in the database. A sample is stored as it comes: a kill loses none."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
_HEADLINE = ("id", "version_id", "role", "setup", "repeats", "started_by", "total")
_NEWEST_FIRST = (eval_runs.c.started_at.desc(), eval_runs.c.id)


@dataclass(frozen=True)
class Plan:
    """The work of a run."""

    version: Version
    setup: dict[str, Any]
    cases: Sequence[Case]
    """Those that are sent: a critical one is, even if it is left out of the scores."""
    left_out: Mapping[str, str]
    repeats: int

    def slots(self) -> dict[Slot, Case]:
        return {(case.id, repeat): case for repeat in range(self.repeats) for case in self.cases}

    def key_of(self, case: Case, repeat: int) -> str:
        """The label is no part of it, so mending a label costs no call."""
        return digest([self.version.id, self.setup, case._question, repeat])


class RunStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, plan: Plan, *, fresh: bool, by: str) -> str:
        """The latest run of just this work, to finish; else a new one with what can be reused."""
        seen = [case.to_dict() for case in plan.cases]
        key = digest([plan.version.id, plan.setup, seen, plan.left_out, plan.repeats])
        same = sa.select(eval_runs.c.id).where(eval_runs.c.key == key).order_by(*_NEWEST_FIRST)
        with self._database.write(f"eval/{key}") as connection:
            if not fresh and (found := connection.scalar(same.limit(1))):
                return str(found)
            run_id = str(uuid.uuid4())
            connection.execute(
                eval_runs.insert().values(
                    id=run_id,
                    version_id=plan.version.id,
                    role=plan.version.role,
                    key=key,
                    setup=plan.setup,
                    repeats=plan.repeats,
                    cases=seen,
                    left_out=plan.left_out,
                    total=len(seen) * plan.repeats,
                    started_at=now(),
                    started_by=by,
                )
            )
            if not fresh:
                _copy_earlier_samples(connection, run_id, plan)
            return run_id

    def taken(self, run_id: str) -> set[Slot]:
        query = sa.select(eval_samples.c.case_id, eval_samples.c.repeat).filter_by(run_id=run_id)
        with self._database.read() as connection:
            return {(row.case_id, row.repeat) for row in connection.execute(query)}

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

    def close(self, run: Run) -> None:
        """Keep the figures of a complete run, or what stopped an incomplete one."""
        values = {"summary": run.summary} if run.complete else {"trouble": run.trouble}
        with self._database.write() as connection:
            connection.execute(eval_runs.update().where(eval_runs.c.id == run.id).values(values))

    def role_of(self, reference: str) -> tuple[str, str]:
        """The full id of a run, and its role."""
        query = sa.select(eval_runs.c.id, eval_runs.c.role).where(
            id_starts_with(eval_runs.c.id, reference)
        )
        with self._database.read() as connection:
            found = connection.execute(query.limit(2)).all()
        if len(found) != 1:
            raise NotFoundError(
                f"No single eval run has an id that starts with {reference!r}. See `eval list`."
            )
        return found[0].id, found[0].role

    def load(self, run_id: str, scorer: Scorer) -> Run:
        samples = defaultdict(list)
        query = eval_samples.select().where(eval_samples.c.run_id == run_id)
        with self._database.read() as connection:
            row = connection.execute(eval_runs.select().where(eval_runs.c.id == run_id)).one()
            for stored in connection.execute(query.order_by(eval_samples.c.repeat)):
                samples[stored.case_id].append(Sample._from_stored(stored.content))
        cases = [case_of(case) for case in row.cases]
        results = [CaseResult._scored(c, samples[c.id], scorer) for c in cases if c.id in samples]
        missing = row.total - sum(map(len, samples.values()))
        return Run(
            id=row.id,
            version_id=row.version_id,
            role=row.role,
            setup=row.setup,
            repeats=row.repeats,
            results=[result for result in results if result.case.id not in row.left_out],
            _unscored=[result for result in results if result.case.id in row.left_out],
            left_out=row.left_out,
            missing=missing,
            trouble=(row.trouble or "") if missing else "",
            started_at=row.started_at,
            started_by=row.started_by,
        )

    def page(
        self, role: str | None, versions: Sequence[str] | None, limit: int | None, offset: int
    ) -> list[dict[str, Any]]:
        query = sa.select(eval_runs.c.id).order_by(*_NEWEST_FIRST).limit(limit).offset(offset)
        if role is not None:
            query = query.where(eval_runs.c.role == role)
        if versions is not None:
            query = query.where(eval_runs.c.version_id.in_(versions))
        return self.headlines(query)

    def latest_complete(self, versions: Sequence[str]) -> list[dict[str, Any]]:
        place = sa.func.row_number().over(
            partition_by=eval_runs.c.version_id, order_by=_NEWEST_FIRST
        )
        ranked = (
            sa.select(eval_runs.c.id, place.label("place"))
            .where(eval_runs.c.version_id.in_(versions), eval_runs.c.summary.is_not(None))
            .subquery()
        )
        return self.headlines(sa.select(ranked.c.id).where(ranked.c.place == 1))

    def headlines(self, ids: Sequence[str] | sa.Select[Any]) -> list[dict[str, Any]]:
        """What is known of runs without reading their samples."""
        done = sa.select(sa.func.count()).where(eval_samples.c.run_id == eval_runs.c.id)
        query = sa.select(
            *(eval_runs.c[name] for name in (*_HEADLINE, "started_at", "summary", "trouble")),
            done.scalar_subquery().label("done"),
        )
        with self._database.read() as connection:
            rows = connection.execute(query.where(eval_runs.c.id.in_(ids)).order_by(*_NEWEST_FIRST))
            return [
                {name: getattr(row, name) for name in (*_HEADLINE, "done")}
                | {"started_at": row.started_at.isoformat()}
                | (row.summary or {"complete": False, "trouble": row.trouble or ""})
                for row in rows
            ]


def _copy_earlier_samples(connection: sa.Connection, run_id: str, plan: Plan) -> None:
    wanted = {plan.key_of(case, slot[1]): case.id for slot, case in plan.slots().items()}
    keys = list(wanted)
    for at in range(0, len(keys), _KEYS_A_QUERY):
        query = eval_samples.select().where(eval_samples.c.key.in_(keys[at : at + _KEYS_A_QUERY]))
        latest = {
            row.key: row._asdict() | {"run_id": run_id, "case_id": wanted[row.key]}
            for row in connection.execute(query.order_by(eval_samples.c.taken_at))
        }
        if latest:
            connection.execute(eval_samples.insert(), list(latest.values()))
