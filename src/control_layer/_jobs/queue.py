"""Jobs kept in the database. A worker holds one on a lease; if it dies, another takes over."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import PlainSerializer

from control_layer._core.errors import ConflictError, QueueFullError
from control_layer._core.records import ExactRecord, Hidden, Moment
from control_layer._core.values import UNSTORABLE
from control_layer._language.messages import Message, in_every_language, pgettext, restored
from control_layer._store.columns import Text, now
from control_layer._store.database import Database
from control_layer._store.lookup import one_by_id
from control_layer._store.tables.jobs import jobs

JobStatus = Literal["queued", "running", "cancelling", "done", "failed", "cancelled"]

MAX_WAITING_JOBS = 10_000
_MAX_LOST_WORKERS = 5
_UNFINISHED = ("queued", "running", "cancelling")
_COMMITTED = pgettext("a job's step", "Saving")
"""The `step` of a job that can no longer be cancelled. No report of progress replaces it."""
_ALREADY = {
    "done": Message("The job is already done, so there is nothing to cancel."),
    "failed": Message("The job is already failed, so there is nothing to cancel."),
    "cancelled": Message("The job is already cancelled, so there is nothing to cancel."),
}


def _without_private(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if not name.startswith("_")}


@dataclass(frozen=True, kw_only=True)
class Job(ExactRecord):
    id: str
    kind: str
    lane: Hidden[str]
    """Jobs of one lane run one at a time, in order."""
    arguments: Annotated[dict[str, Any], PlainSerializer(_without_private)]
    """The JSON leaves out those whose names start with an underscore."""
    status: JobStatus
    step: str
    done: int
    total: int
    error: str | None
    starts: int
    created_at: Moment
    created_by: str
    started_at: Moment | None
    finished_at: Moment | None
    result: Any
    """Of a job that is done. A list of jobs leaves it out."""

    @property
    def finished(self) -> bool:
        return self.status not in _UNFINISHED


_SAID = ("step_said", "error_said", "result_said")
_COLUMNS = [jobs.c[name] for name in (*(field.name for field in fields(Job)), *_SAID)]


class JobQueue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, kind: str, lane: str, arguments: dict[str, Any], by: str) -> Job:
        """If the same author's same work is waiting or running, that job is given instead."""
        same = sa.select(*_COLUMNS).where(
            jobs.c.status.in_(("queued", "running")),
            jobs.c.lane == lane,
            jobs.c.kind == kind,
            jobs.c.arguments == arguments,
            jobs.c.created_by == by,
        )
        waiting = sa.select(sa.func.count()).where(jobs.c.status == "queued")
        with self._database.write("jobs") as connection:
            if twin := connection.execute(same).first():
                return _job_of(twin)
            if connection.execute(waiting).scalar_one() >= MAX_WAITING_JOBS:
                raise QueueFullError(
                    Message(
                        "{count:,} jobs are waiting. Send this one later.", count=MAX_WAITING_JOBS
                    )
                )
            insert = jobs.insert().values(
                id=str(uuid.uuid4()),
                kind=kind,
                lane=lane,
                arguments=arguments,
                status="queued",
                step="",
                done=0,
                total=0,
                starts=0,
                lost_workers=0,
                created_at=now(),
                created_by=by,
            )
            return _job_of(connection.execute(insert.returning(*_COLUMNS)).one())

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _find(connection, job_id)

    def recent(
        self,
        *,
        kind: str | None = None,
        lane: str | None = None,
        status: str | None = None,
        limit: int = 50,
        before: str | None = None,
    ) -> list[Job]:
        """Newest first. For the next page, give the last job's id as `before`."""
        wanted = {"kind": kind, "lane": lane, "status": status}
        query = sa.select(*(column for column in _COLUMNS if "result" not in column.name)).where(
            *(jobs.c[name] == value for name, value in wanted.items() if value is not None)
        )
        with self._database.read() as connection:
            if before is not None:
                last = sa.select(jobs.c.number).where(jobs.c.id == _find(connection, before).id)
                query = query.where(jobs.c.number < connection.scalar(last))
            rows = connection.execute(query.order_by(jobs.c.number.desc()).limit(limit))
            return list(map(_job_of, rows))

    def unfinished(self) -> dict[str, int]:
        """How many jobs have each status that is not final."""
        query = sa.select(jobs.c.status, sa.func.count()).where(jobs.c.status.in_(_UNFINISHED))
        with self._database.read() as connection:
            counted = connection.execute(query.group_by(jobs.c.status)).all()
        return dict.fromkeys(_UNFINISHED, 0) | {row[0]: row[1] for row in counted}

    def cancel(self, job_id: str, by: str) -> Job:
        """Unless this raises, the job will not `commit`."""
        with self._database.write("jobs") as connection:
            job = _find(connection, job_id)
            if job.finished:
                raise ConflictError(_ALREADY[job.status])
            if job.step == _COMMITTED:
                raise ConflictError(
                    Message("It is too late to cancel: the job is saving its result.")
                )
            values = _ended("cancelled") if job.status == "queued" else {"status": "cancelling"}
            _update(
                connection, job, values | _said("error", Message("Cancelled by {name}.", name=by))
            )
            return _find(connection, job.id)

    def cancel_those_of(self, author: str, kind: str, by: str) -> None:
        """All that can still be cancelled."""
        query = sa.select(jobs.c.id).filter_by(created_by=author, kind=kind)
        with self._database.read() as connection:
            found = connection.scalars(query.where(jobs.c.status.in_(_UNFINISHED))).all()
        for job_id in found:
            with suppress(ConflictError):
                self.cancel(job_id, by)

    def claim(self, lease_seconds: float) -> Job | None:
        """The oldest job that is first in its lane and that no living worker holds."""
        with self._database.read() as connection:
            if _next(connection) is None:
                return None
        with self._database.write("jobs") as connection:
            while (row := _next(connection)) is not None:
                job = _find(connection, row.id)
                lost = row.lost_workers + (job.status != "queued")
                if job.status == "cancelling":
                    _update(connection, job, _ended("cancelled"))
                elif lost >= _MAX_LOST_WORKERS:
                    said = Message(
                        "{count} workers died while they ran this job. See the server's log.",
                        count=lost,
                    )
                    _update(connection, job, _ended("failed") | _said("error", said))
                else:
                    taken = {"status": "running", "starts": job.starts + 1, "lost_workers": lost}
                    since = {"started_at": job.started_at or now()}
                    _update(connection, job, taken | since | _lease(lease_seconds))
                    return _find(connection, job.id)
        return None

    def renew(self, job: Job, lease_seconds: float, progress: tuple[str, int, int]) -> bool:
        """Whether to go on: not if the job is being cancelled, or has passed to another worker."""
        step, done, total = progress
        shown = sa.case((jobs.c.step == _COMMITTED, jobs.c.step), else_=sa.literal(step, Text))
        values = _said("step", step) | {"step": shown, "done": done, "total": total}
        with self._database.write("jobs") as connection:
            return _update(connection, job, values | _lease(lease_seconds)) == "running"

    def commit(self, job: Job) -> bool:
        """Whether the job may make its change. If so, it can no longer be cancelled."""
        with self._database.write("jobs") as connection:
            is_running = _find(connection, job.id).status == "running"
            return is_running and _update(connection, job, {"step": _COMMITTED}) is not None

    def reopen(self, job: Job) -> None:
        """It has more to do after a `commit`, and that can be cancelled."""
        with self._database.write("jobs") as connection:
            _update(connection, job, {"step": ""})

    def finish(self, job: Job, result: Any, progress: tuple[str, int, int]) -> None:
        step, _, total = progress
        parts = result.items() if isinstance(result, dict) else ()
        said = {name: in_every_language(it) for name, it in parts if isinstance(it, Message)}
        values = {"result": result, "result_said": said, "error": None, **_said("step", step)}
        with self._database.write("jobs") as connection:
            _update(connection, job, _ended("done") | values | {"done": total, "total": total})

    def fail(self, job: Job, error: str) -> None:
        with self._database.write("jobs") as connection:
            _update(connection, job, _ended("failed") | _said("error", error))

    def give_back(self, job: Job) -> None:
        """The worker has stopped short of the end. Any worker may start the job again at once."""
        with self._database.write("jobs") as connection:
            cancelled = _find(connection, job.id).status == "cancelling"
            _update(connection, job, _ended("cancelled") if cancelled else {"status": "queued"})


