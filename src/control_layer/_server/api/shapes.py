"""What the API gives back, for its OpenAPI description. The tests hold every response to it."""

import datetime
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from control_layer._core.results import FailureMode, RetryStrategy


class Example(TypedDict):
    input: NotRequired[str]
    variables: NotRequired[dict[str, Any]]
    expected: Any


class Version(TypedDict):
    id: str
    role: str
    name: str
    parent_id: str | None
    is_active: bool
    created_at: datetime.datetime
    created_by: str
    notes: str
    body: str
    schema: dict[str, Any] | None
    examples: list[Example]
    settings: dict[str, Any]


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class ActiveVersion(Version):
    """The version as stored, and as the `messages` that a model is sent, placeholders left in."""

    variables: list[str]
    messages: list[Message]


class Role(TypedDict):
    role: str
    active_version_id: str | None
    versions: int


class Activation(TypedDict):
    number: int
    role: str
    version_id: str
    previous_id: str | None
    kind: Literal["first", "manual", "rollback", "promotion"]
    gate: Literal["ungated", "better", "accepted_unclear"]
    forced: bool
    evidence: dict[str, Any] | None
    reason: str
    activated_at: datetime.datetime
    activated_by: str


class Difference(TypedDict):
    old: str
    new: str
    diff: str


class Lint(TypedDict):
    warnings: list[str]
    tokens: dict[str, int]


class Validation(TypedDict):
    passed: bool
    failure_mode: FailureMode
    message: str
    score: float
    value: Any


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    cost: float | None


class Packet(TypedDict):
    """The end of a call. Use `value` only if `ok`."""

    ok: bool
    value: Any
    response: str
    failure_mode: FailureMode
    validation: Validation
    retry_after: float | None
    attempts: int
    strategy_used: RetryStrategy
    answered_by: str | None
    repairs: list[str]
    flags: list[str]
    truncated: bool
    usage: Usage
    total_latency_ms: float
    prompt_version: str | None
    audit_id: str


class Case(Example):
    id: str
    critical: NotRequired[bool]


class GoldenSet(TypedDict):
    role: str
    cases: int


class Imported(TypedDict):
    role: str
    imported: int
    unchanged: int


class EvalRun(TypedDict):
    """The figures are there once it is `complete`."""

    id: str
    version_id: str
    role: str
    setup: dict[str, Any]
    repeats: int
    started_at: datetime.datetime
    started_by: str
    done: int
    total: int
    complete: bool
    trouble: NotRequired[str]
    cases: NotRequired[int]
    precision: NotRequired[float]
    recall: NotRequired[float]
    f1: NotRequired[float]
    valid_rate: NotRequired[float]


class CaseOutcome(TypedDict):
    f1: float
    actual: Any
    failure: str | None
    audit_id: str


class CaseResult(Case, CaseOutcome):
    samples: list[dict[str, Any]]


class ChangedCase(Case):
    old: CaseOutcome
    new: CaseOutcome


class Comparison(TypedDict):
    verdict: Literal["better", "worse", "unclear"]
    explanation: str
    difference: float
    interval: list[float]
    p_value: float
    cases: int
    cases_needed: int | None
    repeats: int
    model: str
    reused: int
    cost_change: float | None
    token_change: float
    complete: bool
    old: dict[str, Any]
    new: dict[str, Any]
    critical_regressions: list[str]
    regressed: list[ChangedCase]
    improved: list[ChangedCase]


class Promotion(Comparison):
    activated: bool
    refusal: str


class Improvement(Comparison):
    version: Version
    search_calls: int


class Row(TypedDict):
    """Amounts are decimal strings."""

    id: str
    name: str
    quantity: str
    unit: str
    unit_price: str
    billing: Literal["monthly", "one_time"]


class Op(TypedDict):
    op: Literal["ADD", "UPDATE", "DELETE", "UNRESOLVED"]
    target_id: NotRequired[str]
    fields: NotRequired[dict[str, str]]
    effective_date: NotRequired[datetime.date]
    reason: NotRequired[str]
    candidates: NotRequired[list[str]]
    source_quote: str
    confidence: NotRequired[float]


class Proposal(TypedDict):
    mode: Literal["patch", "full_replace"]
    ops: list[Op]


