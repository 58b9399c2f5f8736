"""How tables and pictures appear in a document's text, whatever format they came from."""

import itertools
import re
from collections.abc import Iterable

PICTURE = "[picture, not read]"
"""In a PDF, one in which recognition found no text."""

TOTAL = re.compile(
    r"(?i)(итог\w*|всего|в том числе|в т\. ?ч|ндс|сумма ндс|(sub|grand )?-? ?totals?|vat)\b"
)
"""How a row of totals begins."""

_POINTS = {"pt": 1, "px": 0.75, "": 0.75, "in": 72, "cm": 28.35, "mm": 2.835}
_NUMBER = re.compile(r"[-−]?[$£€]?\s?\d[\d\s.,]*(₽|р\.|руб\.?|[$£€])?")
_FAR_APART = re.compile(r"(?<=\d)(\s{3,}|\s?\t\s?)(?=\d)")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def row_line(cells: Iterable[str]) -> str:
    return "\t".join(" ".join(cell.split()) for cell in cells).rstrip("\t")


def one_line(quote: str) -> str:
    """A table's row keeps its cells apart, so that 2 at 85 000 does not read as 2 85 000."""
    return " | ".join(filter(None, (" ".join(cell.split()) for cell in quote.split("\t"))))


def cell_text(paragraphs: Iterable[str]) -> str:
    """One line. Numbers on separate lines, or spaced far apart, must not read as one: 1 and 500."""
    apart = (_FAR_APART.sub("\n", text) for text in paragraphs)
    lines = [line.strip() for text in apart for line in text.splitlines() if line.strip()]
    return "".join(
        ("; " if before[-1:].isdigit() and line[0].isdigit() else " ") + line
        for before, line in itertools.pairwise(["", *lines])
    ).strip()


def carried_down(cell: str) -> str:
    """What the later rows of a merged cell show. A shared price must not be billed in each."""
    return "" if is_number(cell.strip()) else cell


def points(style: str, name: str) -> float:
    """A length in a CSS style, or 0."""
    found = re.search(rf"(?<![\w-]){name}:\s*(\d+\.?\d*)(pt|px|in|cm|mm|)", style)
    return float(found[1]) * _POINTS[found[2]] if found else 0