def _find(connection: sa.Connection, reference: str) -> Job:
    return _job_of(one_by_id(connection, sa.select(*_COLUMNS), reference, "job"))


def _job_of(row: sa.Row[Any]) -> Job:
    """Its texts are English, and a page can say them in the reader's language."""
    stored: dict[str, Any] = {"result": None, **row._asdict()}
    for name in ("step", "error"):
        # It is of an earlier text if that was since cleared, or replaced by `commit`.
        if (said := stored.pop(f"{name}_said")) and restored(said) == stored[name]:
            stored[name] = restored(said)
    if stored["step"] == _COMMITTED:
        stored["step"] = _COMMITTED
    for name, said in (stored.pop("result_said", None) or {}).items():
        stored["result"][name] = restored(said)
    return Job(**stored)


def _said(column: str, text: str) -> dict[str, Any]:
    said = {language: UNSTORABLE.sub("?", it) for language, it in in_every_language(text).items()}
    return {column: restored(said), f"{column}_said": said}


_HEADS = (
    sa.select(sa.func.min(jobs.c.number))
    .where(jobs.c.status.in_(_UNFINISHED))
    .group_by(jobs.c.lane)
    .correlate(None)
)
_IS_FREE = (jobs.c.status == "queued") | (jobs.c.leased_until < sa.bindparam("now"))
_NEXT = (
    sa.select(jobs.c.id, jobs.c.lost_workers)
    .where(jobs.c.number.in_(_HEADS), _IS_FREE)
    .order_by(jobs.c.number)
    .limit(1)
)


def _next(connection: sa.Connection) -> sa.Row[Any, Any] | None:
    return connection.execute(_NEXT, {"now": now()}).first()


def _update(connection: sa.Connection, job: Job, values: dict[str, Any]) -> str | None:
    """The new status, or None if the job has ended or been claimed again since it was read."""
    unchanged = jobs.c.id == job.id, jobs.c.starts == job.starts, jobs.c.status.in_(_UNFINISHED)
    update = jobs.update().where(*unchanged).values(values)
    status: str | None = connection.scalar(update.returning(jobs.c.status))
    return status


def _lease(seconds: float) -> dict[str, Any]:
    return {"leased_until": now() + timedelta(seconds=seconds)}


def _ended(status: str) -> dict[str, Any]:
    return {"status": status, "finished_at": now()}
