"""Reads an existing specification from a table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.contracts._ops import FIELDS, MAX_OPS, ROW_ID, Row, Terms
from control_layer.contracts._reasons import Why, label
from control_layer.contracts._tables.amounts import amount, proven_marks
from control_layer.contracts._tables.choices import TableOptions
from control_layer.contracts._tables.entries import (
    BLANK,
    Entry,
    Service,
    of_a_cell,
    read_entries,
    refusal,
    refused_cell,
    services_in,
)
from control_layer.contracts._tables.headings import (
    FEES,
    PRICES,
    SPECIFICATION,
    billing_in,
    field_named,
    shown,
    words_of,
)
from control_layer.contracts._tables.remarks import (
    refuse_a_period,
    refuse_a_scale,
    refuse_a_section_that_is_off,
    refuse_other_prices,
    switched_off,
)
from control_layer.contracts._tables.sheets import Findings
from control_layer.contracts._tables.sums import Charge, check_sums
from control_layer.contracts._tables.vat import VatColumn, rate_in_words, shown_by_sums
from control_layer.contracts._tables.words import word
from control_layer.contracts._text.days import days_in
from control_layer.contracts._text.money import bases_in, currencies_in, may_be
from control_layer.contracts._text.units import MONTH, unit_of
from control_layer.contracts._text.words import fold
from control_layer.contracts._values import money, read_day

Proven = set[tuple[str, str]]

_SURELY_A_PRICE = re.compile(r"цена|тариф|price|rate|\bед|unit|\bшт")
_WITH_UNIT = re.compile(r"(?i)(\d[\d.,]*) (?!тыс|млн|[xхk]$)([^\W\d][^\d ]{0,15})")
_A_PART = re.compile(r"(?i)^\W{0,3}(в т\. ?ч\b|в том числе|из них)|(в т\. ?ч\.|в том числе):?$")
_PER_SOME = re.compile(r"(?:\b(?:за|per) |/ ?)(?!ед|1 ед|unit|мес|mo)(?:1 )?(\w+)")
_FREE = re.compile(r"(?i)бесплатно|включен[оа]?( в (стоимость|тариф))?|free( of charge)?|included")
_BY_TIME = re.compile(r"(?:\b(?:в|за|per) |/ ?)(сут|день|час|нед|day|hour|week)")
_NO_DAY = re.compile(r"(?i)бессрочно|indefinite(ly)?")


class Services(NamedTuple):
    rows: list[Row]
    starts: dict[str, date]
    """By id, the first days that the table states."""
    vat_rate: str | None


def read_specification(
    data: bytes,
    filename: str,
    options: TableOptions | None = None,
    findings: Findings | None = None,
) -> tuple[Services, Terms]:
    """Every service, and the terms that the prices, their heading or a note on them state.

    Or an `InputFileError` that names the first doubtful cell.
    """
    options, findings = options or TableOptions(), findings or Findings()
    entries = read_entries(data, filename, SPECIFICATION, MAX_OPS, options, findings)
    refuse_a_section_that_is_off(entries)
    listed = list(services_in(entries))
    off = switched_off(entries, listed)
    services = [it for it in listed if it[0].line not in off]
    if not services:
        raise InputFileError(
            Message("{name} lists no services that are on.", name=filename)
            if off
            else Message("{name} lists no services.", name=filename)
        )
    _refuse_two_contracts(entries, services)
    terms = _with_the_currency(terms_of_prices(services, filename), services, filename)
    billed = [entry for entry, _ in services]
    rate, basis = _vat_in_columns(billed, terms.vat_basis)
    terms = with_those_noted(Terms(terms.currency, basis), services, filename)
    charges = charges_of(services, proven := marks_in(listed))
    account_for(entries, charges, off, proven, filename, findings)
    rate, total = rate or rate_in_words(entries, filename), sum(it.row.amount for it in charges)
    rate, basis = shown_by_sums(entries, billed, Decimal(total), rate, terms.vat_basis)
    return services_of(charges, rate), Terms(terms.currency, basis)


def account_for(
    entries: list[Entry],
    charges: list[Charge],
    off: set[int],
    proven: Proven,
    name: str,
    findings: Findings,
) -> None:
    """Each line is a charge or is listed as left out, and the table adds up."""
    served, layout = {it.entry.line for it in charges}, entries[0].layout
    for title in filter(None, (it.strip(";,|\t ") for it in layout.around)):
        if title != findings.sheet:
            findings.passed_over.append(Why.words_left_out(words=title[:100]))
    unbilled: list[Charge] = []
    for entry in (it for it in entries if it.line not in served):
        if entry.line in off:
            service, status = entry.texts["name"][:100], entry.texts["status"]
            findings.remarks.append(Why.row_is_off(line=entry.line, service=service, status=status))
            with suppress(InputFileError):  # It needs no price.
                unbilled += _charges(entry, "monthly", proven)
        else:
            words = "; ".join(entry.filled)[:100]
            findings.passed_over.append(Why.row_left_out(line=entry.line, words=words))
    refuse_a_scale(entries, served | off, name)
    others = [*layout.around, *(" ".join(it.filled) for it in entries if not it.is_priced)]
    refuse_other_prices([*others, *(shown(layout.titles.get(it, "")) for it in PRICES)], name)
    if any(it.row.billing == "monthly" for it in charges):
        refuse_a_period(others, name)
    check_sums(entries, [*charges, *unbilled], off)
    for it in charges:
        title = shown(layout.titles[it.field])
        is_sure = _SURELY_A_PRICE.search(title) or it.field in layout.options.columns
        if not (is_sure or it.row.quantity == 1 or it.entry.figures("amount")):
            findings.remarks.append(Why.fee_per_unit(column=title))


def _refuse_two_contracts(entries: list[Entry], services: list[Service]) -> None:
    above = [it for it in entries if it.line <= services[-1][0].line and not it.is_a_total]
    for field in ("contract", "number", "customer"):
        first = ""
        for entry in above:
            text = entry.texts.get(field, "")
            if BLANK.fullmatch(text) or (not entry.is_priced and not re.search(r"\d|«", text)):
                continue
            if words_of(text) != words_of(first := first or text):
                raise InputFileError(
                    Message(
                        "{where}: '{title}' is {text!r}, and {first!r} above. Import it as a "
                        "register (--register) or, if it is one contract, ignore that column "
                        "(--column {field}=).",
                        where=entry.where,
                        title=shown(entry.layout.titles[field]),
                        text=text[:40],
                        first=first[:40],
                        field=field,
                    )
                )


def _with_the_currency(priced: Terms, services: list[Service], name: str) -> Terms:
    codes = set()
    for entry, _ in services:
        text = entry.texts.get("currency", "")
        named = currencies_in(fold(text))
        if not (named or BLANK.fullmatch(text) or re.fullmatch("[A-Za-z]{3}", text)):
            raise InputFileError(
                Message(
                    "{where}: the currency {text!r} is not a code of three letters.",
                    where=entry.where,
                    text=text[:40],
                )
            )
        codes |= named or ({text.upper()} if not BLANK.fullmatch(text) else set())
    if priced.currency and not any(may_be({priced.currency}, it) for it in codes):
        codes.add(priced.currency)
    return _terms(codes, set(), name).over(priced)


def _vat_in_columns(entries: list[Entry], basis: str | None) -> tuple[str | None, str | None]:
    """The one rate and the one basis. The latter may be known from the price's title."""
    column, stated = VatColumn(entries), {"vat_basis": basis} if basis else {}
    for entry, field in product(entries, ("vat_rate", "vat")):
        if BLANK.fullmatch(text := entry.texts.get(field, "")):
            continue
        try:
            for name, value in column.read(text, of_rates=field == "vat_rate").items():
                if value and stated.setdefault(name, value) != value:
                    raise ValueError(
                        Message(
                            "differs from {stated}, and a contract has one",
                            stated=word(stated[name]),
                        )
                    )
        except ValueError as error:
            raise InputFileError(
                Message(
                    "{where}: the VAT {text!r} {error}. To ignore that column, give --column "
                    "{field}=.",
                    where=entry.where,
                    text=text[:40],
                    error=error,
                    field=field,
                )
            ) from None
    return stated.get("vat_rate"), stated.get("vat_basis")


