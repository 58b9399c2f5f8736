"""A workbook as every format has it: cells in places, some hidden, merged or struck through."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from control_layer._documents.kinds import MAX_DOCUMENT_CHARS, too_long
from control_layer._documents.layout import cell_text
from control_layer._documents.marks import Unread
from control_layer._documents.text_files import InputFileError
from control_layer._documents.workbook.cell_formats import shown, stored_number
from control_layer._language.messages import Message

MAX_CELLS = 200_000

Place = tuple[int, int]
"""A row and a column, from 1."""

_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|\d{1,3}|K[\dA-F+-]{6}|[A-Z])')
_PAGE_NUMBER = re.compile(r"(?i)((страница|стр\.?|лист|page) ?)?&P( ?(из|of|/) ?&N)?")
_LAST_DAY = 2_958_465


@dataclass(frozen=True)
class Cell:
    shown: str = ""
    number: Decimal | None = None
    problem: str | None = None
    """Why the cell has no value, with no full stop. It matters only to a reader that needs it."""


@dataclass
class Grid:
    title: str
    hidden: bool = False
    cells: dict[Place, Cell] = field(default_factory=dict)
    struck: dict[Place, str] = field(default_factory=dict)
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    merged: list[tuple[Place, int]] = field(default_factory=list)
    """The first cell of each, and its last row."""
    around: list[str] = field(default_factory=list)
    """The page's header and footer, and text boxes."""
    unread: list[Unread] = field(default_factory=list)

    def add_margin(self, written: str) -> None:
        """A header or footer in Excel's codes."""
        for part in re.split("&[LCR]", written.replace("&&", "\0")):
            self.around.append(_MARGIN_CODE.sub("", _PAGE_NUMBER.sub("", part)).replace("\0", "&"))


class Book:
    """Counts what is put in it: a small file can repeat one cell without end."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.grids: list[Grid] = []
        self._cells = self._characters = self._places = 0

    def add(self, title: str, *, hidden: bool = False) -> Grid:
        self.grids.append(Grid(title, hidden))
        return self.grids[-1]

    def put(self, grid: Grid, place: Place, cell: Cell, struck: str = "") -> None:
        if cell.shown or cell.problem:
            grid.cells[place] = cell
        if struck.strip():
            grid.struck[place] = struck
        self._cells += bool(cell.shown or cell.problem or struck)
        self._characters += len(cell.shown) + len(struck)
        self.check_cells(self._cells)
        if self._characters > 5 * MAX_DOCUMENT_CHARS:
            raise too_long(self.name)

    def put_text(self, grid: Grid, place: Place, pieces: Iterable[tuple[str, bool]]) -> None:
        """Each piece is struck through or not."""
        pieces = list(pieces)
        live = "".join(text for text, is_struck in pieces if not is_struck)
        struck = "".join(text for text, is_struck in pieces if is_struck)
        self.put(grid, place, Cell(cell_text([live])), struck)

    def put_value(self, grid: Grid, place: Place, cell: Cell, *, is_struck: bool) -> None:
        self.put(grid, place, *((Cell(), cell.shown) if is_struck and cell.shown else (cell, "")))

    def spread(self, places: int) -> None:
        """The empty places between cells cost less, but are not free."""
        self._places += places
        self.check_cells(self._places // 10)

    def check_cells(self, count: int) -> None:
        if count > MAX_CELLS:
            raise InputFileError(
                Message(
                    "{name} has more than the limit of {limit:,} cells.",
                    name=self.name,
                    limit=MAX_CELLS,
                )
            )


def number_cell(number: float, number_format: str, *, from_1904: bool = False) -> Cell:
    if is_date_format(number_format) and 0 <= number <= _LAST_DAY:
        epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        moment = from_excel(number, epoch, is_timedelta_format(number_format))
        return Cell(shown(moment, number_format))
    number_format = "General" if is_date_format(number_format) else number_format
    return Cell(cell_text([shown(number, number_format)]), stored_number(number))


def error_cell(place: Place, error: str) -> Cell:
    return Cell(
        problem=Message("{cell} holds the error {error}. Mend it", cell=address(place), error=error)
    )


def uncalculated_cell(place: Place) -> Cell:
    return Cell(
        problem=Message(
            "the formula in {cell} has not been calculated. Open the file in Excel and save it",
            cell=address(place),
        )
    )


def address(place: Place) -> str:
    return f"{get_column_letter(place[1])}{place[0]}"
