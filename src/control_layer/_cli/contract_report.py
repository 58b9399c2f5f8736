"""The ledger's records, as a person reads them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from typing import TYPE_CHECKING

from control_layer._cli.output import print_note, print_table, print_text, shown
from control_layer._documents.layout import one_line
from control_layer._language import formats
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message, joined, ngettext, pgettext, translated

if TYPE_CHECKING:
    from control_layer.contracts import (
        Change,
        Contract,
        ContractChanges,
        Difference,
        Document,
        Event,
        ImportedContract,
        IngestedFile,
        Measured,
        Measurement,
        Op,
        Outcome,
        PastMonth,
        Question,
        Row,
        Specification,
        Step,
    )

_CHANGE = (
    pgettext("a column", "From"),
    pgettext("a column", "Op"),
    pgettext("a column", "Row"),
    pgettext("a column", "Service"),
    pgettext("a column", "Quantity"),
    pgettext("a column", "Unit"),
    pgettext("a column", "Unit price"),
    pgettext("a column", "Billing"),
)
_SHOWN = ("quantity", "unit", "unit_price", "billing")
_IDENTITY = (
    pgettext("a column", "Number"),
    pgettext("a column", "Date"),
    pgettext("a column", "Customer"),
    pgettext("a column", "Tax id"),
)
_QUOTE_CHARS = 80
_ALWAYS = pgettext("in force from", "the start")
_VERDICTS = {
    "applied_rightly": pgettext("a measurement", "applied rightly"),
    "held": pgettext("a measurement", "held"),
    "failed": pgettext("a measurement", "failed"),
    "applied_wrongly": pgettext("a measurement", "applied wrongly"),
}


def outcome(result: Outcome) -> None:
    status, short = word(result.status), (result.document_id or "")[:8]
    if result.dry_run:
        print_text(
            Message("Dry run, nothing stored. The outcome would be: {status}.", status=status)
        )
    else:
        status = translated(status).capitalize()
        print_text(
            Message(
                "{status}: document {id} of {contract}.",
                status=status,
                id=short,
                contract=result.contract,
            )
        )
    if result.reasons and result.status in ("applied", "rejected", "undone"):
        print_text(Message("Noted:") if result.dry_run else Message("Noted at the time:"))
    bullets(result.reasons)
    if result.differences:
        _differences(result.differences)
    elif result.changes:
        # Reasons name a change by its op's number.
        numbers = {id(op): number for number, op in enumerate(result.ops, 1)}
        rows = ([numbers.get(id(it.source), ""), *_change(it)] for it in result.changes)
        print_table((pgettext("a column", "Change"), *_CHANGE), rows)
    elif result.status == "held" and result.ops:
        rows = ([number, *_op(op)] for number, op in enumerate(result.ops, 1))
        print_table(
            (
                pgettext("a column", "Change"),
                pgettext("a column", "Op"),
                pgettext("a column", "Row"),
                pgettext("a column", "Fields"),
                pgettext("a column", "From"),
                pgettext("a column", "Quote"),
            ),
            rows,
        )
    elif result.status == "applied":
        print_text(Message("No service changes."))
    past_months(result.past_months)
    if result.status in ("applied", "held"):
        for op in result.ops:
            if op.op == "UNRESOLVED":
                print_text(Message("Question: {question}", question=_question(op)))


def _differences(differences: Sequence[Difference]) -> None:
    def side(steps: Sequence[Step]) -> str:
        lines = (f"{shown(it)}\n«{one_line(it.source_quote)}»".removesuffix("\n«»") for it in steps)
        return "\n".join(lines) or Message("no change")

    print_table(
        (
            pgettext("a column", "Row"),
            pgettext("a column", "Service"),
            pgettext("a column", "First reading"),
            pgettext("a column", "Second reading"),
        ),
        (
            [it.row_id or pgettext("a row", "new"), it.service, side(it.first), side(it.second)]
            for it in differences
        ),
    )


def measured(result: Measured) -> None:
    print_text(joined([result.name, _VERDICTS[result.verdict]], ": "))
    bullets(result.reasons)


def measurement(result: Measurement) -> None:
    print_text("")
    print_table(
        [translated(_VERDICTS[it]).capitalize() for it in result.counts],
        [list(result.counts.values())],
    )


def specification(found: Specification) -> None:
    title = (
        Message("{contract} on {day}", contract=found.contract, day=found.as_of)
        if found.as_of
        else Message("{contract} after all events", contract=found.contract)
    )
    print_text(joined(filter(None, [title, terms(found)])))
    print_table(
        (*_CHANGE[2:], pgettext("a column", "Amount")),
        (
            [row.id, _service(row), *row_values(row), "" if row.billing == "usage" else row.amount]
            for row in found.rows
        ),
    )
    for it in found.provisions:
        print_text(
            Message(
                "From {day}: {provision}",
                day=it.day or Message("the start"),
                provision=str(it.provision),
            )
        )
    # In English the title has named the currency, and a script reads the bare number.
    currency = None if current() == ENGLISH else found.currency
    if found.monthly_discount:
        print_text(Message("Monthly discount: {sum}", sum=money(found.monthly_discount, currency)))
    print_text(Message("Monthly total: {sum}", sum=money(found.monthly_total, currency)))
    print_text(Message("One-time total: {sum}", sum=money(found.one_time_total, currency)))


def events(recorded: Sequence[Event]) -> None:
    print_table(
        (
            pgettext("a column", "Event"),
            *_CHANGE,
            pgettext("a column", "Terms"),
            pgettext("a column", "Document"),
            pgettext("a column", "Approved by"),
            pgettext("a column", "Source"),
        ),
        (
            [
                event.number,
                *_change(event),
                terms(event),
                event.document_id[:8],
                event.approved_by or "",
                Message("undoes event {number}", number=event.reverses)
                if event.reverses
                else cut(event.source_quote),
            ]
            for event in recorded
        ),
    )


def contracts(listed: Sequence[Contract], *, searched: bool) -> None:
    if not listed:
        advice = Message("No contracts. Try: control-layer contract apply NAME FILE")
        return print_note(Message("No contract matches.") if searched else advice)
    return print_table(
        (
            pgettext("a column", "Contract"),
            *_IDENTITY,
            pgettext("a column", "Applied"),
            pgettext("a column", "Waiting"),
            pgettext("a column", "Open questions"),
            pgettext("a column", "Started (UTC)"),
        ),
        (
            [
                item.name,
                *_identity(item),
                item.applied,
                item.waiting,
                item.open_questions,
                _minute(item.created_at),
            ]
            for item in listed
        ),
    )


def contract(found: Contract) -> None:
    stated = found.currency, word(found.vat_basis or ""), figure(found.to_dict()["vat_rate"])
    titles = (
        pgettext("a column", "Contract"),
        *_IDENTITY,
        pgettext("a column", "Currency"),
        pgettext("a column", "VAT"),
        pgettext("a column", "VAT rate"),
    )
    facts = zip(titles, (found.name, *_identity(found), *stated), strict=True)
    print_table(None, [fact for fact in facts if fact[1]])


def imported(made: Sequence[ImportedContract]) -> None:
    print_table(
        (
            pgettext("a column", "Contract"),
            *_IDENTITY,
            pgettext("a column", "Rows"),
            pgettext("a column", "Monthly"),
            pgettext("a column", "Terms"),
            pgettext("a column", "Status"),
        ),
        (
            [it.contract, *_identity(it), it.rows, it.monthly_total, terms(it), word(it.status)]
            for it in made
        ),
    )
    for it in made:
        for reason in it.reason_codes:
            whose = f"{it.contract}: " * (reason.code == "details_differ")
            print_text(f"- {whose}{shown(reason)}")
    counts = Message("Contracts: {counts}.", counts=_counted([it.status for it in made]))
    print_text(joined([Message("Dry run, nothing stored.")] * made[0].dry_run + [counts], " "))


def ingested(files: Sequence[IngestedFile]) -> None:
    if placed := [it for it in files if it.contract]:
        rows = ([it.contract, it.place or "", it.file, word(it.status)] for it in placed)
        print_table(
            (
                pgettext("a column", "Contract"),
                pgettext("a column", "Place"),
                pgettext("a column", "File"),
                pgettext("a column", "Status"),
            ),
            rows,
        )
    for title, statuses in (
        (Message("For review"), ("held", "failed")),
        (Message("Not placed"), ("unplaced",)),
    ):
        if listed := [it for it in files if it.status in statuses]:
            print_text(f"\n{shown(title)}:")
        for it in listed:
            print_text(f"- {it.file}: {' '.join(map(shown, it.reasons))}")
    print_text("")
    print_text(Message("Files: {counts}.", counts=_counted([it.status for it in files])))


def _counted(statuses: Sequence[str]) -> str:
    counts = Counter(statuses).most_common()
    return joined(
        pgettext("how many have it", "{count} {status}", count=n, status=word(it))
        for it, n in counts
    )


def _identity(of: Contract | ImportedContract) -> list[object]:
    return [it or "" for it in (of.number, of.date, of.customer, of.tax_id)]


def documents(listed: Sequence[Document]) -> None:
    print_table(
        (
            pgettext("a column", "Document"),
            pgettext("a column", "File"),
            pgettext("a column", "Date"),
            pgettext("a column", "Status"),
            pgettext("a column", "Sent by"),
            pgettext("a column", "Decided by"),
        ),
        (
            [
                d.id[:8],
                d.filename,
                d.signed_on or d.date,
                word(d.status),
                d.received_by,
                d.decided_by or "",
            ]
            for d in listed
        ),
    )


def document(found: Document, text: str) -> None:
    decided = found.decided_at and _when_and_who(
        found.decided_at, found.decided_by or Message("checks")
    )
    facts = {
        pgettext("a column", "Document"): found.id,
        pgettext("a column", "Contract"): found.contract,
        pgettext("a column", "File"): found.filename,
        pgettext("a column", "Date"): found.date,
        pgettext("a column", "Status"): joined(
            [word(found.status), *[Message("corrected")] * found.corrected]
        ),
        pgettext("a column", "Sent"): _when_and_who(found.received_at, found.received_by),
        pgettext("a column", "Decided"): decided,
        pgettext("a column", "Note"): found.note,
        pgettext("a column", "Reasons"): joined(found.reasons, "\n"),
        pgettext("a column", "Model"): found.model,
        pgettext("a column", "Prompt"): found.prompt_version,
        pgettext("a column", "Audit"): found.audit_id,
        pgettext("a column", "Second model"): found.second_model,
        pgettext("a column", "Second prompt"): found.second_prompt_version,
        pgettext("a column", "Second audit"): found.second_audit_id,
    }
    print_table(None, [fact for fact in facts.items() if fact[1]])
    print_text(f"\n{text}")


def queue(waiting: Sequence[Document], questions: Sequence[Question]) -> None:
    if not (waiting or questions):
        print_note(Message("Nothing waits for review."))
    for it in waiting:
        print_text(
            Message(
                "Document {id} of {contract} ({file}) is {status}.",
                id=it.id[:8],
                contract=it.contract,
                file=it.filename,
                status=word(it.status),
            )
        )
        bullets(
            it.reasons or [Message("It is being read, or was interrupted: then send it again.")]
        )
    for asked in questions:
        print_text(
            Message(
                "Question {id} of {contract}: {question}",
                id=asked.id[:8],
                contract=asked.contract,
                question=_question(asked),
            )
        )


def terms(of: Event | Specification | ContractChanges | ImportedContract) -> str:
    basis = of.vat_basis and Message("VAT {basis}", basis=word(of.vat_basis))
    return joined(filter(None, (of.currency, basis)))


def row_values(*rows: Row | None) -> list[str]:
    """Each as it was and as it becomes."""
    sides = [row.to_dict() for row in rows if row]
    return [
        " -> ".join(dict.fromkeys(_value(name, side[name]) for side in sides)) for name in _SHOWN
    ]


def _value(field: str, value: object) -> str:
    """As JSON has it."""
    if field in ("quantity", "unit_price"):
        return figure(str(value))
    return translated(word(str(value)) if field == "billing" else value)


def past_months(months: Sequence[PastMonth]) -> None:
    def alike(numbered: tuple[int, PastMonth]) -> tuple[object, ...]:
        at, it = numbered
        return it.before, it.after, it.currency, int(it.month[:4]) * 12 + int(it.month[5:]) - at

    rows = []
    for _, numbered in groupby(enumerate(months), alike):
        first, *_ = run = [it for _, it in numbered]
        named = month(first.month)
        if run[1:]:
            named = ngettext(
                "{first} to {last}, {count} month",
                "{first} to {last}, {count} months",
                len(run),
                first=named,
                last=month(run[-1].month),
            )
        difference = "+" * (first.difference >= 0) + money(first.difference, first.currency)
        rows.append([named, first.before, first.after, difference])
    if rows:
        print_table(
            (
                pgettext("a column", "Months gone by"),
                pgettext("a column", "Each was"),
                pgettext("a column", "Each becomes"),
                pgettext("a column", "Difference"),
            ),
            rows,
        )


def _service(*rows: Row | None) -> str:
    titles = (
        Message("{service}, until {day}", service=it.title, day=it.ends_on)
        if it.ends_on
        else it.title
        for it in rows
        if it
    )
    return joined(dict.fromkeys(titles), " -> ")


def _change(change: Change) -> list[object]:
    service = change.subject if change.provision else _service(change.before, change.after)
    values = row_values(change.before, change.after)
    return [change.day or _ALWAYS, word(change.op), change.row_id or "", service, *values]


def _op(op: Op) -> list[object]:
    fields = ", ".join(
        f"{shown(word(name))}={shown(word(value) if name == 'billing' else value)}"
        for name, value in op.fields.items()
    )
    return [word(op.op), op.target_id or "", fields, op.effective_date or "", cut(op.source_quote)]


def _question(asked: Op | Question) -> str:
    quote, rows = one_line(asked.source_quote), translated(Message(" or ")).join(asked.candidates)
    said = [asked.reason, *[Message("It may mean {rows}.", rows=rows)] * bool(rows)]
    return f"«{quote}»\n- {' '.join(map(shown, said))}"


def cut(quote: str) -> str:
    line = one_line(quote)
    return line if len(line) <= _QUOTE_CHARS else f"{line[: _QUOTE_CHARS - 1]}…"


def bullets(lines: Sequence[str]) -> None:
    for line in lines:
        print_text(f"- {shown(line)}")


def word(code: str) -> str:
    from control_layer.contracts._tables import words

    return words.word(code)


def figure(digits: str | None) -> str:
    """A number as JSON has it."""
    return shown(Decimal(digits)) if digits else ""


def money(amount: Decimal, currency: str | None) -> str:
    if current() == ENGLISH:
        return f"{amount:f} {currency or ''}".strip()
    return formats.money(amount, currency)


def month(written: str) -> str:
    return written if current() == ENGLISH else formats.month(date.fromisoformat(f"{written}-01"))


def _minute(at: datetime) -> str:
    return f"{shown(at.date())} {at:%R}"


def _when_and_who(at: datetime, who: str) -> str:
    return Message("{when} UTC by {who}", when=_minute(at), who=who)