def terms_of_prices(services: list[Service], name: str) -> Terms:
    titles = services[0][0].layout.titles
    fields = [it for it in PRICES if it in titles]
    fields = fields[:1] if "unit_price" in titles else fields
    headings = [fold(shown(titles[it])) for it in fields]
    prices = (fold(entry.texts.get(it, "")) for entry, _ in services for it in PRICES)
    marks = {code for text in (*headings, *prices) for code in currencies_in(text)}
    bases = [found for it in headings if len(found := bases_in(it)) == 1]
    if bases[1:] and bases[0] != bases[1]:
        raise InputFileError(
            Message("{name} has prices with VAT and without. Give them on one basis.", name=name)
        )
    return _terms(marks, bases[0] if bases else set(), name)


def with_those_noted(terms: Terms, services: list[Service], name: str) -> Terms:
    notes = fold(services[0][0].layout.notes)
    marks = set() if terms.currency else currencies_in(notes)
    return terms.over(_terms(marks, bases_in(notes), name))


def _terms(marks: set[str], bases: set[str], name: str) -> Terms:
    if len(marks) > 1:
        raise InputFileError(
            Message("{name} has prices in more than one currency. Give them in one.", name=name)
        )
    return Terms(min(marks, default=None), min(bases) if len(bases) == 1 else None)


