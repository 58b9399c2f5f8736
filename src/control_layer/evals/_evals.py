"""Try a version on a golden set before it goes live."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from control_layer._core.config import ControlLayerConfig
from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._jobs.stopping import commit
from control_layer._language.messages import Message
from control_layer._models.names import ModelLike, model_for
from control_layer._settings import Settings, load_settings
from control_layer.evals._case import Case, digest, fair_cases, with_unique_ids
from control_layer.evals._case_validation import require_inputs, validate_cases
from control_layer.evals._comparison import Check, Comparison, Improvement, Promotion, refusal
from control_layer.evals._golden import GoldenSets, GoldenStore
from control_layer.evals._reports import Evidence
from control_layer.evals._run import Run
from control_layer.evals._run_store import RunStore
from control_layer.evals._runner import EvalRunner
from control_layer.evals._scoring.runs import Progress, RunScoring
from control_layer.evals._scoring.scorer import referee_first
from control_layer.evals._search import FORK_NAME
from control_layer.evals._search.course import Aim, search, split
from control_layer.evals._search.store import SearchStore
from control_layer.evals._search.trials import StoringRunner, Trials
from control_layer.prompts import Draft, Registry, Version, _rows
from control_layer.prompts._activation import Cause
from control_layer.prompts._content import checked_draft, content_of
from control_layer.prompts._diff import diff
from control_layer.prompts._registry import edited_draft, store_of
from control_layer.prompts._store import PromptStore

Golden: TypeAlias = str | Path | Sequence[Case] | None
"""A path, the cases themselves, or None for the role's stored set."""

MAX_CONCURRENCY = 1_000
_CHECKED = "checked"


def require_one_role(first: Version, second: Version) -> None:
    if first.role != second.role:
        raise ConfigurationError(
            Message(
                "{first} and {second} are of different roles.",
                first=first.label,
                second=second.label,
            )
        )


def require_inactive(candidate: Version, active: Version | None) -> None:
    if active and active.id == candidate.id:
        raise ConflictError(Message("{version} is active already.", version=candidate.label))


