"""Runs and their samples in the database. A sample is stored as it comes: a kill loses none."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.values import load_json
from control_layer._language.messages import Message, in_every_language, restored
from control_layer._store.columns import now
from control_layer._store.lookup import one_by_id
from control_layer._store.tables.evals import eval_runs, eval_samples, eval_scores, golden_cases
from control_layer.evals._case import Case, case_of, digest, left_out_because, question_of
from control_layer.evals._comparison import Comparison
from control_layer.evals._reports import EvalRun, Sample, ScoredBy, sample_of, to_store
from control_layer.evals._run import Run, ScoredCase
from control_layer.evals._scoring.fields import Fields
from control_layer.evals._scoring.judge import Judge
from control_layer.evals._scoring.scorer import Scorer, referee_first, score_with, scorer_of
from control_layer.evals._scoring.store import KEYS_A_QUERY, Slot, insert_scores, scores_of
from control_layer.evals._scoring.tally import Tally
from control_layer.evals._search.store import SearchStore
from control_layer.prompts import Version
from control_layer.prompts._rows import require_page
from control_layer.prompts._store import PromptStore

_LISTED = ("id", "version_id", "role", "repeats", "started_by", "total", "partial")
_NEWEST_FIRST = (eval_runs.c.started_at.desc(), eval_runs.c.id)
_EARLIER: ScoredBy = {"id": "", "name": "the scorer that the role had in release 0.1.0"}
_OF_THE_SCORER = ("precision", "recall", "f1", "exact_match", "by_field", "confidence")


class Trouble(NamedTuple):
    """What stopped a run."""

    whole: str
    discreet: str
    """Without a provider's own words."""


@dataclass(frozen=True)
class Plan:
    """The work of a run."""

    version: Version
    setup: dict[str, Any]
    cases: Sequence[Case]
    """Those that are sent: a critical one is, even if it is left out of the scores."""
    left_out: Mapping[str, str]
    repeats: int
    scorer: Scorer
    answers_of: str
    """The id of the version, or of the ancestor from which it differs only in its scoring."""
    held_out: bool = False
    """Whether these are only the cases that a search held out."""

    def slots(self) -> dict[Slot, Case]:
        return {(case.id, repeat): case for repeat in range(self.repeats) for case in self.cases}

    def key_of(self, case: Case, repeat: int) -> str:
        """The label is no part of it, so mending a label costs no call."""
        return digest([self.answers_of, self.setup, question_of(case), repeat])