def marks_in(services: list[Service]) -> Proven:
    return proven_marks(
        entry.texts.get(field, "")
        for entry, _ in services
        for field in ("quantity", *PRICES)
        if field not in entry.cells or entry.cells[field].number is None
    )


def charges_of(services: list[Service], proven: Proven) -> list[Charge]:
    return [it for entry, section in services for it in _charges(entry, section, proven)]


def services_of(charges: list[Charge], vat_rate: str | None) -> Services:
    by_id = dict(zip(_ids([it.entry for it in charges]), charges, strict=True))
    rows = [replace(it.row, id=id_) for id_, it in by_id.items()]
    starts = {id_: day for id_, it in by_id.items() if (day := _start(it))}
    return Services(sorted(rows, key=lambda row: row.number), starts, vat_rate)


def _start(charge: Charge) -> date | None:
    day = _day(charge.entry, "starts_on")
    if day and day > (charge.row.ends_on or day):
        raise InputFileError(
            Message("{where}: its first day is after its last.", where=charge.entry.where)
        )
    return day


def _day(entry: Entry, field: str) -> date | None:
    text = entry.texts.get(field, "")
    try:
        return None if BLANK.fullmatch(text) or _NO_DAY.fullmatch(text) else day_in(text)
    except ValueError as error:
        raise refused_cell(entry.where, label(field), text, error) from None


def day_in(cell: str) -> date:
    with suppress(ValueError):
        return read_day(cell)
    found = days_in(fold(cell[:100]), None)
    if len(found) != 1 or len(found[0].days) != 1 or found[0].role == "end":
        raise ValueError(Message("is not one day. Write DD.MM.YYYY or YYYY-MM-DD"))
    return min(found[0].days)


