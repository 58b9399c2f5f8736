"""A question about an indexation that is due, answered with one percentage for all rows."""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal, localcontext
from typing import NamedTuple

from control_layer._app import App
from control_layer._core.decimals import EXACT, decimal_text
from control_layer._language.messages import Message
from control_layer._server.pages.contracts.change_form import (
    number_to_edit,
    price_places,
    read_percent,
)
from control_layer.contracts import Question, Row
from control_layer.contracts._ops import MONTHS
from control_layer.contracts._provenance import Provenance
from control_layer.contracts._reasons import Why


class NewPrice(NamedTuple):
    row: Row
    raised: str
    """Empty for a row that is `priced_on` the due day or later: this would overwrite that price."""
    priced_on: date | None


@dataclass(frozen=True, kw_only=True)
class Offer:
    day: date
    percent: str
    has_rates: bool
    with_rates: bool
    earlier: Question | None
    """The first of the open ones that were due before it."""
    prices: tuple[NewPrice, ...] = ()
    problem: str = ""


def offer(
    app: App, provenance: Provenance, question: Question, percent: str | None, *, with_rates: bool
) -> Offer | None:
    """None for any other question. It has prices once the person has confirmed a `percent`."""
    if (day := _due_day(question)) is None:
        return None
    others = {_due_day(it) or day: it for it in app.ledger.questions(question.contract)}
    rows = [(row, priced_on) for row, priced_on in provenance.prices(day) if row.unit_price]
    stated = provenance.indexation_percent(day)
    made = Offer(
        day=day,
        percent=percent or (number_to_edit(Decimal(decimal_text(stated))) if stated else ""),
        has_rates=any(row.billing == "usage" for row, _ in rows),
        with_rates=with_rates,
        earlier=others[first] if (first := min(others, default=day)) < day else None,
    )
    if percent is None:
        return made
    try:
        rise = read_percent(percent)
    except ValueError as error:
        return replace(made, problem=Message("Nothing is filled in: {error}.", error=error))
    prices = (
        NewPrice(row, "" if priced_on else _raised(row, rise), priced_on)
        for row, priced_on in rows
        if row.billing in MONTHS or (with_rates and row.billing == "usage")
    )
    return replace(made, prices=tuple(prices))


def _due_day(question: Question) -> date | None:
    code = question.reason_code
    is_due = code and code.code == Why.indexation_due.name
    return date.fromisoformat(code.params["day"]) if code and is_due else None


def _raised(row: Row, percent: Decimal) -> str:
    with localcontext(EXACT):
        price = (row.unit_price * (1 + percent / 100)).quantize(Decimal(10) ** -price_places(row))
    whole, _, part = decimal_text(price).partition(".")
    # With three places it could be read as thousands.
    return number_to_edit(Decimal(f"{whole}.{part.ljust(4 if len(part) == 3 else 2, '0')}"))
