"""Finds the table in a file: its sheet, its header, and the words around it."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO, StringIO
from itertools import islice, pairwise, zip_longest
from typing import TYPE_CHECKING

from control_layer._documents.kinds import kind_of, reading, require_documents_extra
from control_layer._documents.records import Table, column_name
from control_layer._documents.text_files import InputFileError, read_text
from control_layer._language.messages import Message
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._tables.amounts import readings
from control_layer.contracts._tables.choices import TableColumn, TableOptions
from control_layer.contracts._tables.headings import (
    PRICES,
    Wordings,
    columns_of,
    field_named,
    require_columns,
    words_of,
)

if TYPE_CHECKING:
    from control_layer._documents.workbook import Sheet

_HEADER_ROWS = 50
_HEADER_CHARS = 50_000


@dataclass
class Findings:
    """Filled in as a table is read, so that a refusal still leaves something to show."""

    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    columns: list[TableColumn] = field(default_factory=list)
    remarks: list[Reason] = field(default_factory=list)
    """What bears on the sums. Every import says these."""
    passed_over: list[Reason] = field(default_factory=list)

    def said(self, *, in_full: bool) -> list[Reason]:
        return list(dict.fromkeys(self.remarks + self.passed_over * in_full))


@dataclass(frozen=True)
class Found:
    table: Table
    where: str
    sheet: "Sheet | None"
    around: list[str]
    """Titles, page headers, text boxes and cover sheets."""
    rival: str | None = None
    """Why another sheet cannot be passed over."""


def find_table(
    data: bytes, name: str, wordings: Wordings, options: TableOptions, findings: Findings
) -> Found:
    kind = kind_of(data, name)
    if kind == "xlsx":
        return _in_workbook(data, name, wordings, options, findings)
    if kind != "text":
        raise InputFileError(
            Message("{name} is a document. Import takes CSV or XLSX, XLS or ODS.", name=name)
        )
    if options.sheet:
        raise InputFileError(
            Message("{name} is CSV, and has no sheet '{sheet}'.", name=name, sheet=options.sheet)
        )
    text = read_text(BytesIO(data), name, options.encoding)
    rows = {mark: _first_rows(text, mark) for mark in ";,\t|"}
    places = [(mark, line) for mark, own in rows.items() for line in own]
    mark, line = max(places, key=lambda it: _rank(rows[it[0]][it[1]], options), default=("", 0))
    header, lines = rows[mark][line] if places else [], text.split("\n")
    if places and (levels := _two_levels(rows[mark], line)):
        line, under, header = levels
        after = next((it for it in rows[mark] if it > under), len(lines) + 1)
        csv.writer(joined := StringIO(), delimiter=mark, lineterminator="").writerow(header)
        lines[line - 1 : after - 1] = [joined.getvalue(), *[""] * (after - line - 1)]
    # However many and wide the titles above a known header are, they are not it.
    above = line - 1 if _rank(header, options)[0] else 0
    text = "\n" * above + "\n".join(lines[above:])
    table = Table(text, name, [column_name(it) for it in header if it.strip()] or ["name"])
    return Found(table, name, None, lines[: table.header_line - 1])


def _first_rows(text: str, mark: str) -> dict[int, list[str]]:
    """By the line on which each starts."""
    reader, rows, line = csv.reader(StringIO(text[:_HEADER_CHARS]), delimiter=mark), {}, 1
    for row in reader:
        if any(row):
            rows[line] = row
        if len(rows) == _HEADER_ROWS:
            break
        line = reader.line_num + 1
    return rows


def _two_levels(rows: Mapping[int, list[str]], best: int) -> tuple[int, int, list[str]] | None:
    """The two rows of a header that has the `best` row in it, and its titles joined."""
    for top, under in (it for it in pairwise(rows) if best in it):
        pairs = [
            (a.strip(), b.strip()) for a, b in zip_longest(rows[top], rows[under], fillvalue="")
        ]
        # The name's title is merged down: a workbook repeats it, and CSV leaves a blank.
        names = [b for a, b in pairs if field_named(a) == "name" and b in (a, "")]
        spans = any(a and b and d and not c for (a, b), (c, d) in pairwise(pairs))
        if not (names and (names[0] or spans)) or any(readings(b) for _, b in pairs):
            continue
        titles, over = [], ""
        for a, b in pairs:
            over = a or (over if b else "")
            is_a_field = field_named(b) in ("unit_price", "amount", "quantity")
            words = dict.fromkeys((b, over) if is_a_field else (over, b))
            titles.append(" ".join(" ".join(words).split()))
        return top, under, titles
    return None


def _rank(row: Sequence[str], options: TableOptions) -> tuple[int, int]:
    """The header names most fields. Failing that, it is the first row with most words."""
    chosen = {words_of(it) for it in options.columns.values()} - {""}
    cells = [it for it in row if it.strip() and len(it) < 200]
    named = {words_of(it) if words_of(it) in chosen else field_named(it) for it in cells} - {None}
    if any(map(readings, cells)) and len(named) < 3:
        return 0, 0
    return (len(named), 0) if len(named) > 1 else (0, len(cells))


def _in_workbook(
    data: bytes, name: str, wordings: Wordings, options: TableOptions, findings: Findings
) -> Found:
    require_documents_extra()
    from control_layer._documents.workbook import read_sheets

    with reading(name):
        sheets = read_sheets(data, name, options.encoding, with_hidden=True)
    if not sheets:
        raise InputFileError(Message("{name} has no rows.", name=name))
    findings.sheets = [it.title for it in sheets]
    sheet = _chosen(sheets, name, wordings, options)
    findings.sheet = sheet.title
    where = Message("{name}, sheet '{sheet}'", name=name, sheet=sheet.title)
    table = _table_of(sheet, where, options)
    around = [sheet.title, *sheet.around, *_lines(sheet, before=table.header_line)]
    rival = None
    for other in (it for it in sheets if it is not sheet):
        if not _may_have_prices(other):
            findings.passed_over.append(Why.sheet_left_out(sheet=other.title))
            around += [] if other.hidden else [*other.around, *_lines(other)]
        elif options.sheet:
            findings.remarks.append(Why.sheet_left_out(sheet=other.title))
        else:
            rival = Message(
                "{name} has a table on '{sheet}', and figures on the {other} too. "
                "Keep one sheet, or name the one to import (--sheet).",
                name=name,
                sheet=sheet.title,
                other=Message("hidden sheet '{title}'", title=other.title)
                if other.hidden
                else Message("sheet '{title}'", title=other.title),
            )
    if sheet.hidden and not options.sheet:
        rival = Message("{where} is hidden. To import it, name it (--sheet).", where=where)
    return Found(table, where, sheet, around, rival)


def _chosen(sheets: "list[Sheet]", name: str, wordings: Wordings, options: TableOptions) -> "Sheet":
    if options.sheet:
        wanted = options.sheet.strip().casefold()
        for sheet in sheets:
            if sheet.title.strip().casefold() == wanted:
                return sheet
        titles = ", ".join(f"'{it.title}'" for it in sheets)
        raise InputFileError(
            Message(
                "{name} has no sheet '{sheet}'. It has {titles}.",
                name=name,
                sheet=options.sheet,
                titles=titles,
            )
        )

    def rank(sheet: "Sheet") -> tuple[bool, ...]:
        is_whole = False
        with suppress(InputFileError):  # A cover or a sheet of notes.
            titles = _table_of(sheet, name, options).columns
            require_columns(columns_of(titles, name, wordings, options.columns), titles, name)
            is_whole = True
        return is_whole, _may_have_prices(sheet), not sheet.hidden

    return max(sheets, key=rank) if sheets[1:] else sheets[0]


def _may_have_prices(sheet: "Sheet") -> bool:
    """A cover has a number here and there. A table has them side by side, or one under another."""
    places: list[int] = []
    is_titled = sheet.hidden
    for row in sheet.rows.values():
        figures = [
            at
            for at, it in enumerate(row)
            # An account or a tax id is no price.
            if (it.number is not None or readings(it.shown))
            and not (it.shown.isdigit() and len(it.shown) > 8)
        ]
        if figures[1:] or (figures and (is_titled or figures == places)):
            return True
        titles = [it.shown for it in row if it.shown]
        is_titled |= len(titles) > 1 and any(
            field_named(it) in (*PRICES, "amount") for it in titles if not figures
        )
        places = figures
    return False


def _lines(sheet: "Sheet", before: int | None = None) -> Iterable[str]:
    rows = (row for number, row in sheet.rows.items() if before is None or number < before)
    return (";".join(it.shown for it in row if it.shown) for row in rows)


def _table_of(sheet: "Sheet", where: str, options: TableOptions) -> Table:
    """Each row is on the line of its own number, and each column has a title of its own."""
    rows = {
        number: [cell.shown or ("?" if cell.problem else "") for cell in row]
        for number, row in sheet.rows.items()
    }
    first = max(islice(rows, _HEADER_ROWS), key=lambda it: _rank(rows[it], options))
    first, under, joined = _two_levels(rows, first) or (first, first, rows[first])
    header, titles = (rows[first], rows[under]), dict[str, None]()
    for at, cell in enumerate(joined, 1):
        title = column_name(cell) or f"untitled_{at}"
        titles[f"{title}_({at})" if title in titles else title] = None
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [] if number < first else titles if rows.get(number) in header else rows.get(number, [])
        for number in range(1, max(rows) + 1)
    )
    return Table(text.getvalue(), where, titles)