def _ids(entries: list[Entry]) -> list[str]:
    """The file's own, if they are ids of the ledger's kind. Other codes mean nothing to it."""
    if not any(ROW_ID.fullmatch(entry.texts.get("id", "").lower()) for entry in entries):
        return [f"r{number}" for number in range(1, len(entries) + 1)]
    ids: dict[str, None] = {}
    for entry in entries:
        given = entry.texts["id"].lower()
        if not ROW_ID.fullmatch(given) or given in ids:
            raise InputFileError(
                Message(
                    "{where}: the id {given!r} is repeated or is not like r1. Give every row its "
                    "own, or remove the column.",
                    where=entry.where,
                    given=given[:40],
                )
            )
        ids[given] = None
    return list(ids)


def _charges(entry: Entry, section: str | None, proven: Proven) -> list[Charge]:
    """A row with both a monthly and a one-time price is two."""
    try:
        for field in (*FIELDS, *FEES):
            if field in entry.cells and (problem := entry.cells[field].problem):
                raise ValueError(problem)
        texts = entry.layout.defaults | {field: it for field, it in entry.texts.items() if it}
        texts["billing"] = entry.texts.get("billing", "")
        if billing_in(texts["billing"] or section or "") == "usage":
            texts.setdefault("quantity", "1")
        if "unit" not in entry.layout.titles and (both := _with_its_unit(entry)):
            texts["quantity"], texts["unit"] = both
        entry = replace(entry, texts=entry.texts | texts)
        for field in ("name", "quantity", "unit"):
            _require(entry, field)
        if re.search("[1-9]", entry.texts.get("discount", "")):
            raise ValueError(
                Message("it has a discount. Give the price after it, and remove that column")
            )
        if _A_PART.search(entry.texts["name"]):
            raise ValueError(
                Message("a whole and its parts would both be billed. Remove one of them")
            )
        return [
            Charge(entry, field, _row(entry, field, billing, proven))
            for field, billing in _prices(entry, section)
        ]
    except ValueError as error:
        raise refusal(entry.where, error) from None


def _with_its_unit(entry: Entry) -> tuple[str, str] | None:
    """«7,5 кВт» as a quantity, unless a price is for some other unit."""
    both = _WITH_UNIT.fullmatch(entry.texts["quantity"])
    titles = " ".join(shown(entry.layout.titles.get(it, "")) for it in PRICES)
    if both and all(fold(both[2]).startswith(it) for it in _PER_SOME.findall(titles)):
        return both[1], both[2]
    return None


def _require(entry: Entry, field: str) -> None:
    if not entry.texts[field]:
        row = (entry.texts["name"] or entry.filled[0])[:40]
        raise ValueError(
            Message(
                "the {field} is empty beside {row!r}. Fill it in, or remove the row",
                field=word("unit_price" if field in FEES else field),
                row=row,
            )
        )


def _prices(entry: Entry, section: str | None) -> Iterator[tuple[str, str]]:
    """The columns that price this row, each with its billing."""
    titles, stated = entry.layout.titles, entry.texts["billing"]
    billing = billing_in(stated) if stated else section
    if stated and not billing:
        raise _no_billing(stated)
    default = billing_in(entry.layout.defaults.get("billing", ""))
    columns = [it for it in FEES if it in titles]
    written = [it for it in columns if not BLANK.fullmatch(entry.texts[it])]
    fees = [it for it in written if entry.figures(it) != {0}]
    if "unit_price" in titles and (entry.texts["unit_price"] or not fees):
        if not billing and fees and "monthly_price" in titles:
            billing = FEES[fees[0]]
        title = titles["unit_price"]
        headed = FEES.get(field_named(title) or "")
        if not (billing := billing or headed or default):
            raise _no_billing("")
        yield "unit_price", billing
        if billing != "monthly" and "monthly_price" in fees:
            # Of a quarterly or yearly row it is a share, and no second charge.
            fees = fees[1:] if billing != "one_time" else fees
        yield from ((it, FEES[it]) for it in fees if FEES[it] != billing)
        return
    for field in fees or written[:1] or columns[:1]:
        if len(columns) == 1 and billing in ("one_time", "usage"):
            yield field, billing
        elif billing in (None, FEES[field]) or (fees[1:] and billing in FEES.values()):
            yield field, FEES[field]
        else:
            raise ValueError(
                Message(
                    "it is billed {billing}, and priced under '{title}'",
                    billing=word(billing),
                    title=shown(titles[field]),
                )
            )


