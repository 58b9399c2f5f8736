"""A table's rows by field, and which of them are services."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from control_layer._documents.layout import TOTAL
from control_layer._documents.marks import in_words
from control_layer._documents.records import Record
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.contracts._reasons import Why
from control_layer.contracts._tables.amounts import readings
from control_layer.contracts._tables.choices import TableColumn, TableOptions
from control_layer.contracts._tables.headings import (
    PRICES,
    Wordings,
    billing_in,
    columns_of,
    require_columns,
    shown,
)
from control_layer.contracts._tables.sheets import Findings, Found, find_table
from control_layer.contracts._tables.writing import unguarded
from control_layer.contracts._text.units import unit_of

if TYPE_CHECKING:
    from control_layer._documents.workbook import Cell

NOTE = re.compile(r"(?i)\b(цены|тарифы|суммы|валюта|prices|rates|amounts|currency)\b")
BLANK = re.compile(r"(?i)[\s–—-]*|нет|n/a|[xх]")
_AMOUNT = re.compile(r'(^|[;,|\t])"?\s*\d[\d\s.,]*"?($|[;,|\t])')
_SECTION = re.compile(r"(?i)(раздел|section)\b")
_OTHER_TOTAL = re.compile(
    r"(?i).*\b(?:итог[о]?|всего|totals?)\W*|(?:(?:сумма )?к оплате|общая (?:сумма|стоимость)"
    r"|подытог|total|amount due|без (?:налога|ндс))\b.*"
)
_DITTO = re.compile(r"(?i)[-–— ]*(//|\x22|''|«|»|〃|то же|тот же|ditto)[-–— ]*")
_FOOTNOTE = re.compile(
    r"(?i)^(\*|примечани|notes?:|исп\.|м\.п\.)|___|^(\w+ )?(директор|бухгалтер|руководитель)\b"
    r"|^(\S+ ){3,}\S*\w{4}\.$"
)
_WORKS = re.compile(r"(?i)монтаж|установ|подключени|инсталл|install|set-?up")
_UNREAD: dict[str, str] = {it: it for it in (Message("figures missing"), Message("part not read"))}
_ROW_NUMBER = re.compile(r"(№|#|n|no\.?|номер)?_?(п/?п|п\.п\.|строки)?|item|код|артикул")


@dataclass(frozen=True)
class Layout:
    """What the rows of a table share."""

    titles: dict[str, str]
    """By field."""
    around: list[str]
    notes: str
    """The lines that speak of prices and hold no amount, such as a title or a footer."""
    options: TableOptions
    defaults: dict[str, str]


@dataclass(frozen=True)
class Entry:
    """A row of the file, by field."""

    where: str
    line: int
    texts: dict[str, str]
    cells: "dict[str, Cell]"
    """Only from a workbook."""
    filled: list[str]
    """Every cell that is not empty, in whichever column."""
    record: dict[str, str]
    """Every cell, by its column's title."""
    layout: Layout

    def figures(self, field: str) -> set[Decimal]:
        """What the cell may mean."""
        if field in self.cells and (stored := self.cells[field].number) is not None:
            return {stored}
        return set(readings(self.texts.get(field, "")).values())

    @property
    def has_a_price(self) -> bool:
        return any(map(self.figures, PRICES))

    @property
    def has_a_sum(self) -> bool:
        return bool(re.fullmatch(r"[-−(]?[\d\s.,]*[1-9].{0,20}", self.texts.get("amount", "")))

    @property
    def is_a_total(self) -> bool:
        """A service may be named «Total protection», but then its row is whole."""
        label = next(filter(is_a_total, self.filled), None)
        name, unit = self.texts["name"], self.texts["unit"]
        if label is None or (name and not is_a_total(name) and self.has_a_price):
            return False
        is_priced = self.figures("quantity") and self.has_a_price
        if unit and not is_a_total(unit):
            return not is_priced and bool(re.match(r"(?i)итог|всего", label))
        is_plain = re.match(r"(?i)итог|всего|.*(?:итог|total)\W*$", label)
        return not (is_priced and (self.texts.get("billing") or not is_plain))

    @property
    def is_priced(self) -> bool:
        # A signature may stand under the units, with no figure beside it.
        beside = "".join(self.texts.get(it, "") for it in ("quantity", *PRICES))
        is_measured = self.texts["unit"] and (self.texts.get("billing") or re.search(r"\d", beside))
        has_figures = is_measured or self.figures("quantity") or self.has_a_price
        is_whole = self.texts["quantity"] and self.texts["unit_price"] and self.texts.get("billing")
        return bool(has_figures or is_whole) and not self.is_a_total


Service = tuple[Entry, str | None]
"""With the billing that its section's heading names."""


def refusal(where: str, why: object) -> InputFileError:
    return InputFileError(Message("{where}: {why}.", where=where, why=why))


def refused_cell(where: str, field: str, text: str, why: object) -> InputFileError:
    return refusal(where, of_a_cell(field, text, why))


def of_a_cell(field: str, text: str, why: object) -> str:
    return Message("the {field} {text!r} {why}", field=field, text=text[:40], why=why)


def is_a_total(cell: str) -> bool:
    """«Итого по договору», or «ЦОД-14 Итог» as a spreadsheet writes it."""
    return bool(TOTAL.match(cell) or _OTHER_TOTAL.fullmatch(cell[:300]))