class Evaluator:
    """The evals that call a model."""

    def __init__(
        self,
        prompts: PromptStore,
        settings: Settings,
        model: ModelLike | None,
        config: ControlLayerConfig | None = None,
        concurrency: int = 8,
        on_progress: Progress | None = None,
        by: str | None = None,
        *,
        discreet: bool = False,
    ) -> None:
        """Nothing that a `discreet` one gives or raises has a provider's own words."""
        if not 1 <= concurrency <= MAX_CONCURRENCY:
            raise ConfigurationError(f"concurrency is from 1 to {MAX_CONCURRENCY:,}.")
        self._prompts, self._golden, self._by = prompts, GoldenStore(prompts), by
        limits = config.over(settings.config) if config else settings.config
        report = on_progress or (lambda *_: None)
        self._scoring = RunScoring(prompts, settings, limits, concurrency, by, report, discreet)
        usual = settings.model if model is None else model

        # The model is looked up late, since `Evals` reads stored runs without one.
        def new_runner(wanted: ModelLike = usual) -> EvalRunner:
            found = model_for(wanted, settings.models)
            return EvalRunner(
                prompts, settings, found, limits, concurrency, by, report, self._scoring
            )

        self._new_runner = new_runner

    def run(
        self, version: str, golden: Golden = None, *, repeats: int = 1, fresh: bool = False
    ) -> Run:
        """Samples of the same version, set-up and question are reused, unless `fresh`."""
        found, runner = self._prompts.get(version), self._new_runner()
        return runner.run(runner.plan(found, self._cases(golden, found), repeats), fresh=fresh)

    def compare(
        self, old: str, new: str, golden: Golden = None, *, repeats: int = 1, fresh: bool = False
    ) -> Comparison:
        """The verdict is on `new`. Both are scored as the active one says, or else as `old`."""
        first, second = self._prompts.get(old), self._prompts.get(new)
        require_one_role(first, second)
        cases, runner = self._cases(golden, first, second), self._new_runner()
        return self._compare(runner, first, second, cases, repeats, fresh=fresh)

    def compare_models(
        self,
        version: str,
        models: Sequence[ModelLike],
        golden: Golden = None,
        *,
        repeats: int = 1,
        fresh: bool = False,
    ) -> Comparison:
        """One version on two models. The verdict is on the second."""
        if isinstance(models, str) or len(models) != 2 or models[0] == models[1]:
            raise ConfigurationError(
                Message("Give two different models: the present one, then the other.")
            )
        found, runners = self._prompts.get(version), list(map(self._new_runner, models))
        cases, scorer = self._cases(golden, found), self._scoring.scorer(found)
        work = [(runner, runner.plan(found, cases, repeats, scorer)) for runner in runners]
        old, new = (runner.run(plan, fresh=fresh) for runner, plan in work)
        return Comparison(old, new)

    def check(
        self,
        role: str,
        body: str | None = None,
        golden: Golden = None,
        *,
        schema: object = ...,
        examples: Iterable[Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        min_f1: float = 0,
        repeats: int = 1,
        fresh: bool = False,
    ) -> Check:
        """Is this edit of the active version no worse? It is stored, and never activated."""
        if not 0 <= min_f1 <= 1:
            raise ConfigurationError("min_f1 is from 0 to 1.")
        active = self._active(role)
        cases = self._cases(golden, active)
        draft = self._stored(edited_draft(active, body, schema, examples, settings), active)
        if draft.id == active.id:  # two samples of one prompt could differ by chance
            run = self.run(active.id, cases, repeats=repeats, fresh=fresh)
            return Check(Comparison(run, run), min_f1)
        return Check(self.compare(active.id, draft.id, cases, repeats=repeats, fresh=fresh), min_f1)

    def rescore(self, run_id: str, golden: Golden = None, *, fresh: bool = False) -> Run:
        """A stored run's replies under today's labels and scorer, as a new run.

        The model under test is not called, and the stored run stays as it is.
        """
        version = self._prompts.get(self._scoring.store.summary(run_id)["version_id"])
        labels = (
            self._golden.cases(version.role) if golden is None else self._cases(golden, version)
        )
        return self._scoring.rescore(run_id, labels, fresh=fresh)

    def promote(
        self,
        version: str,
        golden: Golden = None,
        *,
        repeats: int = 1,
        fresh: bool = False,
        accept_unclear: bool = False,
        expect: str | int | None = None,
    ) -> Promotion:
        """Compare with the active version, and activate only if this one is better.

        `expect` is as in `Registry.activate`. Any activation during the runs refuses it too.
        """
        candidate = self._prompts.get(version)
        latest = self._prompts.latest_activation(candidate.role, expect)
        active = self._active(candidate.role)
        require_inactive(candidate, active)
        cases = self._cases(golden, active, candidate)
        comparison = self.compare(active.id, candidate.id, cases, repeats=repeats, fresh=fresh)
        reason = refusal(comparison, accept_unclear=accept_unclear)
        if not reason and golden is None and self._golden.cases(candidate.role) != cases:
            reason = Message(
                "The golden set changed during the runs. Promote again: answers are reused."
            )
        return Promotion(comparison, reason or self._activate_on(comparison, latest))

    def improve(
        self,
        role: str,
        golden: Golden = None,
        *,
        budget: int = 200,
        max_examples: int = 8,
        instructions: bool = False,
        keep_examples: bool = False,
        rewriter: ModelLike | None = None,
        fresh: bool = False,
    ) -> Improvement:
        """Fork the active version with the best examples that `budget` calls can find.

        With `instructions`, `rewriter` or else the model under test rewords the body too.
        It raises, and saves nothing, if it finds nothing better than what the version has.
        """
        aim = Aim(budget, max_examples, instructions, keep_examples, rewriter is not None)
        active, defined = self._active(role), self._prompts.runnable_role(role)
        cases, _ = fair_cases(self._cases(golden, active), active)
        validate_cases(cases, active, defined)
        require_inputs(cases, active)
        scorer = self._scoring.scorer(active)
        scorer.require_paths(cases)
        searched, held_out = split(cases, budget)
        runner = StoringRunner(**vars(self._new_runner()), fresh=fresh)
        trials = Trials(runner, scorer, budget)
        model = runner.model if rewriter is None else model_for(rewriter, runner.settings.models)
        found = search(aim, trials, replace(runner, model=model), active, searched)
        draft = checked_draft(found.body, found.schema, found.examples, found.settings)
        fork = self._fork(active, draft, found.notes, list(trials.seen.values()))
        comparison = self._compare(runner, active, fork, held_out, 1, fresh=fresh)
        commit()  # until here, a job that is stopped takes its fork back
        wording = diff(active, fork, "body")
        return Improvement(fork, comparison, trials.spent, trials.reused, trials.cost, wording)

    def _compare(
        self,
        runner: EvalRunner,
        old: Version,
        new: Version,
        cases: Sequence[Case],
        repeats: int,
        *,
        fresh: bool,
    ) -> Comparison:
        scorer = self._scoring.scorer(*referee_first(old, new))
        plans = [runner.plan(version, cases, repeats, scorer) for version in (old, new)]
        return self._scoring.store.paired(*(runner.run(plan, fresh=fresh) for plan in plans))

    def _stored(self, draft: Draft, active: Version) -> Version:
        """The same draft is the same version, so that to check it again costs no call."""
        same = _first_like(draft, [active, *self._children(active, _CHECKED)])
        notes = "A draft that was checked against its parent."
        return same or self._prompts.add(active.role, _CHECKED, draft, active.id, notes, self._by)

    def _fork(self, active: Version, draft: Draft, notes: str, seen: Sequence[Case]) -> Version:
        """That of an earlier search, if it found the same."""
        same = _first_like(draft, self._children(active, FORK_NAME))
        if same and SearchStore(self._prompts.database).found_again(same.id, seen):
            return same
        record = partial(SearchStore.record, seen=seen, notes=notes)
        return self._prompts.add(active.role, FORK_NAME, draft, active.id, notes, self._by, record)

    def _children(self, parent: Version, name: str) -> list[Version]:
        with self._prompts.reading() as connection:
            return _rows.children(connection, parent, name)

    def _activate_on(self, comparison: Comparison, latest_activation: int) -> str:
        """Why not, or nothing."""
        report = comparison.to_dict()
        cause = Cause(
            kind="promotion",
            by=self._by,
            note=f"F1 {comparison.difference:+.3f}",
            gate="better" if comparison.verdict == "better" else "accepted_unclear",
            evidence={name: report[name] for name in Evidence.__annotations__},
        )
        commit()
        try:
            self._prompts.activate(comparison.new.version_id, latest_activation, cause)
        except ConflictError as error:
            return str(error)
        return ""

    def _cases(self, golden: Golden, *versions: Version) -> list[Case]:
        role = versions[0].role
        if isinstance(golden, str | Path):
            return self._golden.read(role, golden, versions)
        if cases := self._golden.cases(role) if golden is None else with_unique_ids(golden):
            return cases
        raise NotFoundError(
            Message(
                "The role {role!r} has no golden cases. Add some with `golden import`.", role=role
            )
        )

    def _active(self, role: str) -> Version:
        if (active := self._prompts.active(role)) is None:
            raise NotFoundError(
                Message("The role {role!r} has no active version. See `prompt list`.", role=role)
            )
        return active


def _first_like(draft: Draft, versions: Iterable[Version]) -> Version | None:
    # As text, since the order of a schema's fields shapes the prompt.
    content = digest(content_of(draft))
    return next((it for it in versions if digest(content_of(it)) == content), None)


class Evals(Evaluator):
    def __init__(
        self,
        registry: Registry | None = None,
        model: ModelLike | None = None,
        *,
        config: ControlLayerConfig | None = None,
        concurrency: int = 8,
        on_progress: Progress | None = None,
        by: str | None = None,
    ) -> None:
        is_own = registry is None
        registry = registry or Registry()
        prompts = store_of(registry)
        settings = prompts.settings if is_own else load_settings()
        super().__init__(prompts, settings, model, config, concurrency, on_progress, by)
        self._runs = RunStore(prompts)
        self.golden = GoldenSets(registry)

    def get(self, run_id: str) -> Run:
        """A stored run, by its id or a unique start of it, with its stored scores."""
        return self._runs.get(run_id)

    def runs(
        self,
        role: str | None = None,
        *,
        versions: Sequence[str] | None = None,
        limit: int | None = 50,
        offset: int = 0,
    ) -> list[dict[str, Any]]:
        """Stored runs, newest first, with `done` of `total` samples and any figures."""
        return [dict(run) for run in self._runs.page(role, versions, limit=limit, offset=offset)]

    def compare_runs(self, old: str, new: str) -> Comparison:
        """Two stored runs, on the cases that they share. No model is called."""
        return self._runs.compare(old, new)