def _no_billing(stated: str) -> ValueError:
    advice = Message(
        "In a column 'billing' or 'Платёж', write monthly (ежемесячно), one_time (разово), "
        "quarterly (ежеквартально), yearly (ежегодно) or usage (по факту)"
    )
    return ValueError(
        Message("the billing is {text!r}. {advice}", text=stated[:40], advice=advice)
        if stated
        else Message(
            "the billing is not stated. {advice}, or give --default billing=monthly", advice=advice
        )
    )


def _row(entry: Entry, price: str, billing: str, proven: Proven) -> Row:
    _require(entry, price)
    quantity = _number(entry, "quantity", proven, billing)
    unit_price = _number(entry, price, proven, billing)
    if billing == "monthly" and unit_of(entry.texts["unit"]) == MONTH and Decimal(quantity) > 1:
        raise ValueError(
            Message("its quantity is a count of months. Give how many are billed each month")
        )
    _refuse_another_measure(shown(entry.layout.titles[price]), fold(entry.texts["unit"]), billing)
    words = {it: text for it in ("name", "unit", "site") if (text := entry.texts.get(it))}
    numbers = {"quantity": quantity, "unit_price": unit_price, "ends_on": _day(entry, "ends_on")}
    return Row.from_dict(words | numbers | {"id": "r1", "billing": billing})


def _refuse_another_measure(title: str, unit: str, billing: str) -> None:
    """Ten hours a month at an hour's price are a monthly charge. A rack by the day is none."""
    short, lot = _BY_TIME.search(title), re.search(r"\b(?:за|per) (10+)\b(?! мес| month)", title)
    is_of_another_time = (short and short[1] not in re.sub(r"\bч\b", "час", unit)) or re.search(
        r"\b(год|квартал|year|quarter)\b|(стойк\w+|шт\.?|rack)( в |/)(сут|день|day)", unit
    )
    if (billing == "monthly" and is_of_another_time) or (lot and lot[1] not in unit):
        raise ValueError(
            Message(
                "'{title}', with the unit «{unit}», is not the {billing} price of one unit. Give "
                "that price",
                title=title,
                unit=unit[:40],
                billing=word(billing),
            )
        )


def _number(entry: Entry, field: str, proven: Proven, billing: str) -> str:
    text = entry.texts[field]
    stored = entry.cells[field].number if field in entry.cells else None
    try:
        if field in PRICES and _FREE.fullmatch(text):
            number = Decimal(0)
        elif stored is None:
            number = amount(text, proven, is_price=field in PRICES)
        else:
            number = _as_shown(stored, text, is_price=field in PRICES)
        if number.adjusted() >= 15:
            raise ValueError(Message("has more than 15 digits"))
        if field in PRICES:
            # A sheet's formula leaves many places by chance; a rate below a kopeck means them.
            if round(number, 6 if billing == "usage" else 2) != number and number >= 1:
                raise ValueError(
                    Message("has more than six decimal places. Round it")
                    if billing == "usage"
                    else Message("has more than two decimal places. Round it")
                )
            number = money(number) if money(number) == number else number
    except ValueError as error:
        raise ValueError(of_a_cell(word(field), text, error)) from None
    return f"{number:f}"


def _as_shown(stored: Decimal, text: str, *, is_price: bool) -> Decimal:
    digits = re.search(r"\d+(\.\d+)?", text)
    if stored < 0 or not digits:
        raise ValueError(Message("is not a number of zero or more"))
    shown = Decimal(digits[0])
    if shown != stored and not (is_price and shown == money(stored)):
        raise ValueError(
            Message("is shown for a cell that holds {stored:f}. Make the two agree", stored=stored)
        )
    return shown
