"""A document's text as a page shows it: headings, paragraphs and tables, with its quotes marked.

A table's row is a line, with tabs between its cells or, in plain text, with bars.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from control_layer._documents.layout import PICTURE, is_number
from control_layer._documents.marks import Unread, in_words, marks_in, without_marks
from control_layer._language.messages import Message
from control_layer.contracts._text.quotes import Span

_RULE = re.compile(r"[-|:+=\s]+")
_BULLET = re.compile(r"\d+(\.\d+)*[.)]|\d+(\.\d+)+|\w[.)]|[^\w\s]")
_MAX_HEADING_CHARS = 120
_NOTES = {
    "figures missing": Message("Figures that were not read: {detail}"),
    "page not read": Message("A page that was not read: {detail}"),
    "page recognised": Message("Page {detail} was recognised from a scan"),
    "struck through": Message("Struck through: {detail}"),
    "part not read": Message("Not read: {detail}"),
}


class Passage(NamedTuple):
    text: str
    cards: Sequence[int] = ()
    """The numbers of the cards that quote it."""
    starts: Sequence[int] = ()
    is_note: bool = False
    """Our own words on what was not read."""


class Cell(NamedTuple):
    passages: list[Passage]
    is_number: bool


class Block(NamedTuple):
    kind: Literal["heading", "paragraph", "table"]
    rows: list[list[Cell]]
    """Only a table has more than one cell."""
    has_header: bool = False


class _Line(NamedTuple):
    span: Span
    text: str
    cells: list[Span]
    filled: list[str]

    @property
    def is_a_clause(self) -> bool:
        return len(self.filled) == 2 and bool(_BULLET.fullmatch(self.filled[0]))


def blocks(text: str, quotes: Sequence[Span | None]) -> list[Block]:
    marked, found = _Marked(text, quotes), []
    for has_cells, lines in _runs(_lines(text)):
        if has_cells and _is_a_table(rows := [it for it in lines if not _RULE.fullmatch(it.text)]):
            width = max(len(it.cells) for it in rows)
            cells = [
                [*map(marked.cell, it.cells), *[Cell([], False)] * (width - len(it.cells))]
                for it in rows
            ]
            has_header = len(rows) > 1 and width > 2 and not any(map(is_number, rows[0].filled))
            found.append(Block("table", cells, has_header))
            continue
        for line in (it for it in lines if text[slice(*it.span)].strip()):
            is_heading = line.text.isupper() and len(line.text) <= _MAX_HEADING_CHARS
            found.append(
                Block("heading" if is_heading else "paragraph", [[marked.cell(line.span)]])
            )
    return found


def _lines(text: str) -> Iterator[_Line]:
    start = 0
    for line in without_marks(text).split("\n"):
        between, at, cells = "\t" if "\t" in line else "|", start, []
        for cell in line.split(between):
            cells.append((at, at + len(cell)))
            at += len(cell) + 1
        filled = [it.strip() for it in line.split(between) if it.strip()]
        if between == "|" and line.lstrip().startswith("|"):
            cells = cells[1 : -1 if line.rstrip().endswith("|") else None]
        # An indent is no cell.
        is_indented = between == "\t" and len(filled) < 2 and line.count("\t") < 2
        yield _Line((start, start + len(line)), line, [] if is_indented else cells, filled)
        start += len(line) + 1


def _runs(lines: Iterator[_Line]) -> Iterator[tuple[bool, list[_Line]]]:
    """Each with whether it has cells. Numbered clauses next to a table are not rows of it."""
    for has_cells, group in groupby(lines, lambda it: len(it.cells) > 1):
        run = list(group)
        rows = [at for at, it in enumerate(run) if not it.is_a_clause] or [0, -1]
        first, end = rows[0], rows[-1] + 1
        yield from ((False, run[:first]), (has_cells, run[first:end]), (False, run[end:]))


def _is_a_table(rows: Sequence[_Line]) -> bool:
    """One line with a tab may only part a city from a date."""
    widest = max((len(it.filled) for it in rows), default=0)
    return widest > 2 or (widest == 2 and len(rows) > 1)


class _Marked:
    """The text, cut wherever a quote or a note starts or ends, since quotes may overlap."""

    def __init__(self, text: str, quotes: Sequence[Span | None]) -> None:
        self._text = text
        self._notes = {at: (text.index("]", at) + 1, _note(it)) for at, it in marks_in(text)}
        for picture in re.finditer(re.escape(PICTURE), text):
            self._notes[picture.start()] = picture.end(), Message("A picture that was not read")
        starts, ends = defaultdict(set), defaultdict(set)
        for number, span in enumerate(quotes, 1):
            if span:
                starts[span[0]].add(number)
                ends[span[1]].add(number)
        edges = (edge for at, (end, _) in self._notes.items() for edge in (at, end))
        self._cuts = sorted({0, *starts, *ends, *edges})
        self._cards: list[list[int]] = []
        inside: set[int] = set()
        for cut in self._cuts:
            inside = (inside | starts[cut]) - ends[cut]
            self._cards.append(sorted(inside))
        self._pinned: set[int] = set()

    def cell(self, span: Span) -> Cell:
        """Ask in the order of the text, so that a quote is pinned where it begins."""
        whole = self._text[slice(*span)]
        start = span[0] + len(whole) - len(whole.lstrip())
        end = max(start, span[0] + len(whole.rstrip()))
        first = bisect_right(self._cuts, start)
        inner = self._cuts[first : bisect_left(self._cuts, end)]
        passages, noted_until = [], 0
        for index, (at, until) in enumerate(pairwise([start, *inner, end]), first - 1):
            if at in self._notes:
                noted_until, note = self._notes[at]
                passages.append(Passage(note, is_note=True))
            elif noted_until <= at < until:
                cards = self._cards[index]
                starts = [it for it in cards if it not in self._pinned]
                self._pinned.update(starts)
                passages.append(Passage(self._text[at:until], cards, starts))
        return Cell(passages, is_number(whole.strip()))


def _note(mark: Unread) -> Message:
    is_ours = mark.kind in ("page not read", "part not read")
    return Message(_NOTES[mark.kind], detail=in_words(mark.detail) if is_ours else mark.detail)