class RunStore:
    def __init__(self, prompts: PromptStore, *, discreet: bool = False) -> None:
        """A `discreet` one tells neither a provider's words nor its address."""
        self._prompts, self._database, self._discreet = prompts, prompts.database, discreet

    def open(self, plan: Plan, *, fresh: bool, by: str) -> str:
        """The latest run of just this work, to finish; else a new one with what can be reused."""
        seen = [case.to_dict() for case in plan.cases]
        scorer = plan.scorer.as_used_on(self._prompts.role(plan.version.role), plan.version)
        key = digest([plan.version.id, plan.setup, seen, plan.left_out, plan.repeats, scorer])
        with self._database.write(f"eval/{key}") as connection:
            given = {*(case.id for case in plan.cases), *plan.left_out}
            partial = plan.held_out or _lacks_some(connection, plan.version.role, given)
            if not fresh and (found := _latest_with(connection, key)):
                connection.execute(eval_runs.update().filter_by(id=found).values(partial=partial))
                return found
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
                    partial=partial,
                    started_at=now(),
                    started_by=by,
                    scorer=scorer,
                )
            )
            if not fresh:
                _copy_earlier_samples(connection, run_id, plan)
            return run_id

    def copy(
        self, run_id: str, cases: Sequence[Case], scorer: Scorer, *, fresh: bool, by: str
    ) -> str:
        """A run with the samples of another, to be scored. The same one, if nothing differs."""
        seen = [case.to_dict() for case in cases]
        key = digest([run_id, seen, scorer.identity])
        with self._database.write(f"eval/{key}") as connection:
            source = _find(connection, eval_runs.select(), run_id)
            is_same = (source.cases, source.scorer) == (seen, scorer.identity)
            if not fresh and (found := run_id if is_same else _latest_with(connection, key)):
                return found
            own = {"id": str(uuid.uuid4()), "key": key, "started_at": now(), "started_by": by}
            unset = dict.fromkeys(("summary", "trouble", "discreet_trouble"))
            given = {*(case.id for case in cases), *source.left_out}
            partial = source.partial or _lacks_some(connection, source.role, given)
            new = {"cases": seen, "scorer": scorer.identity, "partial": partial}
            values = source._asdict() | own | unset | new
            connection.execute(eval_runs.insert().values(values))
            rest = [column for column in eval_samples.c if column.name != "run_id"]
            samples = sa.select(sa.literal(own["id"], eval_runs.c.id.type), *rest).where(
                eval_samples.c.run_id == run_id
            )
            connection.execute(eval_samples.insert().from_select(["run_id", *rest], samples))
            return str(own["id"])

    def cases(self, run_id: str) -> list[Case]:
        with self._database.read() as connection:
            row = _find(connection, sa.select(eval_runs.c.id, eval_runs.c.cases), run_id)
        return list(map(case_of, row.cases))

    def unscored(self, run_id: str) -> dict[Slot, Sample]:
        same = (eval_scores.c[it] == eval_samples.c[it] for it in ("run_id", "case_id", "repeat"))
        with self._database.read() as connection:
            return _samples(connection, run_id, ~sa.exists().where(*same))

    def taken(self, run_id: str) -> set[Slot]:
        query = sa.select(eval_samples.c.case_id, eval_samples.c.repeat).filter_by(run_id=run_id)
        with self._database.read() as connection:
            return {(row.case_id, row.repeat) for row in connection.execute(query)}

    def add(self, run_id: str, slot: Slot, key: str, sample: Sample) -> Sample:
        """As it is stored. Two processes may be finishing the same run; the first sample stands."""
        place = {"run_id": run_id, "case_id": slot[0], "repeat": slot[1]}
        stored = sa.select(eval_samples.c.content).filter_by(**place)
        with self._database.write(f"eval/{run_id}") as connection:
            if first := connection.scalar(stored):
                return sample_of(first)
            values = {"key": key, "content": to_store(sample), "taken_at": now()}
            connection.execute(eval_samples.insert().values(place | values))
        return sample_of(load_json(write_json(to_store(sample))))

    def close(self, run_id: str, trouble: Trouble | None) -> Run:
        """Keep the figures of a complete run, or what stopped an incomplete one."""
        run = self.get(run_id)
        whole, discreet = trouble or (None, None)
        stopped = {
            "trouble": whole and in_every_language(whole),
            "discreet_trouble": discreet and in_every_language(discreet),
        }
        if run.complete or trouble:
            with self._database.write() as connection:
                values = {"summary": run.summary} if run.complete else stopped
                connection.execute(eval_runs.update().filter_by(id=run_id).values(values))
        told = discreet if self._discreet else whole
        return replace(run, trouble=told) if told and not run.complete else run

    def get(self, reference: str) -> Run:
        with self._database.read() as connection:
            row = _find(connection, eval_runs.select(), reference)
            samples, scores = _samples(connection, row.id), scores_of(connection, row.id)
        run = self._run_of(row, samples, scores)
        return run if row.scorer else self._score_earlier(row, samples, run)

    def compare(self, old: str, new: str) -> Comparison:
        """Runs that were scored differently are scored alike for it, unless that takes a judge."""
        runs = self.get(old), self.get(new)
        if runs[0].role != runs[1].role:
            raise ConfigurationError(Message("The two runs are of different roles."))
        stored = self.paired(*runs)
        if stored.is_scored_alike:
            return stored
        role = self._prompts.runnable_role(runs[0].role)
        if isinstance(role.scorer, Judge):
            return stored
        versions = [self._prompts.get(run.version_id) for run in runs]
        scorer = scorer_of(role, *referee_first(*versions))
        return self.paired(
            *(
                run.scored_again(scorer, scorer.as_used_on(role, version))
                for run, version in zip(runs, versions, strict=True)
            )
        )

    def paired(self, old: Run, new: Run) -> Comparison:
        cases = (result.case for result in new.results)
        searched = SearchStore(self._database).searched(old.version_id, new.version_id, cases)
        return Comparison(old, new, searched)

    def _run_of(
        self, row: sa.Row[Any], samples: Mapping[Slot, Sample], scores: Mapping[Slot, Tally]
    ) -> Run:
        slots = defaultdict(list)
        for slot in filter(scores.__contains__, samples):
            slots[slot[0]].append(slot)
        done = sum(map(len, slots.values()))
        is_earlier = row.summary and row.scorer and not row.scorer["id"]
        return Run(
            id=row.id,
            version_id=row.version_id,
            role=row.role,
            setup=self._setup(row),
            repeats=row.repeats,
            scorer=row.scorer or _EARLIER,
            _scored=[
                ScoredCase(case, [samples[it] for it in own], [scores[it] for it in own])
                for case in map(case_of, row.cases)
                if (own := slots.get(case.id))
            ],
            _trials=[(slot[1], tally) for slot, tally in scores.items() if slot[1] < 0],
            _figures={name: row.summary[name] for name in _OF_THE_SCORER} if is_earlier else {},
            left_out={id: left_out_because(why) for id, why in row.left_out.items()},
            missing=row.total - done,
            unscored=len(samples) - done,
            trouble=self._trouble(row) if done < row.total else "",
            started_at=row.started_at,
            started_by=row.started_by,
        )

    def _score_earlier(self, row: sa.Row[Any], samples: Mapping[Slot, Sample], run: Run) -> Run:
        """Once, a run whose role may have had a scorer in code, which no migration can reach."""
        role = self._prompts.runnable_role(row.role)
        if isinstance(role.scorer, Judge | Fields):  # that release had neither
            role = replace(role, scorer=None)
        if not role.scorer and not run.unscored:
            return run
        scorer = scorer_of(role, self._prompts.get(row.version_id))
        cases = {case.id: case for case in map(case_of, row.cases)}
        scores = {
            slot: score_with(scorer, cases[slot[0]], sample.value, answered=sample.ok)
            for slot, sample in samples.items()
        }
        found, known = self._run_of(row, samples, scores).summary, scorer.identity
        if row.summary and any(found[it] != row.summary[it] for it in _OF_THE_SCORER):
            known = {"id": "", "name": f"{_EARLIER['name']}, but each case by {known['name']}"}
        unclaimed = eval_runs.update().filter_by(id=row.id).where(eval_runs.c.scorer.is_(None))
        with self._database.write(f"eval/{row.id}") as connection:
            if connection.execute(unclaimed.values(scorer=known)).rowcount and scores:
                connection.execute(eval_scores.delete().filter_by(run_id=row.id))
                insert_scores(connection, row.id, [(slot, "", it) for slot, it in scores.items()])
        return self.get(row.id)

    def summary(self, reference: str) -> EvalRun:
        with self._database.read() as connection:
            run_id = _find(connection, sa.select(eval_runs.c.id), reference).id
        return self._summaries([run_id])[0]

    def page(
        self,
        role: str | None = None,
        versions: Sequence[str] | None = None,
        *,
        limit: int | None,
        offset: int = 0,
    ) -> list[EvalRun]:
        require_page(limit, offset)
        query = sa.select(eval_runs.c.id).order_by(*_NEWEST_FIRST).limit(limit).offset(offset)
        if role is not None:
            query = query.where(eval_runs.c.role == role)
        if versions is not None:
            query = query.where(eval_runs.c.version_id.in_(versions))
        return self._summaries(query)

    def latest(self, versions: Sequence[str], model: str = "") -> dict[str, EvalRun]:
        """By a version's id, its newest complete run; if it can, of the whole set by `model`."""
        query = sa.select(*(eval_runs.c[it] for it in ("id", "version_id", "partial", "setup")))
        query = query.where(eval_runs.c.version_id.in_(versions), eval_runs.c.summary.is_not(None))
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(*_NEWEST_FIRST)).all()
        best: dict[str, str] = {}
        for row in sorted(rows, key=lambda it: (it.partial, it.setup["model"] != model)):
            best.setdefault(row.version_id, row.id)
        return {run["version_id"]: run for run in self._summaries(list(best.values()))}

    def _summaries(self, ids: Sequence[str] | sa.Select[Any]) -> list[EvalRun]:
        """What is known of runs without reading their samples."""
        done = sa.select(sa.func.count()).where(eval_samples.c.run_id == eval_runs.c.id)
        more = ("setup", "scorer", "started_at", "summary", "trouble", "discreet_trouble")
        query = sa.select(
            *(eval_runs.c[name] for name in (*_LISTED, *more)),
            done.scalar_subquery().label("done"),
        )
        with self._database.read() as connection:
            rows = connection.execute(query.where(eval_runs.c.id.in_(ids)).order_by(*_NEWEST_FIRST))
            listed = [
                {name: getattr(row, name) for name in (*_LISTED, "done")}
                | {"started_at": row.started_at.isoformat(), "setup": self._setup(row)}
                | {"scorer": row.scorer or _EARLIER}
                | (row.summary or {"complete": False, "trouble": self._trouble(row)})
                for row in rows
            ]
        return cast(list[EvalRun], listed)

    def _setup(self, row: Any) -> dict[str, Any]:
        return {k: v for k, v in row.setup.items() if not (self._discreet and k == "served_by")}

    def _trouble(self, row: Any) -> str:
        stored = row.discreet_trouble if self._discreet else row.trouble
        return restored(stored) if isinstance(stored, dict) else stored or ""


