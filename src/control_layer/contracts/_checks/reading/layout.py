"""A document as a tree of clauses and table rows, with wrapped lines joined again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from control_layer.contracts._checks.reading.tables import is_header, is_label, split_cells
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.quotes import Span


@dataclass(eq=False)
class Clause:
    text: str
    """Folded, and without its number. Of a form, the first line."""
    number: str = ""
    cells: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    parent: "Clause | None" = field(default=None, repr=False)
    sentences: list[Span] = field(default_factory=list)

    @property
    def leads(self) -> Iterator["Clause"]:
        """The clauses and headings that this one stands under, nearest first."""
        clause = self.parent
        while clause is not None:
            yield clause
            clause = clause.parent


_NUMBERED = re.compile(
    r"(?:(?i:статья|article|clause) |§ ?)?(\d{1,3}(?:\.\d{1,2}){0,3})(?:\.\s+(?=\S)|\."
    r"(?=[A-ZА-Я])|(?<=\.\d)\s+(?=[A-ZА-Я][a-zа-я ])|(?<=\.\d\d)\s+(?=[A-ZА-Я][a-zа-я ]))"
)
_BULLET = re.compile(r"(?:\(?(?:[a-zа-я]|[ivx]{1,4}|\d{1,2})\)|[-–—•*·])\s+")
_ANNEX = re.compile(
    r"(?:приложение|schedule|annex|appendix|exhibit) (?:no ?)?\w{1,2}\b(?! (?:is|shall|may|изл))"
)
_ROMAN = re.compile(r"[IVX]{1,4}\. ")
_FIELD = re.compile(r"[^:.;]{2,40}(?::| \|) \S")
_FIRST_FIELD = cues.words(r"наименовани|названи|услуга|service(?::| \|)|name|description")
_RULE = re.compile(r"[\s|:+=_-]*")
_OPEN_END = re.compile(
    r"(?:\b(?:пп?|ст|No)\.|№|\b(?i:schedule|clauses?|items?|пункт\w*|позици\w+|и|and|to|до|на|by))$"
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])\s+(?=[«\"“]?[A-ZА-ЯЁ])|(?<=;)\s+"
    # A right that is tacked on to a change does not make an option of the change.
    r"|(?<=,)\s+(?=(?:при этом|прич[её]м|однако|но|but|although)\s(?:\w+\s){1,2}"
    r"(?:вправе|может|may)\b)"
)
_ABBREVIATION = re.compile(r"\b(?:пп?|ст|поз|No|Nos|ул|им|вкл|тыс|[ie][nx]cl?|[A-ZА-Я]|т\. ?ч)\.$")
_ONLY_A_DATE = re.compile(r"\bг\.$")
_MAX_SENTENCE = 1500
_TOP, _ANNEX_LEVEL, _PARAGRAPH, _ITEM, _SECTION, _ROW = -1, 0, 9, 10, 15, 20


def read_clauses(text: str) -> list[Clause]:
    clauses: list[Clause] = []
    stack: list[tuple[int, Clause]] = []
    header: tuple[str, ...] = ()
    for start, end in _blocks(text):
        block = text[start:end]
        cells = split_cells(block)
        if is_header(cells):
            header = tuple(map(cues.fold, cells))
            continue
        if len(cells) == 2 != len(header) and is_label(cells[0]):
            cells = ()
        marker = None if cells else _NUMBERED.match(block) or _BULLET.match(block)
        body = start + (marker.end() if marker else 0)
        clause = Clause(cues.fold(text[body:end]).strip("| "), cells=cells)
        if cells:
            clause.header = header if len(header) == len(cells) else ()
        clause.number = marker[1] if marker and marker.re is _NUMBERED else ""
        clause.sentences = (
            [(start, end)]
            if cells
            else [it for span in _sentences(text, body, end) for it in _bounded(text, *span)]
        )
        if clauses and not marker and _is_the_next_field(clauses[-1], clause):
            clauses[-1].sentences += clause.sentences
            continue
        level = _level(
            clause, block, bool(marker), first=not stack or all(n == _PARAGRAPH for n, _ in stack)
        )
        while stack and stack[-1][0] >= level:
            stack.pop()
        clause.parent = stack[-1][1] if stack else None
        stack.append((level, clause))
        clauses.append(clause)
    return clauses


def _is_the_next_field(last: Clause, clause: Clause) -> bool:
    """A form gives one service over several lines, "Name: …", "Price: …". They are one clause."""
    fields = all(
        _FIELD.match(it.text) and not (it.cells or it.number or cues.SUMMING_UP.match(it.text))
        for it in (last, clause)
    )
    return fields and not _FIRST_FIELD.match(clause.text)


def _level(clause: Clause, block: str, marked: bool, first: bool) -> int:
    if clause.cells or cues.SUMMING_UP.match(clause.text):
        return _ROW
    if clause.number:
        return clause.number.count(".") + 1
    if "|" in block and not split_cells(block):
        return _SECTION
    if marked or block[0].islower():
        return _ITEM
    if _ANNEX.match(clause.text) or _ROMAN.match(block):
        return _ANNEX_LEVEL
    preamble = re.search("договорил|согласовал|следующе|стороны|agree|parties", clause.text)
    return _TOP if first and preamble and block.endswith(":") else _PARAGRAPH


def _blocks(text: str) -> Iterator[Span]:
    lines = [line for line in re.finditer(r"[^\n\r\f]+", text) if not _RULE.fullmatch(line[0])]
    width = max((len(line[0].strip()) for line in lines if not split_cells(line[0])), default=0)
    start = end = 0
    last = ""
    for line in lines:
        # A tab at either end of a row stands for an empty cell.
        content = line[0].strip(" " if line[0].count("\t") > 1 else None)
        at = line.start() + line[0].index(content)
        adjacent = end and text.count("\n", end, at) < 2
        if not (adjacent and _continues(last, content, width)):
            if end:
                yield start, end
            start = at
        end, last = at + len(content), content
    if end:
        yield start, end


def _continues(last: str, line: str, width: int) -> bool:
    full = len(last) + len(line.split(maxsplit=1)[0]) >= max(width * 0.7, 30)
    marked = _NUMBERED.match(line) or _BULLET.match(line)
    if "|" in last:
        if not full or cues.TOTAL.search(cues.fold(line)) or (marked and "|" not in line):
            return False
        if last.startswith("|"):
            return not last.endswith("|") or 0 < line.count("|") < last.count("|") - 1
        if "|" in line:
            return line.count("|") < last.count("|") and not re.match(r"\w?\d{1,3}\.? \| \D", line)
        return last.endswith("|") or not line[0].isupper()
    if split_cells(last) or split_cells(line) or "|" in line:
        return False
    if full and _OPEN_END.search(last):
        return True
    if marked and not (full and line[0] in "–—" and not last.endswith((":", ";", "."))):
        return False
    if line[0].islower():
        return full or not last.endswith((":", ";"))
    if cues.TOTAL.match(cues.fold(line)) and line[0].isupper():
        return False
    closed = last.endswith((".", ":", ";", "!")) and not _ABBREVIATION.search(last)
    return full and not (closed and line[0].isupper() and not _ONLY_A_DATE.search(last[:45]))


def _sentences(text: str, start: int, end: int) -> Iterator[Span]:
    for gap in _SENTENCE_END.finditer(text, start, end):
        tail = text[max(start, gap.start() - 8) : gap.start()]
        opening_date = _ONLY_A_DATE.search(tail) and gap.start() - start < 45
        if not (_ABBREVIATION.search(tail) or opening_date):
            yield start, gap.start()
            start = gap.end()
    yield start, end


def _bounded(text: str, start: int, end: int) -> Iterator[Span]:
    """Text with no full stops is cut, so that the time to read it stays linear."""
    while end - start > _MAX_SENTENCE:
        limit = start + _MAX_SENTENCE
        cut = text.rfind(", ", start + _MAX_SENTENCE // 2, limit) + 1 or limit
        yield start, cut
        start = cut
    yield start, end
