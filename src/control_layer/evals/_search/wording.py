"""Searching the wording with GEPA (Agrawal et al., 2025, arXiv:2507.19457).

A body meets a few cases, and the rewriter reads those that it failed. A rewrite that does better on
them is scored on other cases, which the rewriter does not read. Any body that is the best on one of
those may be rewritten next, and the best on average wins.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from gepa.core.result import GEPAResult

from control_layer._language.messages import Message, ngettext
from control_layer.evals._case import Case
from control_layer.evals._run import ScoredCase
from control_layer.evals._search.rewriter import rewrite
from control_layer.evals._search.trials import StoringRunner, Trials
from control_layer.prompts import Version

_BATCH = 4
_MOST_TRIES = 3
_FEWEST_TO_RANK, _MOST_TO_RANK = 4, 50
_SHARE_TO_RANK = 6
"""Ranking one body takes at most a sixth of the budget."""


@dataclass
class WordingSearch:
    """The adapter that GEPA calls. A candidate is `{"body": text}`."""

    trials: Trials
    rewriter: StoringRunner
    draft: Version
    _asked: Counter[object] = field(default_factory=Counter)
    """How often the rewriter was given each body with each set of failed cases."""
    tried: int = 0
    """Rewrites that kept the rules."""
    objection: str = ""
    """Why the last of the others did not. It may quote a case, so it is not for a fork's notes."""
    _error: Exception | None = None

    def best(self, cases: Sequence[Case]) -> str:
        """The draft's own body, unless another did better."""
        to_read, to_rank = self._dealt(cases)
        batch = min(_BATCH, len(to_read))
        a_round = 2 * batch + len(to_rank) + self.trials.most_for(self.draft)
        spent: list[int] = []
        # Rounds are free once each body has met each case, so the budget may never end them.
        patience = 2 * (len(to_read) // batch + 1)

        def is_over(gepa_state: object) -> bool:
            spent.append(self.trials.spent)
            is_idle = len(spent) > patience and spent[-1 - patience] == spent[-1]
            return bool(self._error) or self.trials.left < a_round or is_idle

        adapter: Any = self
        result: GEPAResult[Any, Any] = optimize(
            {"body": self.draft.body},
            trainset=list(to_read),
            valset=list(to_rank),
            adapter=adapter,
            reflection_minibatch_size=batch,
            stop_callbacks=is_over,
            logger=self,
            track_best_outputs=False,
        )
        if self._error:
            raise self._error
        return result.candidates[result.best_idx]["body"]

    def _dealt(self, cases: Sequence[Case]) -> tuple[Sequence[Case], Sequence[Case]]:
        """Those for the rewriter to read, and those to rank its rewrites on.

        Both need a share of the failures: without, one has nothing to mend and the other no way
        to show a gain. Where cases or failures are too few to share, both get them all.
        """
        size = min(max(self.trials.left // _SHARE_TO_RANK, _FEWEST_TO_RANK), _MOST_TO_RANK)
        if len(cases) < 2 * _FEWEST_TO_RANK:
            return cases, cases
        a_round = size + 2 * _BATCH + self.trials.most_for(self.draft)
        met = self.trials.score(self.draft, cases[: 2 * size])
        # A prompt that seldom fails needs more cases to show a failure.
        while (failed := sum(map(_can_be_mended, met))) < _FEWEST_TO_RANK and len(met) < len(cases):
            if self.trials.left < size + a_round * (1 + failed):
                break
            met = self.trials.score(self.draft, cases[: len(met) + size])
        met.sort(key=lambda it: (not _can_be_mended(it), it.f1))
        worst = [it.case for it in met[: 2 * size]] or list(cases[:1])
        return worst[::2], worst[:1] * (failed < 2) + worst[1::2]

    def note(self, *, is_better: bool) -> str:
        if not self._asked and any(map(_can_be_mended, self.trials.results(self.draft))):
            return Message("The wording is unchanged: the budget ran out before a rewrite.")
        if not self._asked:
            return Message("The wording is unchanged: the search met no failed case to learn from.")
        tries = ngettext(
            "{model} was asked for {count:,} rewrite, and {kept} kept the rules",
            "{model} was asked for {count:,} rewrites, and {kept} kept the rules",
            self._asked.total(),
            model=self.rewriter.model.name,
            kept=self.tried,
        )
        if is_better:
            return Message("Wording found by search: {tries}.", tries=tries)
        return Message("The wording is unchanged, as none did better: {tries}.", tries=tries)

    def evaluate(
        self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[ScoredCase, None]:
        """A case that the budget did not reach scores 0, so it wins nothing."""
        results = self.trials.score(replace(self.draft, body=candidate["body"]), batch)
        f1 = {result.case.id: result.f1 for result in results}
        return EvaluationBatch([None] * len(batch), [f1.get(case.id, 0) for case in batch], results)

    def make_reflective_dataset(
        self, candidate: object, batch: EvaluationBatch[ScoredCase, None], components: object
    ) -> dict[str, list[dict[str, ScoredCase]]]:
        failed = {it.case.id: it for it in batch.trajectories or () if _can_be_mended(it)}
        return {"body": [{"failed": result} for result in failed.values()]}

    def propose_new_texts(
        self,
        candidate: dict[str, str],
        dataset: Mapping[str, Sequence[Mapping[str, ScoredCase]]],
        components: object,
    ) -> dict[str, str]:
        if not (failed := [record["failed"] for record in dataset["body"]]):
            return {}
        occasion = candidate["body"], frozenset(it.case.id for it in failed)
        if (earlier := self._asked[occasion]) == _MOST_TRIES:
            return {}
        self._asked[occasion] += 1
        parent = replace(self.draft, body=candidate["body"])
        calls = len(self.trials.samples)
        try:
            body = rewrite(self.trials, self.rewriter, parent, failed, earlier)
        except Exception as error:  # GEPA would swallow it, be it an outage or a cancel
            self._error = error
            return {}
        self.tried += body is not None
        if body is None and len(self.trials.samples) > calls:
            self.objection = Message(
                "The last that was refused: {cause}", cause=self.trials.samples[-1].message
            )
        return {} if body is None else {"body": body}

    def log(self, message: str) -> None:
        """GEPA's own log would print prompts to standard output."""


def _can_be_mended(result: ScoredCase) -> bool:
    """No wording mends a case that never reached the model, as one that the guard blocked."""
    return result.f1 < 1 and bool(result.samples[0].replies)