def _latest_with(connection: sa.Connection, key: str) -> str | None:
    same = sa.select(eval_runs.c.id).where(eval_runs.c.key == key).order_by(*_NEWEST_FIRST)
    return cast(str | None, connection.scalar(same.limit(1)))


def _samples(connection: sa.Connection, run_id: str, *where: Any) -> dict[Slot, Sample]:
    query = eval_samples.select().filter_by(run_id=run_id).where(*where)
    rows = connection.execute(query.order_by(eval_samples.c.repeat))
    return {(row.case_id, row.repeat): sample_of(row.content) for row in rows}


def _find(connection: sa.Connection, query: sa.Select[Any], reference: str) -> sa.Row[Any]:
    return one_by_id(connection, query, reference, "eval run", Message("See `eval list`."))


def _lacks_some(connection: sa.Connection, role: str, case_ids: set[str]) -> bool:
    stored = sa.select(golden_cases.c.case_id).filter_by(role=role)
    return not case_ids.issuperset(connection.scalars(stored).all())


def _copy_earlier_samples(connection: sa.Connection, run_id: str, plan: Plan) -> None:
    wanted = {plan.key_of(case, slot[1]): case.id for slot, case in plan.slots().items()}
    keys = list(wanted)
    for at in range(0, len(keys), KEYS_A_QUERY):
        query = eval_samples.select().where(eval_samples.c.key.in_(keys[at : at + KEYS_A_QUERY]))
        latest = {
            row.key: row._asdict() | {"run_id": run_id, "case_id": wanted[row.key]}
            for row in connection.execute(query.order_by(eval_samples.c.taken_at))
        }
        if latest:
            connection.execute(eval_samples.insert(), list(latest.values()))
