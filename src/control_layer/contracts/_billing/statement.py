"""The month's statement. Each line is rounded once, and every sum is a sum of lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal, localcontext
from typing import Any

from control_layer._core.decimals import EXACT
from control_layer._core.errors import ConfigurationError
from control_layer._language.messages import Message
from control_layer.contracts._billing.charges import Period, Tariff
from control_layer.contracts._billing.indexation import due_days
from control_layer.contracts._billing.records import (
    ContractStatement,
    CurrencyTotal,
    Statement,
    StatementLine,
)
from control_layer.contracts._billing.vat import GeneralRates, VatRates
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._values import DAY

MENDED_BY_AN_EDIT = {
    Why.currency_unknown.name: "--currency",
    Why.vat_basis_unknown.name: "--vat",
    Why.vat_rate_unknown.name: "--vat-rate",
    Why.anniversary_unknown.name: "--date",
    Why.charged_from_import.name: "--date",
}
"""The remarks that a contract's details can answer, with the option of `contract edit` for each."""

_SUMS = ("net", "vat", "gross")
_MONTH = re.compile(
    r"(?P<year>[0-9]{4})-(?P<month>[0-9]{1,2})|(?P<mm>[0-9]{1,2})\.(?P<yyyy>[0-9]{4})"
)


def read_month(given: date | str) -> Period:
    if isinstance(given, date):
        given = f"{given.year:04}-{given.month:02}"
    if found := _MONTH.fullmatch(given.strip()):
        year, month = int(found["year"] or found["yyyy"]), int(found["month"] or found["mm"])
        if 1900 <= year <= 2200 and 1 <= month <= 12:
            return Period.month_of(date(year, month, 1))
    raise ConfigurationError(
        Message("{given!r} is not a month. Write YYYY-MM or MM.YYYY.", given=given[:40])
    )


def statement(
    contracts: Iterable[ContractTransaction],
    month: Period,
    rates: GeneralRates,
    *,
    with_empty: bool,
) -> Statement:
    with localcontext(EXACT):
        entries = [
            it
            for tx in contracts
            for it in _of_a_contract(tx, month, rates)
            if with_empty or it.lines or it.waiting or it.remark_codes
        ]
        counted = [it for it in entries if it.currency and it.vat is not None]
        uncounted = (it for it in entries if it.vat is None or (it.lines and not it.currency))
        return Statement(
            month=f"{month.first:%Y-%m}",
            contracts=entries,
            totals=[
                CurrencyTotal(currency=code, **_sums([it for it in counted if it.currency == code]))
                for code in sorted({it.currency or "" for it in counted})
            ],
            left_out=list(dict.fromkeys(it.contract for it in uncounted)),
        )


def _of_a_contract(
    tx: ContractTransaction, month: Period, rates: GeneralRates
) -> Iterator[ContractStatement]:
    record = tx.record
    lines, remarks = Tariff.of(tx, VatRates(tx, rates)).charges(month)
    is_whole = not any(it.code == Why.anniversary_unknown.name for it in remarks)
    # Those up to today are questions already.
    ahead = [day for day, _ in due_days(tx.timeline, month.last) if day > date.today()]
    remarks += (Why.indexation_ahead(day=day) for day in ahead[:1])
    term = tx.timeline.provisions.ended_by(month.last + DAY)
    if term and term.expiry and term.expiry >= month.first:
        remarks.append(Why.term_ended(day=term.provision.until))
    for currency in dict.fromkeys(it.currency for it in lines) or [tx.terms(month.last).currency]:
        own = [it for it in lines if it.currency == currency]
        charged = [it for it in own if it.billing != "usage"]
        yield ContractStatement(
            contract=record.name,
            number=record.number,
            customer=record.customer,
            tax_id=record.tax_id,
            currency=currency,
            lines=own,
            waiting_documents=record.waiting,
            open_questions=record.open_questions,
            remark_codes=list(dict.fromkeys([*_unknown(charged), *remarks])),
            **(_sums(charged) if is_whole else dict.fromkeys(_SUMS)),
        )


def _sums(parts: Sequence[StatementLine | ContractStatement]) -> dict[str, Any]:
    columns = {name: [getattr(it, name) for it in parts] for name in _SUMS}
    return {name: None if None in it else sum(it, Decimal("0.00")) for name, it in columns.items()}


def _unknown(lines: Iterable[StatementLine]) -> Iterator[Reason]:
    for line in lines:
        if line.currency is None:
            yield Why.currency_unknown()
        if line.vat is None and line.vat_basis is None:
            yield Why.vat_basis_unknown()
        if line.vat_rate is None:
            yield Why.vat_rate_unknown()