class Change(TypedDict):
    op: Literal["ADD", "UPDATE", "DELETE"]
    row_id: str
    before: Row | None
    after: Row | None
    fields: list[str]
    effective_date: datetime.date | None


class Event(Change):
    number: int
    contract: str
    document_id: str
    source_quote: str
    quote_start: int | None
    quote_end: int | None
    confidence: float | None
    prompt_version: str | None
    model: str | None
    audit_id: str | None
    approved_by: str | None
    question_id: str | None
    reverses: int | None
    recorded_at: datetime.datetime


class Contract(TypedDict):
    name: str
    created_at: datetime.datetime
    applied: int
    held: int
    open_questions: int


class Specification(TypedDict):
    contract: str
    as_of: datetime.date | None
    currency: str | None
    vat_basis: str | None
    rows: list[Row]
    monthly_total: str
    one_time_total: str


DocumentStatus = Literal["pending", "applied", "held", "failed", "rejected", "undone", "resent"]
QuestionStatus = Literal["open", "resolved", "dismissed", "withdrawn"]


class Document(TypedDict):
    id: str
    contract: str
    filename: str
    date: datetime.date
    status: DocumentStatus
    role: str | None
    proposal: Proposal | None
    reasons: list[str]
    corrected: bool
    prompt_version: str | None
    model: str | None
    audit_id: str | None
    received_at: datetime.datetime
    received_by: str
    decided_at: datetime.datetime | None
    decided_by: str | None
    note: str


class DocumentWithText(Document):
    text: str


class DocumentCall(TypedDict):
    prompt_version: str | None
    audit_id: str
    variables: dict[str, str]
    attempts: list[dict[str, Any]]


class Question(TypedDict):
    id: str
    contract: str
    document_id: str
    source_quote: str
    reason: str
    candidates: list[str]
    status: QuestionStatus
    asked_at: datetime.datetime
    decided_at: datetime.datetime | None
    decided_by: str | None
    note: str


class Outcome(TypedDict):
    """What became of a document or, in a dry run or a review, what would."""

    status: str
    document_id: str | None
    contract: str
    mode: str | None
    ops: list[Op]
    changes: list[Change]
    reasons: list[str]
    dry_run: bool


JobKind = Literal["document", "eval_run", "eval_compare", "eval_promote", "eval_improve"]
JobStatus = Literal["queued", "running", "cancelling", "done", "failed", "cancelled"]


class Job(TypedDict):
    """`done` of `total` is the progress of `step`. A list of jobs has no results."""

    id: str
    kind: JobKind
    arguments: dict[str, Any]
    status: JobStatus
    step: str
    done: int
    total: int
    result: Outcome | EvalRun | Promotion | Improvement | Comparison | None
    error: str | None
    starts: int
    created_at: datetime.datetime
    created_by: str
    started_at: datetime.datetime | None
    finished_at: datetime.datetime | None


KeyRole = Literal["caller", "editor", "admin"]


class Key(TypedDict):
    id: str
    name: str
    role: KeyRole
    created_at: datetime.datetime
    created_by: str
    revoked_at: datetime.datetime | None
    revoked_by: str | None


class KeyWithSecret(Key):
    key: str


class Removal(TypedDict):
    number: int
    kind: Literal["version", "golden_case"]
    role: str
    content: dict[str, Any]
    removed_at: datetime.datetime
    removed_by: str


CircuitState = Literal["closed", "open", "half_open"]


class CallRow(TypedDict):
    audit_id: str
    timestamp: datetime.datetime
    model: str
    answered_by: str | None
    role: str | None
    prompt_version: str | None
    user: str | None
    ok: bool
    outcome: str
    attempts: int
    latency_ms: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None


class CallSteps(TypedDict):
    audit_id: str
    steps: list[dict[str, Any]]


class Figures(TypedDict):
    calls: int
    passed: int
    passed_by_fallback: int
    pass_rate: float
    pass_rate_without_fallbacks: float
    outcomes: dict[str, int]
    failure_distribution: dict[str, int]
    p50_ms: float | None
    p90_ms: float | None
    p99_ms: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None


class Point(Figures):
    start: datetime.datetime
    minutes: int