def read_entries(
    data: bytes,
    filename: str,
    wordings: Wordings,
    limit: int,
    options: TableOptions,
    findings: Findings,
) -> list[Entry]:
    found = find_table(data, filename, wordings, options, findings)
    table, name, sheet = found.table, found.where, found.sheet
    records = list(islice(table.records(), limit + 1))
    for above, record in pairwise(records):
        dittos = [title for title, text in record.fields.items() if _DITTO.fullmatch(text)]
        record.fields.update({it: above.fields[it] for it in dittos if above.fields[it]})
    columns: dict[str, str] = {}
    try:
        columns = columns_of(table.columns, name, wordings, options.columns)
    finally:
        _note_columns(found, records, columns, findings)
    if found.rival:
        raise InputFileError(found.rival)
    require_columns(columns, table.columns, name)
    if len(records) > limit:
        raise InputFileError(
            Message("{name} has more than the limit of {limit:,} rows.", name=name, limit=limit)
        )
    for mark in sheet.unread if sheet else ():
        if mark.kind != "struck through":
            raise InputFileError(
                Message(
                    "{name} was not read whole: [{kind}: {detail}]. Save the table as CSV.",
                    name=name,
                    kind=_UNREAD[mark.kind],
                    detail=in_words(mark.detail[:300]),
                )
            )
        findings.remarks.append(Why.struck_cell(cell=mark.detail[:100]))
    lines = [*found.around, *(";".join(it.fields.values()) for it in records)]
    notes = "\n".join(it for it in lines if NOTE.search(it) and not _AMOUNT.search(it))
    defaults = _defaults(found, records, columns, options, findings)
    layout = Layout(columns, found.around, notes, options, defaults)
    return [_entry(found, it, layout) for it in records]


def _note_columns(
    found: Found, records: list[Record], columns: dict[str, str], findings: Findings
) -> None:
    fields = {title: field for field, title in columns.items()}
    titles = found.table.columns
    for at, title in enumerate(titles, 1):
        samples = list(islice(filter(None, (it.fields.get(title) for it in records)), 3))
        if title:
            findings.columns.append(TableColumn(shown(title), fields.get(title), samples))
        if title not in fields and (title or any(titles[at:])):
            findings.passed_over.append(
                Why.column_left_out(column=shown(title) or Message("untitled {number}", number=at))
            )


def _defaults(
    found: Found,
    records: list[Record],
    columns: dict[str, str],
    options: TableOptions,
    findings: Findings,
) -> dict[str, str]:
    assumed = {}
    if "unit" not in columns:
        # «Количество, кВт»
        last = re.split(r"[,(]", shown(columns.get("quantity", "")))[-1].strip(" )")
        assumed["unit"] = last if unit_of(last) else "pcs" if columns["name"].isascii() else "шт."
    if "quantity" not in columns and "quantity" not in options.defaults:
        for title in (it for it in found.table.columns if it not in columns.values()):
            if not _ROW_NUMBER.fullmatch(title) and any(
                it.fields[title][:1].isdigit() for it in records
            ):
                raise InputFileError(
                    Message(
                        "{where} has no column for the quantity, and '{title}' holds numbers. "
                        "Choose it (--column quantity=TITLE), or give --default quantity=1.",
                        where=found.where,
                        title=shown(title),
                    )
                )
        assumed["quantity"] = "1"
    for field in sorted(assumed.keys() - options.defaults.keys()):
        findings.remarks.append(Why.value_assumed(field=field, value=assumed[field]))
    return assumed | dict(options.defaults)


def _entry(found: Found, record: Record, layout: Layout) -> Entry:
    where = (
        Message("{table}, row {line}", table=found.where, line=record.line)
        if found.sheet
        else Message("{table}, line {line}", table=found.where, line=record.line)
    )
    if record.problem and not found.sheet:
        raise refusal(where, record.problem)
    texts = {field: record.fields[column] for field, column in layout.titles.items()}
    cells = {}
    if found.sheet:
        row = found.sheet.rows[record.line]
        cells = {field: row[found.table.columns.index(it)] for field, it in layout.titles.items()}
    else:
        texts = {field: unguarded(text) for field, text in texts.items()}
    texts = dict.fromkeys(("quantity", "unit", "unit_price"), "") | texts
    filled = list(filter(None, record.fields.values()))
    return Entry(where, record.line, texts, cells, filled, record.fields, layout)


def services_in(entries: list[Entry]) -> Iterator[Service]:
    section = None
    after_total = False
    last = max((it.line for it in entries if it.is_priced), default=0)
    for entry in entries:
        if entry.is_a_total:
            after_total = True
            continue
        if not entry.is_priced:
            title = " ".join(it for it in entry.filled if it != entry.texts.get("amount"))
            if len(entry.filled) <= 2 and is_a_section(title):
                section = billing_in(title)
                continue
            # Notes and signatures. A sum beside them is a charge or a discount.
            is_a_note = after_total or (entry.line > last and _FOOTNOTE.search(title))
            if not entry.texts["name"] or (is_a_note and not entry.has_a_sum):
                # It may head rows of another billing.
                if after_total or (section != "one_time" and _WORKS.search(title)):
                    section = None
                continue
        if numbers_the_columns(entry):
            continue
        after_total = False
        yield entry, section


def is_a_section(title: str) -> bool:
    return bool(billing_in(title) or _SECTION.match(title))


def numbers_the_columns(entry: Entry) -> bool:
    """As printed forms do: 1, 1а, 2, 2а, 4."""
    if not all(re.fullmatch(r"[1-9]\d?[а-г]?", it) for it in entry.filled):
        return False
    numbers = [int(it.rstrip("абвг")) for it in entry.filled]
    is_rising = all(0 <= b - a <= 2 for a, b in pairwise(numbers))
    return numbers[0] == 1 and is_rising and len(set(entry.filled)) == len(numbers)
