"""Ops, events and questions as a person reads them: numbered cards, and quotes in the text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple, cast

from control_layer._language import formats
from control_layer._language.messages import Message, translated
from control_layer._server.pages.formats import price
from control_layer.contracts import (
    Change,
    Difference,
    Event,
    Op,
    Outcome,
    PastMonth,
    Provision,
    Question,
    Row,
)
from control_layer.contracts._ops import FIELDS, OPTIONAL_FIELDS, ProvisionKind
from control_layer.contracts._text.quotes import as_written
from control_layer.contracts._values import months_later
from control_layer.contracts._verify import locate_quote
from control_layer.contracts._words import BILLING, label

_FIGURES = (*FIELDS[1:], "amount")
_SUBJECTS = {
    "DISCOUNT": Message("All recurring services"),
    "TERM": Message("The contract's term"),
    "INDEXATION": Message("Yearly indexation"),
    "VAT": Message("The VAT rate"),
}


class Line(NamedTuple):
    name: str
    before: str
    after: str

    @property
    def label(self) -> str:
        return label(self.name)


@dataclass(frozen=True, kw_only=True)
class Card:
    op: str
    service: str
    quote: str
    row_id: str = ""
    """By which doubts name a service that is already listed."""
    span: tuple[int, int] | None = None
    lines: Sequence[Line] = ()
    notes: Sequence[Line] = ()
    """A new name, the site and the last day, which are too long for a column."""
    provision: Provision | None = None
    day: date | None = None
    confidence: float | None = None
    remark: str = ""
    doubts: Sequence[str] = ()
    event: Event | None = None
    question: Question | None = None


class MonthRun(NamedTuple):
    """Months in a row to which a document does the same."""

    first: date
    last: date
    months: int
    each: PastMonth


def of_proposal(outcome: Outcome, titles: Mapping[str, str], text: str) -> list[Card]:
    """One for each op, in its order, and then the rows that a restatement leaves out."""
    made = {id(change.source): change for change in outcome.changes}
    titles = _titles(outcome.changes, titles)
    cards = [
        replace(
            _of_change(made[id(op)], titles) if id(op) in made else _of_op(op, titles),
            quote=as_written(op.source_quote, text),
            span=locate_quote(op.source_quote, text),
            doubts=[
                str(it)
                for it in outcome.reason_codes
                if it.params.get("change") == number and not it.second_reading
            ],
        )
        for number, op in enumerate(outcome.ops, 1)
    ]
    return cards + of_changes([change for change in outcome.changes if change.source is None])


def of_differences(differences: Iterable[Difference], text: str) -> list[Card]:
    """One for each, pinned to the first words that either reading quotes."""
    cards = []
    for it in differences:
        quote = next(
            (step.source_quote for step in (*it.first, *it.second) if step.source_quote), ""
        )
        span = locate_quote(quote, text)
        cards.append(Card(op="UNRESOLVED", service=it.service, quote=quote, span=span))
    return cards


def of_changes(changes: Sequence[Change], titles: Mapping[str, str] | None = None) -> list[Card]:
    """`titles` name the rows that a discount is on, where these changes do not."""
    titles = _titles(changes, titles or {})
    return [_of_change(it, titles) for it in changes]


def of_question(question: Question, titles: Mapping[str, str], text: str) -> Card:
    op = Op("UNRESOLVED", question.source_quote, reason=question.reason)
    card = _of_op(replace(op, candidates=tuple(question.candidates)), titles)
    quote = as_written(card.quote, text)
    return replace(card, quote=quote, span=locate_quote(quote, text), question=question)


def of_sides(before: Row | None, after: Row | None) -> list[Line]:
    """The values that differ."""
    lines = _lines(_values(before), _values(after), (*FIELDS, *OPTIONAL_FIELDS))
    return [it for it in lines if it.before != it.after]


def texts_of(row: Row) -> dict[str, str]:
    return {it: _text(it, getattr(row, it)) for it in (*FIELDS[1:], "site")}


def subject(provision: Provision, titles: Mapping[str, str]) -> str:
    if provision.row_id:
        return titles.get(provision.row_id, Message("The service {id}", id=provision.row_id))
    return _SUBJECTS[provision.kind]


def month_runs(months: Iterable[PastMonth]) -> list[MonthRun]:
    runs: list[MonthRun] = []
    for it in sorted(months, key=lambda it: it.currency or ""):
        month, run = date.fromisoformat(f"{it.month}-01"), runs[-1] if runs else None
        if run and months_later(run.last, 1) == month and replace(run.each, month=it.month) == it:
            runs[-1] = run._replace(last=month, months=run.months + 1)
        else:
            runs.append(MonthRun(month, month, 1, it))
    return runs


def _titles(changes: Iterable[Change], known: Mapping[str, str]) -> Mapping[str, str]:
    return {**{it.row.id: it.row.title for it in changes if not it.provision}, **known}


def _of_change(change: Change, titles: Mapping[str, str]) -> Card:
    before, after = _values(change.before), _values(change.after)
    notes = _lines(before, after, ("name", *OPTIONAL_FIELDS)) if after else []
    card = Card(
        op=change.op,
        service=subject(change.provision, titles) if change.provision else change.row.title,
        quote="",
        row_id=(change.row_id or "") if change.before or change.provision else "",
        lines=_lines(before, after, _FIGURES),
        # The title has a new row's name and site.
        notes=[it for it in notes if it.name == "ends_on" or (before and it.before != it.after)],
        provision=change.provision,
        day=change.day,
    )
    if isinstance(change, Event):
        start, end = change.quote_start, change.quote_end
        span = None if start is None or end is None else (start, end)
        return replace(
            card, quote=change.source_quote, span=span, confidence=change.confidence, event=change
        )
    if change.source is None:
        return replace(card, remark=Message("The restated specification leaves it out."))
    return replace(card, quote=change.source.source_quote, confidence=change.source.confidence)


def _of_op(op: Op, titles: Mapping[str, str]) -> Card:
    """It records nothing: a question, a value that is so already, or an op that was not applied."""
    meant = [titles.get(id, id) for id in filter(None, (op.target_id, *op.candidates))]
    service = " / ".join(meant) or op.target_name or op.fields.get("name")
    kind = cast(ProvisionKind, op.op)
    provision = Provision(kind, op.target_id, op.percent, op.amount, op.until, bool(op.renews))
    values = op.fields | {"new_name": op.new_name}
    return Card(
        op=op.op,
        service=service or _SUBJECTS.get(op.op, ""),
        quote=op.source_quote,
        row_id=op.target_id or "",
        lines=_lines({}, values, _FIGURES),
        notes=_lines({}, values, ("new_name", *OPTIONAL_FIELDS)),
        provision=provision if op.is_provision else None,
        day=op.effective_date,
        confidence=op.confidence,
        remark=op.reason or Message("Records nothing."),
    )


def _values(row: Row | None) -> dict[str, Any]:
    """A usage row has a rate, and no amount."""
    return vars(row) | {"amount": None if row.billing == "usage" else row.amount} if row else {}


def _lines(before: Mapping[str, Any], after: Mapping[str, Any], names: Iterable[str]) -> list[Line]:
    lines = (Line(it, _text(it, before.get(it)), _text(it, after.get(it))) for it in names)
    return [it for it in lines if it.before or it.after]


def _text(name: str, value: Any) -> str:
    if value is None:
        return ""
    if name in ("unit_price", "amount"):
        return price(value)
    if name == "billing":
        return translated(BILLING[value])
    if name == "ends_on":
        return formats.day(value)
    return formats.exact(value) if name == "quantity" else str(value)
