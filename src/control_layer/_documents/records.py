"""Reads JSONL or CSV text into named fields, whatever the fields mean."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from itertools import islice
from typing import Any

from control_layer._documents.text_files import MAX_FILE_BYTES, InputFileError
from control_layer._language.messages import Message

_DELIMITERS = ",;\t|"
# A file of one column has no delimiter, and its commas are text. No text holds a NUL.
_NO_DELIMITER = "\0"
_MAX_TITLE_ROWS = 10
_SAMPLE_ROWS = 2 * _MAX_TITLE_ROWS + 1
MAX_DEPTH = 64

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LOOKS_LIKE_A_NAME = re.compile(r"[^\W\d][\w-]*( [\w-]+)?")


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    fields: dict[str, Any]
    problem: str | None = None
    """Why this one record cannot be read. The others are not affected."""


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def jsonl_records(text: str) -> Iterator[Record]:
    for number, line in enumerate(_lines(text), 1):
        if line.isspace():
            continue
        try:
            # Files joined end to end keep their byte order marks.
            fields = json.loads(line.strip().removeprefix("\ufeff"), parse_float=Decimal)
        except json.JSONDecodeError as error:
            said = Message("not JSON ({why}, column {column})", why=error.msg, column=error.colno)
            yield Record(number, {}, said)
        except RecursionError:
            said = Message(
                "JSON that is nested too deeply; keep to {limit} levels", limit=MAX_DEPTH
            )
            yield Record(number, {}, said)
        except (ValueError, ArithmeticError):
            yield Record(number, {}, Message("JSON that holds too long a number"))
        else:
            if isinstance(fields, dict):
                yield Record(number, fields)
            else:
                yield Record(number, {}, Message("not a JSON object"))


def column_name(title: str) -> str:
    """` Customer Name ` and `customer_name` are the same column."""
    return "_".join(title.casefold().replace("-", " ").split())


def _either(first: str, second: str) -> str:
    return Message("{first} or {second}", first=first, second=second)


def _possible_headers(rows: Sequence[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """The first row, and each later one where the table is wider than every row above it."""
    widest_above = 0
    for at, (line, cells) in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        # Spreadsheets pad a title with empty cells.
        width = max(place for place, cell in enumerate(cells, 1) if cell)
        wider = [len(below) > widest_above for _, below in rows[at + 1 :]]
        if at == 0 or (width > widest_above and any(wider) and 2 * sum(wider) >= len(wider)):
            yield line, cells
        widest_above = max(widest_above, width)


class Table:
    """CSV text. Its header names one of the `known` columns, and has only narrower titles above it.

    With no such row, it is taken for one column under a name of its own, if the first line looks
    like a name and the lines below do not.
    """

    def __init__(self, text: str, name: str, known: Collection[str]) -> None:
        csv.field_size_limit(MAX_FILE_BYTES)
        self._text = text
        self._name = name
        self.header_line, self._delimiter, titles = self._find_header(known)
        self.columns = [column_name(title) for title in titles]
        named = [column for column in self.columns if column]
        if len(set(named)) < len(named):
            twice = next(column for column in named if named.count(column) > 1)
            raise InputFileError(
                Message(
                    "{name}, line {line}: two columns are '{twice}'. Rename one.",
                    name=name,
                    line=self.header_line,
                    twice=twice,
                )
            )

    def records(self) -> Iterator[Record]:
        last_named = max(at for at, column in enumerate(self.columns) if column)
        for line, cells in self._rows(self._delimiter, after_line=self.header_line):
            # Exports joined end to end repeat their header.
            if len(cells) == len(self.columns) > 1 and self._is_header(cells):
                continue
            cells += [""] * (len(self.columns) - len(cells))
            fields = {
                column: cell for column, cell in zip(self.columns, cells, strict=False) if column
            }
            if any(cells[last_named + 1 :]):
                problem = Message(
                    "more cells than the header has names; "
                    "put text that holds {mark!r} in double quotes",
                    mark=self._delimiter,
                )
                yield Record(line, fields, problem)
            else:
                yield Record(line, fields)

    def _is_header(self, cells: Sequence[str]) -> bool:
        return all(column_name(c) == name for c, name in zip(cells, self.columns, strict=True))

    def _find_header(self, known: Collection[str]) -> tuple[int, str, list[str]]:
        samples = {
            delimiter: list(islice(self._rows(delimiter, strict=False), _SAMPLE_ROWS))
            for delimiter in _DELIMITERS
        }
        candidates = [
            (line, delimiter if len(cells) > 1 else _NO_DELIMITER, cells)
            for delimiter, rows in samples.items()
            for line, cells in _possible_headers(rows)
        ]
        if not candidates:
            raise InputFileError(
                Message("{name} has no rows. Add a header, and rows under it.", name=self._name)
            )

        def rank(candidate: tuple[int, str, list[str]]) -> tuple[int, int, int]:
            line, _, cells = candidate
            return len({column_name(cell) for cell in cells} & set(known)), -line, len(cells)

        line, delimiter, cells = best = max(candidates, key=rank)
        if rank(best)[0]:
            return best
        if len(cells) == 1 and _LOOKS_LIKE_A_NAME.fullmatch(cells[0]):
            below = [", ".join(row) for _, row in samples[_DELIMITERS[0]][1:]]
            alike = sum(bool(_LOOKS_LIKE_A_NAME.fullmatch(text)) for text in below)
            if 2 * alike < max(len(below), 1) and not set(map(column_name, below)) & set(known):
                return best
        raise InputFileError(
            Message(
                "{name} has no header that names a column {known}: line {line} is {cells!r}. "
                "Add a header, rename a column, or remove a title that is as wide as the table. "
                "At most {limit} rows of titles are skipped.",
                name=self._name,
                known=reduce(_either, map(repr, known)),
                line=line,
                cells=delimiter.join(cells)[:80],
                limit=_MAX_TITLE_ROWS,
            )
        )

    def _rows(
        self, delimiter: str, *, after_line: int = 0, strict: bool = True
    ) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, each with the line on which it starts."""
        lines = islice(_lines(self._text), after_line, None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        start = after_line + 1
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield start, cells
                start = after_line + reader.line_num + 1
        except csv.Error:
            raise InputFileError(
                Message(
                    "{name}, line {line}: a quoted cell does not end where it should. Put the "
                    'whole cell in double quotes, and write a quote inside it as "".',
                    name=self._name,
                    line=start,
                )
            ) from None
