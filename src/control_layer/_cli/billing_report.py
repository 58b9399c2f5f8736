"""A statement, and the changes between two days, as a person reads them."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING

from control_layer._cli.contract_report import (
    bullets,
    cut,
    figure,
    money,
    month,
    past_months,
    row_values,
    terms,
    word,
)
from control_layer._cli.output import print_note, print_table, print_text, shown
from control_layer._language import units
from control_layer._language.messages import Message, joined, ngettext, pgettext, translated

if TYPE_CHECKING:
    from control_layer.contracts import (
        Changes,
        ChargeChange,
        ContractStatement,
        Statement,
        StatementLine,
    )


def statement(found: Statement, *, with_lines: bool) -> None:
    from control_layer.contracts._billing.statement import MENDED_BY_AN_EDIT

    if not found.contracts:
        return print_note(Message("Nothing is owed for {month}.", month=month(found.month)))
    for entry in found.contracts:
        tax_id = entry.tax_id and Message("tax id {id}", id=entry.tax_id)
        whose = joined(filter(None, (entry.contract, entry.customer, tax_id)))
        print_text(joined([whose, month(found.month)], ": "))
        if with_lines and entry.lines:
            header = (
                pgettext("a column", "Row"),
                pgettext("a column", "Service"),
                pgettext("a column", "Days"),
                pgettext("a column", "Charge"),
                pgettext("a column", "Net"),
                pgettext("a column", "VAT"),
                pgettext("a column", "Gross"),
                pgettext("a column", "Events"),
            )
            print_table(header, map(_line, entry.lines))
        print_text(_sums(entry))
        bullets([*_waits(entry.waiting), *entry.remarks])
        codes = (it.code for it in entry.remark_codes)
        if options := ", ".join(dict.fromkeys(filter(None, map(MENDED_BY_AN_EDIT.get, codes)))):
            bullets([Message("See: control-layer contract edit {options}", options=options)])
        print_text("")
    for total in found.totals if found.contracts[1:] else ():
        print_text(
            Message(
                "Total in {currency}: net {net}, VAT {vat}, gross {gross}",
                currency=total.currency,
                net=shown(total.net),
                vat=shown(total.vat),
                gross=shown(total.gross),
            )
        )
    if found.left_out and found.contracts[1:]:
        print_text(Message("In no total: {contracts}", contracts=", ".join(found.left_out)))
    return None


def changes(found: Changes) -> None:
    if not found.contracts:
        print_note(
            Message("Nothing changes from {start} to {end}.", start=found.start, end=found.end)
        )
    for entry in found.contracts:
        print_text(joined(filter(None, (entry.contract, entry.customer, terms(entry)))))
        print_text(
            Message(
                "Monthly charge: {before} -> {after} ({start} -> {end})",
                before=shown(entry.before),
                after=shown(entry.after),
                start=found.start,
                end=found.end,
            )
        )
        if entry.changes:
            print_table(
                (
                    pgettext("a column", "From"),
                    pgettext("a column", "Cause"),
                    pgettext("a column", "Row"),
                    pgettext("a column", "What"),
                    pgettext("a column", "Effect"),
                    pgettext("a column", "Source"),
                ),
                map(_change, entry.changes),
            )
        for document in entry.backdated:
            print_text(
                Message(
                    "{file} ({id}) is backdated.",
                    file=document.filename,
                    id=document.document_id[:8],
                )
            )
            past_months(document.past_months)
        bullets(_waits(entry.waiting))
        print_text("")


def _waits(count: int) -> list[str]:
    said = ngettext(
        "NOT FINAL: {count} document or question waits. See: control-layer contract review",
        "NOT FINAL: {count} documents or questions wait. See: control-layer contract review",
        count,
    )
    return [said] if count else []


def _line(line: StatementLine) -> list[object]:
    data = line.to_dict()
    quantity, price, percent, rate = (
        figure(data[it]) for it in ("quantity", "unit_price", "discount_percent", "vat_rate")
    )
    unit = units.after(line.unit, line.quantity)
    charge = f"{quantity} {shown(unit)} × {price} {shown(word(line.billing))}"
    if line.discount_percent:
        charge = translated(Message("{charge}, less {percent}%", charge=charge, percent=percent))
    if line.amount is not None and line.net is None:
        charge += f" = {shown(line.amount)}"
    days: object = line.first_day
    if line.last_day != line.first_day:
        days = Message("{first} to {last}", first=line.first_day, last=line.last_day)
    return [
        line.row_id or "",
        f"{shown(line.name)} ({line.site})" if line.site else line.name,
        days,
        charge,
        figure(data["net"]),
        "" if line.vat is None else f"{shown(line.vat)} ({rate}%)",
        figure(data["gross"]),
        ", ".join(str(it.event) for it in line.sources),
    ]


def _sums(entry: ContractStatement) -> str:
    net, vat, gross = (
        pgettext("a sum", "not known") if it is None else money(it, entry.currency)
        for it in (entry.net, entry.vat, entry.gross)
    )
    return Message("Net {net}, VAT {vat}, gross {gross}", net=net, vat=vat, gross=gross)


def _change(change: ChargeChange) -> list[object]:
    what = shown(change.subject)
    if change.before or change.after:
        what += ": {} {} × {} {}".format(*row_values(change.before, change.after))
    effect = "+" * (change.effect > 0) + shown(change.effect or Decimal("0.00"))
    return [
        change.date,
        word(change.cause),
        change.row_id or "",
        what,
        effect,
        cut(change.source_quote),
    ]
