"""Two runs, paired case by case, and the gate that a promotion passes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from control_layer._language.messages import Message, joined, ngettext
from control_layer.evals import _reports
from control_layer.evals._case import report_of
from control_layer.evals._run import Run, ScoredCase, summarise, what_is_missing
from control_layer.evals._scoring.tally import Counts
from control_layer.evals._statistics import FEWEST_CASES, PermutationTest, weigh
from control_layer.prompts import Version

_Pair = tuple[ScoredCase, ScoredCase]

_SAME = 1e-9
RESUME = Message("Once the model answers, run it again to finish.")
_UNRECORDED = Message(
    "One version comes from a search whose cases are not recorded here. If it saw these, they "
    "favour it: compare on new ones."
)
_UNLIKE = Message(
    "The two runs were scored differently. Score each again, or compare their versions."
)


@dataclass(frozen=True)
class Searched:
    """What would favour one of two versions, since a search that made it saw it."""

    cases: Mapping[str, str] = field(default_factory=dict)
    """By id, with the reason."""
    is_known: bool = True


@dataclass(frozen=True)
class Comparison:
    old: Run
    new: Run
    _searched: Searched = field(default_factory=Searched)

    @cached_property
    def _left_out(self) -> dict[str, str]:
        return {**self._searched.cases, **self.old.left_out, **self.new.left_out}

    @property
    def is_scored_alike(self) -> bool:
        return self.old.scorer["id"] == self.new.scorer["id"] != ""

    @cached_property
    def _met(self) -> list[_Pair]:
        """Cases that both runs saw in full, with those that the old one left out last."""
        olds, news = self.old._scored, self.new._scored  # noqa: SLF001
        new = {result.case.id: result for result in news if self.is_scored_alike}
        repeats = min(self.old.repeats, self.new.repeats)
        return [
            (before.first(repeats), after.first(repeats))
            for before in sorted(olds, key=lambda it: it.case.id in self.old.left_out)
            if (after := new.get(before.case.id))
            and replace(after.case, critical=before.case.critical) == before.case
            and min(len(before.samples), len(after.samples)) >= repeats
        ]

    @cached_property
    def _pairs(self) -> list[_Pair]:
        """Those that are scored. One that is an example of either version is scored in neither."""
        return [pair for pair in self._met if pair[0].case.id not in self._left_out]

    @cached_property
    def _objection(self) -> PermutationTest | None:
        """Where failures that F1 does not see have grown, they are weighed case by case too."""
        grown = sum(new.unseen_failures - old.unseen_failures for old, new in self._pairs)
        if grown <= 0 or self._test.verdict == "worse":
            return None
        by_case = weigh([(Counts(a.f1, 1, 1), Counts(b.f1, 1, 1)) for a, b in self._pairs])
        if self.difference <= _SAME:
            return by_case if by_case.verdict == "worse" else None
        return None if by_case.verdict == "better" else by_case

    @cached_property
    def _test(self) -> PermutationTest:
        return weigh([(before.counts, after.counts) for before, after in self._pairs])

    @property
    def complete(self) -> bool:
        return self.old.complete and self.new.complete

    @property
    def verdict(self) -> _reports.Verdict:
        """`better`, `worse` or `unclear`, of the new version."""
        return (self._objection or self._test).verdict if self.complete else "unclear"

    @property
    def difference(self) -> float:
        return self._test.difference

    @property
    def critical_regressions(self) -> list[str]:
        return [after.case.id for _, after in self._regressed if after.case.critical]

    @property
    def explanation(self) -> str:
        return joined([self._finding, *[_UNRECORDED] * (not self._searched.is_known)], " ")

    @property
    def _finding(self) -> str:
        test, size = self._test, len(self._pairs)
        if not self.complete:
            trouble = self.old.trouble or self.new.trouble or Message("a run was not finished")
            lacks = what_both_lack(self)
            return Message(
                "Incomplete: {lacks} ({trouble}). {advice}",
                lacks=lacks,
                trouble=trouble,
                advice=RESUME,
            )
        if not self.is_scored_alike:
            return _UNLIKE
        if not size:
            return Message("The two runs have no case in common.")
        if (objection := self._objection) and self.difference <= _SAME:
            return Message(
                "More calls fail where nothing is wanted, which F1 does not count. "
                "With them, the mean score of a case changes by {mean:+.3f}.",
                mean=objection.difference,
            )
        if test.cases_needed is None:
            return ngettext(
                "The two score the same on {count:,} case.",
                "The two score the same on {count:,} cases.",
                size,
            )
        change = Message("F1 is {by:.3f} lower", by=abs(self.difference))
        if self.difference > 0:
            change = Message("F1 is {by:.3f} higher", by=self.difference)
        if objection:
            return Message(
                "{change}, but more calls fail where nothing is wanted, which F1 does not count. "
                "With them, the mean score of a case changes by {mean:+.3f}.",
                change=change,
                mean=objection.difference,
            )
        if self.verdict != "unclear":
            return ngettext(
                "{change} on {count} case, which is more than chance (p = {chance:.2g}).",
                "{change} on {count} cases, which is more than chance (p = {chance:.2g}).",
                size,
                change=change,
                chance=min(test.p_better, test.p_worse),
            )
        doubt = ngettext(
            "{change}, but on {count} case that could be chance.",
            "{change}, but on {count} cases that could be chance.",
            size,
            change=change,
        )
        if size < FEWEST_CASES:
            doubt = Message(
                "{change}, but with fewer than {fewest} cases nothing can be proved.",
                change=change,
                fewest=FEWEST_CASES,
            )
        needed = ngettext(
            "About {count} case would settle it.",
            "About {count} cases would settle it.",
            test.cases_needed,
        )
        return joined([doubt, needed], " ")

    def to_dict(self) -> dict[str, Any]:
        old, new = (summarise([pair[side] for pair in self._pairs]) for side in (0, 1))
        paid, pays = old["cost"], new["cost"]
        tested = self._objection or self._test
        report: _reports.Comparison = {
            "verdict": self.verdict,
            "difference": self.difference,
            "interval": list(self._test.interval),
            "p_value": tested.p_better if tested.difference >= 0 else tested.p_worse,
            "cases": len(self._pairs),
            "repeats": min(self.old.repeats, self.new.repeats),
            "model": self.new.setup["model"],
            "runs": [self.old.id, self.new.id],
            "explanation": self.explanation,
            "complete": self.complete,
            "cases_needed": self._test.cases_needed if self.verdict == "unclear" else None,
            "old": _side(self.old, old),
            "new": _side(self.new, new),
            "reused": self.old.reused + self.new.reused * (self.old is not self.new),
            "cost_change": None if paid is None or pays is None else pays - paid,
            "token_change": sum(new[k] - old[k] for k in ("input_tokens", "output_tokens")),
            "critical_regressions": self.critical_regressions,
            "regressed": [_side_by_side(*pair) for pair in self._regressed],
            "improved": [_side_by_side(*pair) for pair in self._improved],
            "left_out": self._left_out,
        }
        return dict(report)

    @cached_property
    def _regressed(self) -> list[_Pair]:
        """Scored cases, and critical ones whether they are scored or not."""
        guarded = [pair for pair in self._met if pair[1].case.critical]
        others = [pair for pair in self._pairs if not pair[1].case.critical]
        return _by_weight([pair for pair in (*guarded, *others) if _has_regressed(*pair)])

    @property
    def _improved(self) -> list[_Pair]:
        return _by_weight(
            [(a, b) for a, b in self._pairs if b.f1 - a.f1 > _SAME and not _has_regressed(a, b)]
        )


def what_both_lack(comparison: Comparison) -> str:
    runs = {run.id: run for run in (comparison.old, comparison.new)}.values()
    return what_is_missing(sum(run.missing for run in runs), sum(run.unscored for run in runs))


def trade_in_words(report: Mapping[str, Any]) -> str:
    """Whether another model will do. Empty unless the runs are of one version on two models."""
    old, new = report["old"], report["new"]
    if old["version_id"] != new["version_id"] or old["model"] == new["model"]:
        return ""
    if not (report["complete"] and report["cases"]):
        return ""
    models = {"old": old["model"], "new": new["model"]}
    cost = Message("The price of one or both is not known.")
    if old["cost"] and new["cost"] is not None:
        cost = Message(
            "{new} costs {share:.0%} of what {old} does.", share=new["cost"] / old["cost"], **models
        )
    elif report["cost_change"] is not None:
        cost = Message("{old} costs nothing, and {new} ${cost:.4f}.", cost=new["cost"], **models)
    latency = Message(
        "The median latency goes from {old:,.0f} ms to {new:,.0f} ms.",
        old=old["median_latency_ms"],
        new=new["median_latency_ms"],
    )
    low, high = report["interval"]
    # That no difference was proved does not prove that there is none.
    risk = Message("These cases leave room for a loss of up to {loss:.3f} in F1.", loss=-low)
    if report["cases"] < FEWEST_CASES or high - low < _SAME:
        risk = Message("More cases may show a loss in F1 that these do not.")
    is_unclear = report["verdict"] == "unclear" and low <= 0
    return joined([cost, latency, *[risk] * is_unclear], " ")


def _side(run: Run, figures: _reports.Figures) -> _reports.ComparedRun:
    return {
        "run_id": run.id,
        "version_id": run.version_id,
        "model": run.setup["model"],
        "scorer": run.scorer,
        **figures,
        **run.judging,
    }


def _has_regressed(before: ScoredCase, after: ScoredCase) -> bool:
    """In a critical case, mending one item does not make up for breaking another."""
    lost_an_item = after.case.critical and bool(before.matched - after.matched)
    return before.f1 - after.f1 > _SAME or lost_an_item


def _by_weight(pairs: list[_Pair]) -> list[_Pair]:
    """Critical cases first, then by the size of the change."""
    return sorted(pairs, key=lambda p: (not p[1].case.critical, -abs(p[1].f1 - p[0].f1)))


def _side_by_side(before: ScoredCase, after: ScoredCase) -> _reports.ChangedCase:
    return {**report_of(after.case), "old": before.outcome(), "new": after.outcome()}


def _regression(comparison: Comparison) -> str:
    """Why the new version cannot be said to be no worse, or nothing."""
    if not comparison.complete:
        return Message("An incomplete run cannot pass the gate.")
    if not comparison.is_scored_alike:
        return _UNLIKE
    if not comparison._pairs:  # noqa: SLF001
        return Message(
            "No case is left that is an example of neither version, and that no search saw."
        )
    if critical := comparison.critical_regressions:
        return Message("Critical cases regressed: {ids}.", ids=", ".join(critical))
    return Message("It is worse than the active version.") if comparison.verdict == "worse" else ""


def refusal(comparison: Comparison, *, accept_unclear: bool) -> str:
    """The gate: why this evidence does not allow an activation, or nothing."""
    if reason := _regression(comparison):
        return reason
    objection = comparison._objection  # noqa: SLF001
    if objection and objection.difference <= _SAME:
        return Message("Its failed calls outweigh its gain.")
    if comparison.difference <= _SAME:
        return Message("It scores no higher than the active version.")
    return (
        ""
        if comparison.verdict == "better" or accept_unclear
        else Message("The gain is not proved.")
    )


@dataclass(frozen=True)
class Check:
    comparison: Comparison
    """Of the draft, against the active version."""
    min_f1: float = 0

    @cached_property
    def objection(self) -> str:
        """Why it did not pass. Empty if it did."""
        if reason := _regression(self.comparison):
            return reason
        f1 = self.comparison.new.f1
        if self.min_f1 - f1 <= _SAME:
            return ""
        return Message("F1 is {f1:.3f}, below the floor of {floor:g}.", f1=f1, floor=self.min_f1)

    @property
    def passed(self) -> bool:
        return not self.objection

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "objection": self.objection, **self.comparison.to_dict()}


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


@dataclass(frozen=True)
class Improvement:
    version: Version
    """The fork with the best that was found. It is not active."""
    comparison: Comparison
    """Against the active version, on cases that the search never saw."""
    search_calls: int
    """With retries and rewrites."""
    search_reused: int
    """Of those, how many were not made, since their replies were stored from before."""
    search_cost: Decimal | None
    wording_diff: str
    """A unified diff of the body, or nothing if it is the same."""

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "comparison"}
        return own | {"version": self.version.to_dict()} | self.comparison.to_dict()
