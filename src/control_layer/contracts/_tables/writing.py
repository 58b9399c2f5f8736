"""Writes a table that a spreadsheet opens without running any of its text."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO, StringIO
from typing import Any, Literal

from control_layer._core.errors import ConfigurationError
from control_layer._documents.kinds import require_documents_extra
from control_layer._documents.text_files import InputFileError
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message, translated

Format = Literal["csv", "xlsx"]
Value = str | Decimal | date | None

_MAX_CELL_CHARS = 32_767
_MAX_DIGITS = 15
# Excel in many countries splits a line at semicolons, so a cell can also begin after one.
_FORMULA_START = r"""(^|[;\t\r\n])%s(?=[ '"]{0,99}[=+\-@])"""
# It drops a leading zero, shortens a long number, and takes 3/26 for a date.
_CHANGED_BY_EXCEL = re.compile(
    r"0\d+|\d{12,}|\d+[eE]\d+|\d+,\d*0"
    r"|(?:(?:0?\d|1[0-2])[./-]\d{1,4}|\d{1,4}[./-](?:0?\d|1[0-2]))(?:[./-]\d{1,4})?"
)
_NOT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Value]],
    format: Format,
    *,
    title: str = "Sheet",
    russian: bool = False,
) -> bytes:
    """In the reader's language. A Russian reader's CSV is always `russian`.

    That has the semicolons, decimal commas and dates that Excel expects there.
    """
    if format not in ("csv", "xlsx"):
        raise ConfigurationError(
            Message("An export is csv or xlsx, not {format!r}.", format=format)
        )
    table = [
        [translated(it) if isinstance(it, Message) else it for it in row] for row in (header, *rows)
    ]
    if format == "xlsx":
        return _xlsx(translated(title), table)
    return _csv(table, _russian_cell, ";") if russian or current() != ENGLISH else plain_csv(table)


def plain_csv(rows: Iterable[Sequence[Value]]) -> bytes:
    return _csv(rows, _csv_cell, ",")


def unguarded(cell: str) -> str:
    """The text of a CSV cell, without the apostrophes that kept Excel from changing it."""
    if cell.startswith("'") and _CHANGED_BY_EXCEL.fullmatch(cell.lstrip("'")):
        return cell[1:]
    return re.sub(_FORMULA_START % "'", r"\1", cell)


def _csv(rows: Iterable[Sequence[Value]], cell: Callable[[Value], str], mark: str) -> bytes:
    text = StringIO()
    csv.writer(text, delimiter=mark).writerows(map(cell, row) for row in rows)
    # Without the byte order mark, Excel reads UTF-8 as the system's own encoding.
    return text.getvalue().encode("utf-8-sig")


def _csv_cell(value: Value) -> str:
    if isinstance(value, str):
        if value.startswith("'") and _CHANGED_BY_EXCEL.fullmatch(value.lstrip("'")):
            return f"'{value}"
        return re.sub(_FORMULA_START % "", r"\1'", value)
    return "" if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)


def _russian_cell(value: Value) -> str:
    if isinstance(value, date):
        return f"{value:%d.%m.%Y %H:%M:%S}" if isinstance(value, datetime) else f"{value:%d.%m.%Y}"
    if isinstance(value, Decimal):
        return f"{value:f}".replace(".", ",")
    return f"'{value}" if value and _CHANGED_BY_EXCEL.fullmatch(value) else _csv_cell(value)


def _xlsx(title: str, rows: Sequence[Sequence[Value]]) -> bytes:
    require_documents_extra()
    from openpyxl import Workbook
    from openpyxl.styles import Font

    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.title = title
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            _fill(sheet.cell(number, column), value)
    for cells in sheet.columns:
        cells[0].font = Font(bold=True)
        longest = max(len(str(cell.value or "")) for cell in cells)
        sheet.column_dimensions[cells[0].column_letter].width = min(longest + 4, 60)
    sheet.freeze_panes = "A2"
    workbook.save(file := BytesIO())
    return file.getvalue()


def _fill(cell: Any, value: Value) -> None:
    if isinstance(value, Decimal) and len(value.as_tuple().digits) > _MAX_DIGITS:
        value = f"{value:f}"  # As a number, Excel would round it.
    if isinstance(value, str):
        text = _NOT_FOR_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(text) > _MAX_CELL_CHARS:
            raise InputFileError(
                Message(
                    "Cell {coordinate} is over Excel's limit of {limit:,} characters. Export to "
                    "CSV.",
                    coordinate=cell.coordinate,
                    limit=_MAX_CELL_CHARS,
                )
            )
        cell.value = text
        cell.data_type, cell.number_format = "s", "@"
        return
    cell.value = value
    if isinstance(value, Decimal):
        places = len(f"{value:f}".partition(".")[2])
        cell.number_format = f"#,##0.{'0' * places}".rstrip(".")
    elif isinstance(value, date) and current() != ENGLISH:
        cell.number_format = "dd.mm.yyyy" + " hh:mm:ss" * isinstance(value, datetime)
