"""Checks a table's amounts and totals against quantity times price.

A figure agrees if it is what its rows give, within rounding. It may differ by VAT or by a count of
months only where the table speaks of them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.contracts._ops import MONTHS, Row
from control_layer.contracts._tables.amounts import readings
from control_layer.contracts._tables.entries import BLANK, Entry, is_a_total
from control_layer.contracts._tables.headings import (
    FEES,
    PRICES,
    billing_in,
    field_named,
    shown,
    words_of,
)
from control_layer.contracts._tables.vat import RATES, VAT, rates_in
from control_layer.contracts._text.money import bases_in, currencies_in
from control_layer.contracts._text.words import fold

_KOPECK = Decimal("0.01")
_MAX_SCOPES = 300
_MAX_MONTHS = 120
_NO_SUM = re.compile(
    r"(?i)(в том числе|в т\. ?ч|ндс|vat|без налога|(сумма|итого|всего|total) (ндс|vat))"
)
_IN_LABEL = re.compile(
    r"(?i)(?:на сумму|составляет|[:–—]|^итого|^total)\s*([$£€]?\d[\d\s.,]*\d)"
    r"\s*(?:\([^()]{0,200}\)\s*)?(?:руб|р\.|₽|$)"
)


@dataclass(frozen=True)
class Charge:
    """A row, and the entry and price column that it came from."""

    entry: Entry
    field: str
    row: Row

    @property
    def slack(self) -> Decimal:
        """A sheet may multiply a price that it shows rounded."""
        last_place = Decimal(1).scaleb(min(int(self.row.unit_price.as_tuple().exponent), -2))
        return self.row.quantity * last_place / 2 + _KOPECK


def check_sums(entries: list[Entry], charges: Iterable[Charge], off: set[int]) -> None:
    """`off` are the lines that are not billed. A total may count them or not."""
    by_line: dict[int, list[Charge]] = {}
    for charge in charges:
        by_line.setdefault(charge.entry.line, []).append(charge)
    others = [" ".join(it.filled) for it in entries if it.line not in by_line]
    said = fold("\n".join([*entries[0].layout.around, *map(shown, entries[0].record), *others]))
    rates = (rates_in(said) or RATES) if VAT.search(said) else frozenset()
    _refuse_a_whole_with_its_parts(by_line)
    starts = [0]
    for at, (above, entry) in enumerate(pairwise([entries[0], *entries])):
        if entry.line in by_line:
            if entry.line not in off:
                _check_amounts(entry, by_line[entry.line], rates)
            groups = (entry.texts.get(it) for it in ("contract", "number", "site", "billing"))
            is_new = any(it and it not in above.filled for it in groups)
            starts += [at] * (at > 0 and (above.line not in by_line or is_new))
        elif entry.is_a_total or (not entry.texts["name"] and entry.figures("amount")):
            _check_total(entries, at, starts, by_line, off, rates)


def _refuse_a_whole_with_its_parts(by_line: Mapping[int, list[Charge]]) -> None:
    """Row 1 may be the sum of rows 1.1 and 1.2."""
    wholes: dict[str, Charge] = {}
    parts: dict[int, Decimal] = {}
    for first, *_ in by_line.values():
        number = first.entry.filled[0].rstrip(".")
        wholes[number] = first
        if re.fullmatch(r"\d+(\.\d+)+", number) and (
            whole := wholes.get(number.rpartition(".")[0])
        ):
            entry = whole.entry
            parts[entry.line] = parts.get(entry.line, 0) + first.row.amount
            if parts[entry.line] == whole.row.amount > 0:
                raise InputFileError(
                    Message(
                        "{where}: it is the sum of the rows numbered under it, and both would be "
                        "billed. Remove one of them, or number them apart.",
                        where=entry.where,
                    )
                )


@lru_cache(maxsize=256)
def _vat_factors(label: str, price_title: str, rates: frozenset[Decimal]) -> list[Decimal]:
    """What prices may be multiplied by, to give the figure that has this label."""
    stated, priced = (bases_in(fold(shown(it))) for it in (label, price_title))
    factors = [1 + rate / 100 for rate in rates]
    if stated and stated == priced:
        return [Decimal(1)]
    if stated == {"excluded"}:
        return [Decimal(1), *(1 / it for it in factors)]
    return [Decimal(1), *factors * (priced != {"included"})]


@lru_cache(maxsize=256)
def _months_in(label: str) -> Sequence[int]:
    words = words_of(label)
    if count := re.search(r"\b(\d{1,3}) (мес|month|год|лет|year)", words):
        return [int(count[1]) * (1 if count[2] in ("мес", "month") else 12)]
    if re.search(
        r"срок|период|(стоимость|сумма) договора|\bterm\b|contract|\btcv\b|\d{4} год", words
    ):
        return range(1, _MAX_MONTHS + 1)
    named = billing_in(label)
    return [MONTHS[named]] if named in MONTHS else [6] * ("полугод" in words)


def _figures(entry: Entry, field: str) -> set[Decimal]:
    """No sum has three decimal places, so `170,000` is the larger."""
    found = entry.figures(field)
    return {max(found)} if found else found


def _agrees(stated: Decimal, worked_out: Decimal, slack: Decimal) -> bool:
    is_rounded = stated == stated.to_integral_value()
    return abs(stated - worked_out) <= slack + Decimal("0.5") * is_rounded


def _sums(charges: Sequence[Charge], months: Iterable[int]) -> Iterator[tuple[Decimal, Decimal]]:
    """Each with its slack: as the rows stand, and over each count of months."""
    slack = sum((it.slack for it in charges), Decimal(0))
    amounts: dict[str, Decimal] = {}
    for it in charges:
        amounts[it.row.billing] = amounts.get(it.row.billing, 0) + it.row.amount
    yield sum(amounts.values(), Decimal(0)), slack
    if "usage" in amounts:
        yield sum(amounts.values()) - amounts["usage"], slack
    monthly = sum((it / MONTHS[kind] for kind, it in amounts.items() if kind in MONTHS), Decimal(0))
    for count in months if monthly else ():
        yield monthly * count, slack * count
        yield monthly * count + amounts.get("one_time", 0), slack * count


@lru_cache(maxsize=256)
def _is_of_amounts(title: str) -> bool:
    return field_named(title) == "amount"


def _check_amounts(entry: Entry, charges: list[Charge], rates: frozenset[Decimal]) -> None:
    titles = entry.layout.titles
    vat = " ".join(entry.texts.get(it, "") for it in ("vat_rate", "vat"))
    if named := re.search(r"(\d{1,2}) ?%", vat):
        rates = frozenset([Decimal(named[1])])
    # Beside a price, a column of fees holds the amount of the rows of its billing.
    fees = [it for it, kind in FEES.items() if charges[0].row.billing == kind]
    checked = ["amount", *fees * (charges[0].field == "unit_price")]
    fields = {titles[it]: it for it in checked if it in titles}
    if "amount" not in entry.layout.options.columns:
        others = (it for it in entry.record if it not in titles.values())
        fields |= {it: "amount" for it in others if _is_of_amounts(it)}
    for title, field in fields.items():
        text = entry.record[title]
        is_mapped = titles.get(field) == title
        figures = _figures(entry, field) if is_mapped else set(readings(text).values())
        if not re.search(r"\d", text) or charges[0].row.billing == "usage":
            continue
        # «Стоимость» under «Разовый платёж» is of that charge alone.
        own = [it for it in charges if it.row.billing == billing_in(title)]
        if figures == {0} and billing_in(title) and not own:
            continue
        counts = [int(it) for it in entry.figures("months") if it <= _MAX_MONTHS]
        months = [*_months_in(title), *counts]
        factors = _vat_factors(title, titles[charges[0].field], rates)
        parts = [own] if own else [charges, *([it] for it in charges[:-1])]
        if not any(
            _agrees(stated, amount * factor, slack * factor)
            for stated in figures
            for some in parts
            for amount, slack in _sums(some, months)
            for factor in factors
        ):
            row = charges[0].row
            raise InputFileError(
                Message(
                    "{where}: '{title}' is {text}, and {quantity:f} × {unit_price:f} is "
                    "{amount:f}. Mend the row or, if that column is something else, ignore it "
                    "(--column {field}=).",
                    where=entry.where,
                    title=shown(title),
                    text=text[:40],
                    quantity=row.quantity,
                    unit_price=row.unit_price,
                    amount=row.amount,
                    field=field,
                )
            )


def _stated(entry: Entry, label: str) -> dict[str, Decimal]:
    """A total's figures, by the field of their column."""
    for fields in (("amount", *PRICES), ("name", "unit", "billing")):
        if found := {field: it for field in fields for it in _figures(entry, field)}:
            return found
    written = [it[1] for it in [_IN_LABEL.search(label)] if it]
    if not entry.layout.options.columns.keys() & {"amount"}:
        written += (it for title, it in entry.record.items() if title.startswith("untitled"))
    figures = [max(found.values()) for it in written if (found := readings(it))]
    if figures:
        return {"": figures[0]}
    counts = list(_figures(entry, "quantity"))
    return {"quantity": counts[-1]} if counts else {}


