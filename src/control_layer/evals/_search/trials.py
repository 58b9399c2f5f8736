"""The calls of a search: each is stored, and counted against its budget.

A search draws from fixed seeds and never looks at the order in which replies come. So one that is
started again asks the same questions, finds their replies stored, and goes on where it stopped.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TypeVar

from control_layer._core.errors import ControlLayerError
from control_layer._language.messages import Message
from control_layer.evals._case import Case, digest, question_of
from control_layer.evals._reports import Sample
from control_layer.evals._run import ScoredCase
from control_layer.evals._run_store import Plan
from control_layer.evals._runner import EvalRunner, is_outage
from control_layer.evals._scoring.judge import Judge, JudgeScorer, question, tally_of_grade
from control_layer.evals._scoring.scorer import Scorer, score_with
from control_layer.evals._scoring.tally import Tally
from control_layer.evals._search.store import SearchStore
from control_layer.prompts import RolePrompt, Version
from control_layer.prompts._content import content_of

Tag = TypeVar("Tag")

_MODEL = Message("the model")


@dataclass(frozen=True)
class StoringRunner(EvalRunner):
    """Knows a reply by the prompt's content, since a draft has no id and a fork gets a new one."""

    fresh: bool = False
    must_answer: bool = False
    reused: set[str] = field(default_factory=set)
    """The audit ids of the samples that were found stored."""

    def has_failed(self, sample: Sample) -> bool:
        """In a way that says nothing about the prompt under test."""
        return is_outage(sample) or (self.must_answer and not sample.ok)

    def plan(
        self, version: Version, given: Sequence[Case], repeats: int, scorer: Scorer | None = None
    ) -> Plan:
        """A search runs versions only to judge its fork."""
        return replace(super().plan(version, given, repeats, scorer), held_out=True)

    def ask(
        self,
        prompt: RolePrompt,
        work: Iterable[tuple[Tag, Case]],
        on_sample: Callable[[Tag, Sample, str], None],
    ) -> None:
        store, version = SearchStore(self.prompts.database), prompt.version
        basis = digest([version.role, content_of(version), self.setup(version)])
        keyed = [(digest([basis, question_of(case)]), tag, case) for tag, case in work]
        stored = {} if self.fresh else store.samples([key for key, _, _ in keyed])

        def keep(place: tuple[str, Tag], sample: Sample, message: str) -> None:
            if not self.has_failed(sample):
                store.keep(place[0], sample)
            on_sample(place[1], sample, message)

        for key, tag, _ in keyed:
            if key in stored:
                self.reused.add(stored[key].audit_id)
                on_sample(tag, stored[key], stored[key].message)
        if waiting := [((key, tag), case) for key, tag, case in keyed if key not in stored]:
            super().ask(prompt, waiting, keep)


@dataclass
class Trials:
    runner: StoringRunner
    scorer: Scorer
    budget: int
    doing: str = ""
    samples: list[Sample] = field(default_factory=list)
    seen: dict[str, Case] = field(default_factory=dict)
    """Every case that had a say in the result."""
    _scored: dict[tuple[str, str], ScoredCase] = field(default_factory=dict)
    spent: int = 0
    """A reply that was found stored counts too, or starting again would take another course."""

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def most_for(self, draft: Version) -> int:
        """The attempts that one case may take. A second reading and a judge have as many again."""
        callers = 1 + bool(draft.settings.get("confirm")) + isinstance(self.scorer, JudgeScorer)
        return self.runner.config.max_attempts * callers

    def score(
        self, draft: Version, cases: Sequence[Case], share: float = math.inf
    ) -> list[ScoredCase]:
        """Of as many of the first cases as the budget allows. Asking twice costs nothing.

        They go in waves that fit even if each takes all of its attempts, until `share` is spent.
        """
        content, most, end = digest(content_of(draft)), self.most_for(draft), self.spent + share
        waiting = list({c.id: c for c in cases if (content, c.id) not in self._scored}.values())
        while waiting and self.left >= most and self.spent < end:
            size = math.ceil(min(self.left // most, (end - self.spent) / most))
            wave, waiting = waiting[:size], waiting[size:]
            samples = self.ask(self.runner, self.runner.prompts.unsaved(draft.role, draft), wave)
            tallies = self._tallies(draft, list(zip(wave, samples, strict=True)))
            for case, sample, tally in zip(wave, samples, tallies, strict=True):
                self.seen[case.id] = case
                self._scored[content, case.id] = ScoredCase(case, [sample], [tally])
        return [it for case in cases if (it := self._scored.get((content, case.id)))]

    def results(self, draft: Version) -> list[ScoredCase]:
        content = digest(content_of(draft))
        return [result for key, result in self._scored.items() if key[0] == content]

    def ask(
        self, runner: StoringRunner, prompt: RolePrompt, cases: Sequence[Case], who: str = _MODEL
    ) -> list[Sample]:
        """The caller sees to it that the budget has room."""
        samples: dict[int, Sample] = {}

        def count(place: int, sample: Sample, message: str) -> None:
            if runner.has_failed(sample):
                told = sample.message if runner.scoring.discreet else message
                raise ControlLayerError(
                    Message(
                        "The search stopped, since {who} {model} failed: {cause} "
                        "No version was saved. Start it again to go on.",
                        who=who,
                        model=runner.model.name,
                        cause=told if told.endswith(".") else Message("{cause}.", cause=told),
                    )
                )
            samples[place] = sample
            self.samples.append(sample)
            self.spent += sample.attempts
            runner.on_progress(self.doing, self.spent, self.budget)

        runner.ask(prompt, enumerate(cases), count)
        return [samples[place] for place in range(len(cases))]

    def _tallies(self, draft: Version, answers: Sequence[tuple[Case, Sample]]) -> list[Tally]:
        """A judge's calls are stored and counted like any other."""
        scorer, runner, graded = self.scorer, self.runner, {}
        if isinstance(scorer, JudgeScorer) and isinstance(scorer.function, Judge):
            questions = {
                case.id: Case(variables=question(case, sample.value), expected=None)
                for case, sample in answers
                if sample.ok and scorer.needs_a_call(case, sample.value)
            }
            judge = replace(
                runner, model=scorer.layer.model, config=scorer.layer.config, must_answer=True
            )
            prompt = scorer.function.prompt(runner.prompts, draft.role, runner.user)
            grades = self.ask(judge, prompt, list(questions.values()), Message("the judge"))
            graded = {
                id: tally_of_grade(it.value) for id, it in zip(questions, grades, strict=True)
            }
        return [
            graded.get(case.id) or score_with(scorer, case, sample.value, answered=sample.ok)
            for case, sample in answers
        ]

    @property
    def answers(self) -> list[Sample]:
        """Those of the model under test, without the rewriter's."""
        return [result.samples[0] for result in self._scored.values()]

    @property
    def reused(self) -> int:
        return sum(it.attempts for it in self.samples if it.audit_id in self.runner.reused)

    @property
    def cost(self) -> Decimal | None:
        """None if any call has no known price, since a part would be taken for the whole."""
        costs = [sample.cost for sample in self.samples if sample.attempts]
        return None if None in costs else sum(filter(None, costs), Decimal())
