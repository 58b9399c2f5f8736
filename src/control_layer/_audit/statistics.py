"""Figures over any number of audit lines, in one pass and in bounded memory."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from control_layer._audit.steps import FALLBACK, PASSED, Step, is_final, read_moment, read_step
from control_layer._core.costs import OtherCosts, added
from control_layer._core.records import Dollars

_PERCENTILES = (50, 90, 95, 99)
_MAX_OPEN_CALLS = 100_000
_SHORT_ID = re.compile(r"[0-9a-f]{4}[0-9a-f-]*")
_ID_LENGTH = 36


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """What the files and the database both tell of a selection of calls."""

    calls: int
    passed: int
    passed_by_fallback: int
    pass_rate: float
    """From 0 to 1, and 0 without calls."""
    pass_rate_without_fallbacks: float
    failure_distribution: dict[str, int]
    """Failed steps by mode, those that a retry made good included."""
    input_tokens: int
    output_tokens: int
    cost: Dollars | None
    other_costs: OtherCosts = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditStats(Figures):
    records: int
    damaged_lines: int
    latency_ms: dict[str, float]


@dataclass(slots=True)
class Counts:
    """The figures that add up: calls by outcome, and failures, tokens and cost of steps."""

    outcomes: dict[str, int] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal | None = None
    other_costs: dict[str, Decimal] = field(default_factory=dict)

    def add_step(self, step: Step) -> None:
        self._spend(step)
        if step.failure is not None:
            self.failures[step.failure] = self.failures.get(step.failure, 0) + 1

    def add_call(self, outcome: str) -> None:
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1

    def merge(self, other: "Counts") -> None:
        self._spend(other)
        for ours, theirs in (self.outcomes, other.outcomes), (self.failures, other.failures):
            for name, count in theirs.items():
                ours[name] = ours.get(name, 0) + count

    def figures(self) -> dict[str, Any]:
        calls = sum(self.outcomes.values())
        direct, by_fallback = self.outcomes.get(PASSED, 0), self.outcomes.get(FALLBACK, 0)
        return {
            "calls": calls,
            "passed": direct + by_fallback,
            "passed_by_fallback": by_fallback,
            "pass_rate": (direct + by_fallback) / calls if calls else 0.0,
            "pass_rate_without_fallbacks": direct / calls if calls else 0.0,
            "failure_distribution": dict(Counter(self.failures).most_common()),
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cost": self.cost,
            "other_costs": self.other_costs,
        }

    def _spend(self, other: "Step | Counts") -> None:
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        if other.cost is not None:
            self.cost = other.cost + (self.cost or 0)
        if other.other_costs:
            self.other_costs = added(self.other_costs, other.other_costs)


@dataclass(frozen=True, slots=True)
class Selection:
    """From `since`, up to but without `until`. None selects everything."""

    since: datetime | None = None
    until: datetime | None = None
    model: str | None = None
    prompt_version: str | None = None

    def has_time_and_version_of(self, record: Mapping[str, Any]) -> bool:
        if self.since or self.until:
            moment = read_moment(record)
            if moment is None or moment < (self.since or moment):
                return False
            if self.until and moment >= self.until:
                return False
        wanted, version = self.prompt_version, str(record.get("prompt_version"))
        if wanted is None or wanted == version:
            return True
        is_short_id = len(version) == _ID_LENGTH and _SHORT_ID.fullmatch(wanted) is not None
        return is_short_id and version.startswith(wanted)


class _Latencies:
    """Counts values by their first four digits: at most 9,000 counters for a power of ten."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._total = 0.0

    def add(self, milliseconds: float) -> None:
        self._counts[round(float(f"{milliseconds:.4g}"), 3)] += 1
        self._total += milliseconds

    def summary(self) -> dict[str, float]:
        count = self._counts.total()
        ordered = sorted(self._counts.items())

        def at_rank(rank: int) -> float:
            for value, times in ordered:
                rank -= times
                if rank <= 0:
                    return value
            return 0.0

        return {
            "count": count,
            "min": at_rank(1),
            **{f"p{share}": at_rank(math.ceil(count * share / 100)) for share in _PERCENTILES},
            "max": at_rank(count),
            "mean": round(self._total / count, 3) if count else 0.0,
        }


def summarise(lines: Iterable[Mapping[str, Any] | None], selection: Selection) -> AuditStats:
    """None stands for a damaged line.

    A step counts under its own model. A call counts under the model that it asked first, or a
    model whose failures all went to a fallback would show a perfect record.
    """
    records = damaged = 0
    counts, latencies = Counts(), _Latencies()
    asked_first: dict[str, object] = {}
    for record in lines:
        if record is None:
            damaged += 1
            continue
        model = call_model = record.get("model")
        if selection.model is not None:
            audit_id = str(record.get("audit_id"))
            call_model = asked_first.pop(audit_id, model)
            if not is_final(record):
                asked_first[audit_id] = call_model
                if len(asked_first) > _MAX_OPEN_CALLS:
                    del asked_first[next(iter(asked_first))]
        if not selection.has_time_and_version_of(record):
            continue
        step = read_step(record)
        if selection.model in (None, model):
            records += 1
            counts.add_step(step)
        if selection.model in (None, call_model):
            if step.outcome is not None:
                counts.add_call(step.outcome)
            if step.call_latency_ms is not None:
                latencies.add(step.call_latency_ms)
    return AuditStats(
        records=records, damaged_lines=damaged, latency_ms=latencies.summary(), **counts.figures()
    )
