"""Scoring the stored replies of a run, each once. The model under test is never called here."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from control_layer._core.config import ControlLayerConfig
from control_layer._core.disclosure import without_providers_words
from control_layer._core.errors import ConflictError
from control_layer._core.results import ControlPacket
from control_layer._jobs.pacer import Pacer
from control_layer._jobs.runner import run_each
from control_layer._jobs.stopping import run_until_stopped
from control_layer._language.messages import Message
from control_layer._layer import ControlLayer
from control_layer._models.names import model_for
from control_layer._settings import Settings
from control_layer._store.people import author
from control_layer.evals._case import Case, digest, question_of
from control_layer.evals._case_validation import validate_cases
from control_layer.evals._fingerprint import origin_of
from control_layer.evals._run import Run
from control_layer.evals._run_store import RunStore, Trouble
from control_layer.evals._scoring import judge
from control_layer.evals._scoring.judge import Judge, JudgeScorer
from control_layer.evals._scoring.scorer import Scorer, identity, score_with, scorer_of
from control_layer.evals._scoring.store import ScoreStore, Slot
from control_layer.prompts import Version
from control_layer.prompts._store import PromptStore

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much of it is done, and of how much."""


class Reply(NamedTuple):
    slot: Slot
    case: Case
    value: Any
    answered: bool

    def key(self, scorer: Scorer) -> str:
        asked = [question_of(self.case), self.case.expected, self.slot[1]]
        return digest([scorer.identity["id"], asked, self.value, self.answered])


@dataclass(frozen=True)
class RunScoring:
    prompts: PromptStore
    settings: Settings
    config: ControlLayerConfig
    concurrency: int
    user: str | None
    on_progress: Progress
    discreet: bool
    """Whether what it returns must not hold a provider's own words."""

    @property
    def store(self) -> RunStore:
        return RunStore(self.prompts, discreet=self.discreet)

    def scorer(self, version: Version, rival: Version | None = None) -> Scorer:
        """For `score_with`, as `scorer_of` chooses it, with a judge made ready to call."""
        role = self.prompts.runnable_role(version.role)
        if not isinstance(own := role.scorer, Judge):
            return scorer_of(role, version, rival)
        # An object, never an alias, so that no fallback grades in its place.
        model = model_for(own.model or self.settings.model, self.settings.models)
        prompt = own.prompt(self.prompts, role.name, self.user)
        # The user's limit is meant for one input, and not for a whole chat or a reply.
        roomy = self.config.model_copy(update={"max_input_chars": sys.maxsize})
        layer = ControlLayer(model, prompt=prompt, config=roomy, _settings=self.settings)
        made_of = [prompt.version.id, origin_of(model), vars(model.settings)]
        name = f"judge({prompt.version.label}, model={model.name})"
        return JudgeScorer(identity(name, made_of), own, layer)

    def rescore(self, run_id: str, golden: Sequence[Case], *, fresh: bool) -> Run:
        """A new run of the same replies. A case takes the label that `golden` has for it."""
        source = self.store.summary(run_id)
        if source["done"] < source["total"]:
            raise ConflictError(
                Message("That run lacks replies. Run its version again to finish it.")
            )
        version, today = self.prompts.get(source["version_id"]), {it.id: it for it in golden}
        cases = [
            new if (new := today.get(old.id)) and question_of(new) == question_of(old) else old
            for old in self.store.cases(source["id"])
        ]
        validate_cases(cases, version, self.prompts.runnable_role(version.role))
        scorer = self.scorer(version)
        scorer.require_paths(cases)
        copy = self.store.copy(source["id"], cases, scorer, fresh=fresh, by=author(self.user))
        return replace(self.finish(copy, cases, scorer, fresh=fresh), reused=source["total"])

    def keep(self, run_id: str, reply: Reply, scorer: Scorer) -> None:
        tally = score_with(scorer, reply.case, reply.value, answered=reply.answered)
        ScoreStore(self.prompts.database).add(run_id, [(reply.slot, reply.key(scorer), tally)])

    def finish(
        self,
        run_id: str,
        cases: Sequence[Case],
        scorer: Scorer,
        *,
        fresh: bool,
        trouble: Trouble | None = None,
    ) -> Run:
        """Score what has no score yet, and close the run."""
        by_id = {case.id: case for case in cases}
        unscored = self.store.unscored(run_id)
        replies = [Reply(slot, by_id[slot[0]], it.value, it.ok) for slot, it in unscored.items()]
        if isinstance(scorer, JudgeScorer) and replies:
            # A case that was too long to send is so for the judge too, and the run would never end.
            samples = [(slot[0], it) for slot, it in unscored.items()]
            samples += [(r.case.id, it) for r in self.store.get(run_id).results for it in r.samples]
            unsent = {case_id for case_id, sample in samples if not sample.attempts}
            trials = judge.trials([case for case in cases if case.id not in unsent])
            known = [Reply((it.id, n), it, label, True) for n, it, label in trials]
            # The trials go first, so that a complete run has them all.
            failed = self._judge(run_id, self._new(run_id, known, scorer, fresh), scorer)
            if not failed:
                replies = self._new(run_id, replies, scorer, fresh)
                asks = {
                    r.slot for r in replies if r.answered and scorer.needs_a_call(r.case, r.value)
                }
                self._score(run_id, [it for it in replies if it.slot not in asks], scorer)
                failed = self._judge(run_id, [it for it in replies if it.slot in asks], scorer)
            trouble = trouble or failed
        else:
            self._score(run_id, self._new(run_id, replies, scorer, fresh), scorer)
        return self.store.close(run_id, trouble)

    def _new(self, run_id: str, replies: list[Reply], scorer: Scorer, fresh: bool) -> list[Reply]:
        """Those that are left, once the run has taken the scores that are stored already."""
        scores = ScoreStore(self.prompts.database)
        keys = {reply.slot: reply.key(scorer) for reply in replies}
        known = {} if fresh else scores.earlier(list(keys.values()))
        scores.add(run_id, [(slot, key, known[key]) for slot, key in keys.items() if key in known])
        return [reply for reply in replies if keys[reply.slot] not in known]

    def _score(self, run_id: str, replies: list[Reply], scorer: Scorer) -> None:
        for done, reply in enumerate(replies, 1):
            self.keep(run_id, reply, scorer)
            self.on_progress(Message("Scoring"), done, len(replies))

    def _judge(self, run_id: str, replies: list[Reply], scorer: JudgeScorer) -> Trouble | None:
        """Any failure of the judge is an outage: it says nothing about the reply."""
        pacer, scores = Pacer(scorer.layer, self.user), ScoreStore(self.prompts.database)
        troubles: list[Trouble | None] = []

        async def grade(reply: Reply) -> ControlPacket[Any]:
            asked = await asyncio.to_thread(judge.question, reply.case, reply.value)
            return await pacer.arun("", variables=asked)

        def keep(reply: Reply, packet: ControlPacket[Any]) -> None:
            if packet.ok:
                scores.add(run_id, [(reply.slot, reply.key(scorer), judge.tally_from(packet))])
            told = map(judge.failure_of, (packet, without_providers_words(packet)))
            troubles.append(None if packet.ok else Trouble(*told))
            self.on_progress(Message("Judging"), len(troubles), len(replies))

        run_until_stopped(run_each(replies, grade, concurrency=self.concurrency, on_result=keep))
        return next(filter(None, troubles), None)
