"""The visible cells of a workbook, as rows and as text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from control_layer._documents.capped import run_capped
from control_layer._documents.figures import figures_mark, missing_figures
from control_layer._documents.kinds import format_of
from control_layer._documents.layout import carried_down, cell_text, row_line
from control_layer._documents.marks import Unread
from control_layer._documents.text_files import InputFileError
from control_layer._documents.workbook.cell_formats import stored_number
from control_layer._documents.workbook.grid import Book, Cell, Grid, address
from control_layer._documents.workbook.markup import read_excel_html, read_excel_xml
from control_layer._documents.workbook.ods import read_ods
from control_layer._documents.workbook.xls import read_xls
from control_layer._documents.workbook.xlsx import read_xlsx
from control_layer._language.messages import Message

_EMPTY = Cell()


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: dict[int, list[Cell]]
    """By their numbers, without empty rows and columns, and without hidden ones."""
    hidden: bool = False
    around: tuple[str, ...] = ()
    """The page's header and footer, and text boxes."""
    unread: tuple[Unread, ...] = ()
    """Such as struck cells, and figures that only a second reader found."""


def read_sheets(
    data: bytes, name: str, encoding: str | None = None, *, with_hidden: bool = False
) -> list[Sheet]:
    """Those that have rows. A filter hides rows too, so nobody can tell if hidden ones count."""
    book = _read_book(data, name, encoding)
    for grid in book.grids:
        if not grid.hidden and (rows := _hidden_rows(grid)):
            raise InputFileError(
                Message(
                    "{name}, sheet '{title}': row {row} is hidden. Show the hidden rows, or "
                    "delete them.",
                    name=name,
                    title=grid.title,
                    row=min(rows),
                )
            )
    sheets = [_sheet(book, grid) for grid in book.grids if with_hidden or not grid.hidden]
    return [sheet for sheet in sheets if sheet.rows]


def workbook_text(data: bytes, name: str, encoding: str | None = None) -> str:
    book = _read_book(data, name, encoding)
    sheets = [_sheet(book, grid) for grid in book.grids if not grid.hidden]
    sheets = [sheet for sheet in sheets if sheet.rows or sheet.unread or sheet.around]
    return "\n\n".join(
        "\n".join([sheet.title] * (len(sheets) > 1) + list(_lines(sheet))) for sheet in sheets
    )


def _lines(sheet: Sheet) -> Iterator[str]:
    yield from sheet.around
    for row in sheet.rows.values():
        yield from filter(None, [row_line(cell.shown for cell in row)])
        if problems := [cell.problem.partition(". ")[0] for cell in row if cell.problem]:
            yield str(Unread("part not read", "; ".join(problems)))
    yield from map(str, sheet.unread)


def _read_book(data: bytes, name: str, encoding: str | None) -> Book:
    book = Book(name)
    match format_of(data, name):
        case "excel-html":
            read_excel_html(book, data, encoding)
            return book
        case "excel-xml":
            read_excel_xml(book, data)
            return book
        case "xls":
            read_xls(book, data, encoding)
        case "ods":
            read_ods(book, data)
        case _:
            read_xlsx(book, data)
    # A file that the second reader cannot open is not the worse for it.
    with suppress(ValueError, InputFileError):
        found = run_capped("values", data, name)
        for grid in book.grids:
            grid.unread += figures_mark(list(_missing(grid, found.get(grid.title, []))))
    return book


def _missing(grid: Grid, values: list[tuple[int, int, str | float]]) -> Iterator[str]:
    """Cells are compared in their places, since a format may round what is shown."""
    for row, column, value in values:
        cell = grid.cells.get((row, column), _EMPTY)
        if cell.problem or (row, column) in grid.struck:
            continue
        if isinstance(value, str):
            if cell.number is None and value != cell.shown:
                yield from missing_figures(value, cell.shown)
        elif cell is _EMPTY or cell.number not in (None, stored_number(value)):
            yield str(stored_number(value))


def _sheet(book: Book, grid: Grid) -> Sheet:
    hidden_rows = _hidden_rows(grid)
    rows = sorted({row for row, _ in grid.cells} - hidden_rows)
    used = {column for _, column in (*grid.cells, *grid.struck)}
    hidden_columns = _within(used, grid.hidden_columns)
    columns = sorted({column for _, column in grid.cells} - hidden_columns)
    book.spread(len(rows) * len(columns))
    for (top, left), bottom in grid.merged:
        if (first := grid.cells.get((top, left))) and carried_down(first.shown):
            for row in rows[bisect_right(rows, top) : bisect_right(rows, bottom)]:
                book.put(grid, (row, left), first)
    unread = [
        Unread("struck through", f"{address(place)}: {text}")
        for place, text in grid.struck.items()
        if place[1] not in hidden_columns
    ]
    if hidden_rows:
        listed = ", ".join(map(str, sorted(hidden_rows)))
        unread.append(Unread("part not read", f"hidden rows {listed}"))
    around = (cell_text([text]) for text in grid.around)
    return Sheet(
        grid.title,
        {row: [grid.cells.get((row, column), _EMPTY) for column in columns] for row in rows},
        grid.hidden,
        tuple(dict.fromkeys(text for text in around if any(map(str.isalnum, text)))),
        (*unread, *dict.fromkeys(grid.unread)),
    )


def _hidden_rows(grid: Grid) -> set[int]:
    return _within({row for row, _ in grid.cells}, grid.hidden_rows)


def _within(numbers: set[int], ranges: list[range]) -> set[int]:
    ordered, found, done = sorted(numbers), set(), 0
    for span in sorted(ranges, key=lambda span: span.start):
        start, stop = bisect_left(ordered, span.start), bisect_left(ordered, span.stop)
        found.update(ordered[max(start, done) : stop])
        done = max(done, stop)
    return found
