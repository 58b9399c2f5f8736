"""One version on one set of cases: what the model gave, and what that scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from statistics import fmean, median
from typing import Any

from control_layer._core.records import Hidden, Moment, exact_data
from control_layer._language.messages import Message, joined, ngettext
from control_layer.evals import _reports
from control_layer.evals._case import Case, report_of
from control_layer.evals._reports import Sample
from control_layer.evals._scoring.scorer import Scorer, score_with
from control_layer.evals._scoring.tally import OTHER_LABEL, OWN_LABEL, Counts, Tally, total
from control_layer.evals._statistics import confidence_report


@dataclass(frozen=True)
class ScoredCase:
    case: Case
    samples: Sequence[Sample]
    tallies: Sequence[Tally]
    """One for each sample."""

    @cached_property
    def counts(self) -> Counts:
        return total(tally.counts for tally in self.tallies)

    @cached_property
    def sample_f1s(self) -> list[float]:
        """A failed call gets 0 even where nothing was wanted."""
        return [t.counts.f1 * s.ok for s, t in zip(self.samples, self.tallies, strict=True)]

    @property
    def f1(self) -> float:
        return fmean(self.sample_f1s)

    @property
    def matched(self) -> Counter[str]:
        """How often each wanted item was given."""
        return Counter(mark for tally in self.tallies for mark in tally.matched)

    @property
    def unseen_failures(self) -> int:
        """Failed calls where nothing is wanted. They miss no item, so F1 does not see them."""
        return 0 if self.counts.wanted else sum(not sample.ok for sample in self.samples)

    def first(self, repeats: int) -> "ScoredCase":
        return ScoredCase(self.case, self.samples[:repeats], self.tallies[:repeats])

    def outcome(self) -> _reports.CaseOutcome:
        worst = self.sample_f1s.index(min(self.sample_f1s))
        sample, tally = self.samples[worst], self.tallies[worst]
        outcome: _reports.CaseOutcome = {
            "f1": self.f1,
            "actual": sample.value,
            "failure": None if sample.ok else joined([sample.failure_mode, sample.message], ": "),
            "missed": list(tally.missed),
            "extra": list(tally.extra),
            "audit_id": sample.audit_id,
        }
        if tally.judge:
            outcome["judge_audit_id"] = tally.judge["audit_id"]
        return outcome


@dataclass(frozen=True)
class CaseResult:
    case: Case
    samples: Sequence[Sample]
    f1: float
    _scored: ScoredCase = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        case, outcome = report_of(self.case), self._scored.outcome()
        report: _reports.CaseResult = {**case, **outcome, "samples": list(self.samples)}
        return exact_data(_reports.CaseResult, report)


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    version_id: str
    role: str
    setup: dict[str, Any]
    """The model and all else but the version that shapes a reply."""
    repeats: int
    left_out: dict[str, str]
    _scored: Hidden[Sequence[ScoredCase]]
    """With the critical cases that are left out of the figures, which the gate still guards."""
    missing: int
    """Samples that were never taken or never scored, as during an outage."""
    unscored: int
    """Those of the `missing` that have a reply."""
    scorer: _reports.ScoredBy
    _trials: Hidden[Sequence[tuple[int, Tally]]] = ()
    """Of a judge, each with its kind."""
    _figures: Hidden[Mapping[str, Any]] = field(default_factory=dict)
    """Those that an earlier release stored, where no scorer at hand gives them."""
    started_at: Moment
    started_by: str
    trouble: str = ""
    reused: int = 0
    """Samples that were there before the call that returned this run."""

    @cached_property
    def results(self) -> Sequence[CaseResult]:
        """For each case that has at least one sample."""
        return [CaseResult(it.case, it.samples, it.f1, it) for it in self._counted()]

    @property
    def complete(self) -> bool:
        return not self.missing

    @property
    def f1(self) -> float:
        return float(self.summary["f1"])

    @property
    def precision(self) -> float:
        return float(self.summary["precision"])

    @property
    def recall(self) -> float:
        return float(self.summary["recall"])

    @property
    def valid_rate(self) -> float:
        return float(self.summary["valid_rate"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        state = {"complete": self.complete, "missing": self.missing}
        return {**state, **summarise(self._counted()), **self.judging, **self._figures}

    @cached_property
    def judging(self) -> _reports.Figures:
        """What a judge cost, and how it did in its trials. Empty if there was none."""
        tallies = [*(t for it in self._scored for t in it.tallies), *(t for _, t in self._trials)]
        if not (calls := [tally.judge for tally in tallies if tally.judge]):
            return {}
        own, other = (
            [tally.counts.f1 == 1 for n, tally in self._trials if n == kind]
            for kind in (OWN_LABEL, OTHER_LABEL)
        )
        judge = _reports.Judging(
            calls=sum(call["calls"] for call in calls),
            input_tokens=sum(call["input_tokens"] for call in calls),
            output_tokens=sum(call["output_tokens"] for call in calls),
            cost=_sum_of([call["cost"] for call in calls]),
            own_labels=len(own),
            own_labels_passed=sum(own),
            other_labels=len(other),
            other_labels_passed=sum(other),
        )
        return {"judge": judge}

    def to_dict(self) -> dict[str, Any]:
        results = [result.to_dict() for result in self.results]
        return exact_data(Run, self) | self.summary | {"results": results}

    def scored_again(self, scorer: Scorer, known_as: _reports.ScoredBy) -> "Run":
        """In memory only."""
        scored = [
            replace(
                it,
                tallies=[score_with(scorer, it.case, s.value, answered=s.ok) for s in it.samples],
            )
            for it in self._scored
        ]
        return replace(self, scorer=known_as, _scored=scored, _trials=(), _figures={})

    def _counted(self) -> list[ScoredCase]:
        return [it for it in self._scored if it.case.id not in self.left_out]


def summarise(results: Sequence[ScoredCase]) -> _reports.Figures:
    samples = [sample for result in results for sample in result.samples]
    tallies = [tally for result in results for tally in result.tallies]
    # With no value at all, having missed nothing is no merit.
    answered = any(sample.ok for sample in samples)
    counts = total(result.counts for result in results) if answered else Counts(wanted=1)
    groups = sorted({group for tally in tallies for group in tally.by_group})

    def share(passed: Sequence[bool]) -> float:
        return fmean(passed) if passed else 0.0

    return {
        "cases": len(results),
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
        "valid_rate": share([sample.ok for sample in samples]),
        "first_attempt_valid_rate": share([s.ok and len(s.replies) == 1 for s in samples]),
        "exact_match": share([f1 == 1 for result in results for f1 in result.sample_f1s]),
        "by_field": {
            g: total(t.by_group[g] for t in tallies if g in t.by_group).to_dict() for g in groups
        },
        "confidence": confidence_report([it for tally in tallies for it in tally.confidences]),
        "failures": dict(Counter(sample.failure_mode for sample in samples if not sample.ok)),
        "calls": sum(sample.attempts for sample in samples),
        "input_tokens": sum(sample.input_tokens for sample in samples),
        "output_tokens": sum(sample.output_tokens for sample in samples),
        "cost": _sum_of([sample.cost for sample in samples]),
        "median_latency_ms": median(s.latency_ms for s in samples) if samples else None,
    }


def _sum_of(costs: Sequence[Decimal | None]) -> Decimal | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known, Decimal()) if known else None


def what_is_missing(missing: int, unscored: int) -> str:
    calls = ngettext(
        "{count:,} call got no answer", "{count:,} calls got no answer", missing - unscored
    )
    scores = ngettext("{count:,} answer got no score", "{count:,} answers got no score", unscored)
    if unscored and missing > unscored:
        return Message("{first} and {second}", first=calls, second=scores)
    return scores if unscored else calls if missing else ""