def _check_total(
    entries: list[Entry],
    at: int,
    starts: list[int],
    by_line: Mapping[int, list[Charge]],
    off: set[int],
    rates: frozenset[Decimal],
) -> None:
    entry = entries[at]
    label = " ".join(it for it in entry.filled if not (readings(it) or BLANK.fullmatch(it)))
    if _NO_SUM.match(next(filter(is_a_total, entry.filled), "")):
        return
    below = next((n for n in range(at + 1, len(entries)) if entries[n].is_a_total), len(entries))
    # A subtotal, the whole table, a total that stands over its rows, a group of sections.
    spans = [(starts[-1], at), (0, len(entries)), (0, at), (at, below)]
    spans += [(start, at) for start in starts[-2:-_MAX_SCOPES:-1]]
    # «Итого по договору» is no total for the contract's term, unless the table gives one.
    label_months = _months_in(re.sub(r"(?i)contract(?! (value|term))", "", label))
    billing, currencies = billing_in(label), currencies_in(fold(label))

    def scopes() -> Iterator[list[Charge]]:
        for start, stop in spans:
            charges = [it for row in entries[start:stop] for it in by_line.get(row.line, ())]
            yield from _parts(charges, billing, currencies, off)

    for field, stated in _stated(entry, label).items():
        title = entry.layout.titles.get(field, "") if field in ("amount", *PRICES) else ""
        months = [*label_months, *_months_in(title)]
        if not any(
            _agrees(stated, amount * factor, slack * factor)
            for charges in scopes()
            for amount, slack in _totals(charges, field, months)
            for factor in _vat_factors(
                label if bases_in(fold(label)) else title if "amount" in field else "",
                entry.layout.titles[charges[0].field],
                rates,
            )
        ):
            nearest = next(_sums(next(scopes(), []), ()))[0]
            raise InputFileError(
                Message(
                    "{where}: «{label}» is {stated:f}, and its rows add up to {nearest:f}. A row "
                    "may be missing or wrong. Mend it, or remove the total.",
                    where=entry.where,
                    label=label[:60] or Message("the total"),
                    stated=stated,
                    nearest=nearest,
                )
            )


