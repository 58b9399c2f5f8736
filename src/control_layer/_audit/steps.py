"""What a line means for the figures. Fields that are missing or of another type are left out."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from control_layer._core.costs import DOLLAR

_CURRENCY = re.compile(f"(?!{DOLLAR})[A-Z]{{3}}")
PASSED = "passed"
FALLBACK = "fallback"


class Step(NamedTuple):
    input_tokens: int
    output_tokens: int
    cost: Decimal | None
    other_costs: Mapping[str, Decimal]
    failure: str | None
    outcome: str | None
    """If it ends a call: `passed`, `fallback` (passed by one), `cancelled` or a failure mode."""
    call_latency_ms: float | None


def read_step(record: Mapping[str, Any]) -> Step:
    passed = _step_passed(record)
    outcome = latency = None
    if is_final(record):
        outcome = _outcome(record, passed)
        latency = read_amount(record.get("total_latency_ms", record.get("latency_ms")))
    return Step(
        int(read_amount(record.get("input_tokens")) or 0),
        int(read_amount(record.get("output_tokens")) or 0),
        _money(record.get("cost")),
        _other_costs(record.get("other_costs")),
        _failure_name(record) if passed is False else None,
        outcome,
        latency,
    )


def is_final(record: Mapping[str, Any]) -> bool:
    """A user's own record says nothing of `final`: it is a call by itself."""
    return bool(record.get("final", True))


def read_moment(record: Mapping[str, Any]) -> datetime | None:
    try:
        return with_zone(datetime.fromisoformat(record["timestamp"]))
    except (KeyError, TypeError, ValueError):
        return None


def with_zone(moment: datetime) -> datetime:
    """A time without a zone is taken to be in UTC, as the log's own are."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _step_passed(record: Mapping[str, Any]) -> bool | None:
    if "passed" in record:
        return bool(record["passed"])
    return record["failure_mode"] in (None, "none") if "failure_mode" in record else None


def _outcome(record: Mapping[str, Any], step_passed: bool | None) -> str | None:
    if "outcome" in record:
        return str(record["outcome"])
    if not step_passed:
        return None if step_passed is None else _failure_name(record)
    return FALLBACK if record.get("strategy_used", record.get("event")) == "fallback" else PASSED


def _failure_name(record: Mapping[str, Any]) -> str:
    if record.get("event") == "cancelled":
        return "cancelled"
    mode = record.get("failure_mode")
    return "unknown" if mode in (None, "none") else str(mode)


def read_amount(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None


def _other_costs(value: object) -> dict[str, Decimal]:
    if not isinstance(value, dict):
        return {}
    amounts = ((code, _money(amount)) for code, amount in value.items())
    return {code: it for code, it in amounts if it is not None and _CURRENCY.fullmatch(code)}


def _money(value: object) -> Decimal | None:
    if value is None:
        return None
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        return None
    # The exponent is bounded, or 1e-999999999 would print as a gigabyte of zeros.
    is_sane = amount.is_finite() and 0 <= amount < 10**15 and amount.adjusted() > -30
    return amount if is_sane else None
