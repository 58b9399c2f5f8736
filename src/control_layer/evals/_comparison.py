"""Two runs, paired case by case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from control_layer.evals._run import CaseResult, Run, summarise
from control_layer.evals._statistics import FEWEST_CASES, Evidence, weigh

_SAME = 1e-9


@dataclass(frozen=True)
class Comparison:
    old: Run
    new: Run

    @cached_property
    def _pairs(self) -> list[tuple[CaseResult, CaseResult]]:
        """Cases that both runs saw in full. One that is an example of either is in neither."""
        new = {result.case.id: result for result in self.new.results}
        repeats = min(self.old.repeats, self.new.repeats)
        return [
            (before.first(repeats), after.first(repeats))
            for before in self.old.results
            if (after := new.get(before.case.id))
            and replace(after.case, critical=before.case.critical) == before.case
            and min(len(before.samples), len(after.samples)) >= repeats
        ]

    @cached_property
    def _evidence(self) -> Evidence:
        return weigh([(before.counts, after.counts) for before, after in self._pairs])

    @property
    def complete(self) -> bool:
        return self.old.complete and self.new.complete

    @property
    def verdict(self) -> str:
        """`better`, `worse` or `unclear`, of the new version."""
        return self._evidence.verdict if self.complete else "unclear"

    @property
    def difference(self) -> float:
        return self._evidence.difference

    @property
    def critical_regressions(self) -> list[str]:
        """The old version was shown the answer to its own examples, so those must be right."""
        return [after.case.id for _, after in self._changed(-1) if after.case.critical] + [
            after.case.id
            for after in self.new.results
            if after.case.critical and after.case.id in self.old.left_out and after.f1 < 1
        ]

    @property
    def explanation(self) -> str:
        evidence, size = self._evidence, len(self._pairs)
        if not self.complete:
            trouble = self.old.trouble or self.new.trouble or "a run was not finished"
            missing = self.old.missing + self.new.missing
            return (
                f"Incomplete: {missing} calls have no answer ({trouble}). Run it again to finish."
            )
        if not size:
            return "The two runs have no case in common."
        if evidence.cases_needed is None:
            return f"The two versions score the same on {size} cases."
        change = f"F1 is {abs(self.difference):.3f} {'higher' if self.difference > 0 else 'lower'}"
        if self.verdict != "unclear":
            chance = min(evidence.p_better, evidence.p_worse)
            return f"{change} on {size} cases, which is more than chance (p = {chance:.2g})."
        doubt = (
            f"with fewer than {FEWEST_CASES} cases nothing can be proved"
            if size < FEWEST_CASES
            else f"on {size} cases that could be chance"
        )
        advice = " Or read the cases, and promote with --accept-unclear." * (self.difference > 0)
        return (
            f"{change}, but {doubt}. About {evidence.cases_needed} cases would settle it.{advice}"
        )

    def to_dict(self) -> dict[str, Any]:
        old, new = (summarise([pair[side] for pair in self._pairs]) for side in (0, 1))
        priced = old["cost"] is not None and new["cost"] is not None
        return self._record() | {
            "explanation": self.explanation,
            "complete": self.complete,
            "cases_needed": self._evidence.cases_needed if self.verdict == "unclear" else None,
            "old": {"run_id": self.old.id, "version_id": self.old.version_id, **old},
            "new": {"run_id": self.new.id, "version_id": self.new.version_id, **new},
            "cost_change": new["cost"] - old["cost"] if priced else None,
            "token_change": sum(new[k] - old[k] for k in ("input_tokens", "output_tokens")),
            "critical_regressions": self.critical_regressions,
            "regressed": [_side_by_side(*pair) for pair in self._changed(-1)],
            "improved": [_side_by_side(*pair) for pair in self._changed(+1)],
            "left_out": self.old.left_out | self.new.left_out,
        }

    def _record(self) -> dict[str, Any]:
        """What an activation keeps as its evidence."""
        return {
            "verdict": self.verdict,
            "difference": self.difference,
            "interval": list(self._evidence.interval),
            "p_value": self._evidence.p_better if self.difference >= 0 else self._evidence.p_worse,
            "cases": len(self._pairs),
            "repeats": min(self.old.repeats, self.new.repeats),
            "model": self.new.setup["model"],
            "runs": [self.old.id, self.new.id],
        }

    def _changed(self, sign: int) -> Sequence[tuple[CaseResult, CaseResult]]:
        """Critical cases first, then by the size of the change."""
        changed = [(a, b) for a, b in self._pairs if sign * (b.f1 - a.f1) > _SAME]
        return sorted(changed, key=lambda p: (not p[1].case.critical, -abs(p[1].f1 - p[0].f1)))


def _side_by_side(before: CaseResult, after: CaseResult) -> dict[str, Any]:
    return after.case.to_dict() | {"old": before.outcome(), "new": after.outcome()}


@dataclass(frozen=True)
class Promotion:
    comparison: Comparison
    refusal: str
    """Why the version was not activated. Empty if it was."""

    @property
    def activated(self) -> bool:
        return not self.refusal

    def to_dict(self) -> dict[str, Any]:
        return {"activated": self.activated, "refusal": self.refusal, **self.comparison.to_dict()}


def refusal(comparison: Comparison, *, accept_unclear: bool) -> str:
    """The gate: why this evidence does not allow an activation, or nothing."""
    if not comparison.complete:
        return "An incomplete run cannot pass the gate."
    if not comparison._pairs:
        return "No case is left that is an example of neither version."
    if critical := comparison.critical_regressions:
        return f"Critical cases regressed: {', '.join(critical)}."
    if comparison.verdict == "worse":
        return "It is worse than the active version."
    if comparison.difference <= _SAME:
        return "It scores no higher than the active version."
    return "" if comparison.verdict == "better" or accept_unclear else "The gain is not proved."