def _parts(
    charges: list[Charge], billing: str | None, currencies: set[str], off: set[int]
) -> Iterator[list[Charge]]:
    """The rows that a total may count. One that names no billing may still be of only one."""
    in_currency = [
        it for it in charges if currencies_in(fold(it.entry.texts.get("currency", ""))) & currencies
    ]
    billed = [it for it in charges if it.entry.line not in off]
    for some in (billed, charges * (len(billed) < len(charges)), in_currency):
        once = [it for it in some if it.row.billing == "one_time"]
        recurring = [it for it in some if it.row.billing != "one_time"]
        monthly = [it for it in some if it.row.billing == "monthly"]
        named = [it for it in some if it.row.billing == billing]
        if billing == "one_time":
            parts = [once]
        elif billing == "monthly":
            parts = [monthly, recurring]
        else:
            parts = [named, some, recurring, monthly, once]
        yield from filter(None, parts)


def _totals(
    charges: list[Charge], field: str, months: Sequence[int]
) -> Iterator[tuple[Decimal, Decimal]]:
    if field in FEES:
        charges = [it for it in charges if it.field == field or it.row.billing == FEES[field]]
    yield from _sums(charges, months)
    # The plain sum of its column, whose cells are checked each in its row.
    entries = {it.entry.line: it.entry for it in charges}.values()
    if cells := [figure for it in entries for figure in _figures(it, field)]:
        yield sum(cells, Decimal(0)), _KOPECK * len(cells)
    if field == "quantity":
        yield Decimal(len(entries)), Decimal(0)
