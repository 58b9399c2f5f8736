"""The JSON of cases, runs and comparisons. It is flatter than the classes that it tells of.

The code builds these types, and the API's description is derived from them.
"""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired

from pydantic import WithJsonSchema
from typing_extensions import TypedDict

from control_layer._core.records import Dollars
from control_layer._language.messages import in_every_language, restored
from control_layer.prompts import Version
from control_layer.prompts._content import Example

Verdict = Literal["better", "worse", "unclear"]


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One call on one case. Its fields are stored, so they only grow."""

    ok: bool
    value: Any
    failure_mode: str
    message: str
    attempts: int
    replies: list[str]
    input_tokens: int
    output_tokens: int
    cost: Dollars | None
    latency_ms: float
    audit_id: str


class CaseFile(TypedDict):
    name: str
    data: str
    """Base64."""


class ScoredBy(TypedDict):
    """Scores can be compared only if the `id` is the same."""

    id: str
    name: str
    instead_of: NotRequired[str]
    """The version's own scoring, where a comparison set it aside."""


class _JudgeUsage(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: Dollars | None


class JudgeCall(_JudgeUsage):
    audit_id: str


class Judging(_JudgeUsage):
    """With its trials: it should pass a case's own label, and not that of another case."""

    own_labels: int
    own_labels_passed: int
    other_labels: int
    other_labels_passed: int


def to_store(sample: Sample) -> dict[str, Any]:
    """Why it failed is kept in every language."""
    return vars(sample) if sample.ok else vars(sample) | {"said": in_every_language(sample.message)}


def sample_of(stored: dict[str, Any]) -> Sample:
    sample = Sample(**{name: value for name, value in stored.items() if name != "said"})
    if "said" in stored:
        sample = replace(sample, message=restored(stored["said"]))
    return sample if sample.cost is None else replace(sample, cost=Decimal(str(sample.cost)))


class Case(Example):
    id: str
    history: NotRequired[list[dict[str, Any]]]
    files: NotRequired[list[CaseFile]]
    deps: NotRequired[Any]
    critical: NotRequired[bool]


class CaseOutcome(TypedDict):
    """The mean F1 of a case's samples, and the worst of them."""

    f1: float
    actual: Any
    failure: str | None
    missed: list[str]
    extra: list[str]
    audit_id: str
    judge_audit_id: NotRequired[str]


class CaseResult(Case, CaseOutcome):
    samples: list[Sample]


class ChangedCase(Case):
    old: CaseOutcome
    new: CaseOutcome


class Figures(TypedDict, total=False):
    cases: int
    precision: float
    recall: float
    f1: float
    valid_rate: float
    first_attempt_valid_rate: float
    exact_match: float
    by_field: dict[str, dict[str, float]]
    confidence: dict[str, float | None] | None
    failures: dict[str, int]
    calls: int
    input_tokens: int
    output_tokens: int
    cost: Dollars | None
    median_latency_ms: float | None
    judge: Judging


class EvalRun(Figures):
    """The figures are there once it is `complete`."""

    id: str
    version_id: str
    role: str
    setup: dict[str, Any]
    repeats: int
    started_at: Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
    started_by: str
    scorer: ScoredBy
    done: int
    total: int
    partial: bool
    """Its cases were not the role's whole set, but those that a search held out, or others."""
    complete: bool
    missing: NotRequired[int]
    unscored: NotRequired[int]
    trouble: NotRequired[str]


class ComparedRun(Figures):
    run_id: str
    version_id: str
    model: str
    scorer: ScoredBy


class Evidence(TypedDict):
    """What a promotion's activation keeps."""

    verdict: Verdict
    difference: float
    interval: list[float]
    p_value: float
    cases: int
    repeats: int
    model: str
    runs: list[str]


class Comparison(Evidence):
    explanation: str
    complete: bool
    cases_needed: int | None
    old: ComparedRun
    new: ComparedRun
    reused: int
    cost_change: Dollars | None
    token_change: float
    critical_regressions: list[str]
    regressed: list[ChangedCase]
    improved: list[ChangedCase]
    left_out: dict[str, str]


class Promotion(Comparison):
    activated: bool
    refusal: str


class Check(Comparison):
    passed: bool
    objection: str


class Improvement(Comparison):
    version: Version
    search_calls: int
    search_reused: int
    """Of `search_calls`, those whose replies were stored from before."""
    search_cost: Dollars | None
    wording_diff: str
