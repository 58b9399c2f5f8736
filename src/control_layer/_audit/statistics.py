"""Figures over any number of audit lines, in one pass and in bounded memory."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

_PERCENTILES = (50, 90, 95, 99)


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditStats:
    records: int
    damaged_lines: int
    calls: int
    passed: int
    passed_by_fallback: int
    pass_rate: float
    pass_rate_without_fallbacks: float
    failure_distribution: dict[str, int]
    """Failed steps by mode, those that a retry made good included."""
    latency_ms: dict[str, float]
    input_tokens: int
    output_tokens: int
    cost: Decimal | None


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


def summarise(lines: Iterable[Mapping[str, Any] | None]) -> AuditStats:
    """None stands for a damaged line. Fields that are missing or of another type are left out."""
    records = damaged = calls = passed = by_fallback = input_tokens = output_tokens = 0
    cost: Decimal | None = None
    failures: Counter[str] = Counter()
    latencies = _Latencies()
    for record in lines:
        if record is None:
            damaged += 1
            continue
        records += 1
        input_tokens += int(_amount(record.get("input_tokens")) or 0)
        output_tokens += int(_amount(record.get("output_tokens")) or 0)
        if (step_cost := _money(record.get("cost"))) is not None:
            cost = step_cost + (cost or 0)
        step_passed = _step_passed(record)
        if step_passed is False:
            failures[_failure_name(record)] += 1
        # A user's own record says nothing of `final`: it is a call by itself.
        if not record.get("final", True):
            continue
        latency = _amount(record.get("total_latency_ms", record.get("latency_ms")))
        if latency is not None:
            latencies.add(latency)
        call_passed = record["outcome"] == "none" if "outcome" in record else step_passed
        calls += call_passed is not None
        if call_passed:
            passed += 1
            by_fallback += record.get("strategy_used", record.get("event")) == "fallback"
    return AuditStats(
        records=records,
        damaged_lines=damaged,
        calls=calls,
        passed=passed,
        passed_by_fallback=by_fallback,
        pass_rate=passed / calls if calls else 0.0,
        pass_rate_without_fallbacks=(passed - by_fallback) / calls if calls else 0.0,
        failure_distribution=dict(failures.most_common()),
        latency_ms=latencies.summary(),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=cost,
    )


def _step_passed(record: Mapping[str, Any]) -> bool | None:
    if "passed" in record:
        return bool(record["passed"])
    return record["failure_mode"] in (None, "none") if "failure_mode" in record else None


def _failure_name(record: Mapping[str, Any]) -> str:
    if record.get("event") == "cancelled":
        return "cancelled"
    mode = record.get("failure_mode")
    return "unknown" if mode in (None, "none") else str(mode)


def _amount(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None


def _money(value: object) -> Decimal | None:
    if value is None:
        return None
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        return None
    return amount if amount.is_finite() and 0 <= amount < 10**15 else None
