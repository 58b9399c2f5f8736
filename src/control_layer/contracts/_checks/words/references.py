"""Numbers that point somewhere: at a clause, a row of the specification or a document."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from control_layer.contracts._checks.words.quotes import Span


class Reference(NamedTuple):
    kind: str
    """clause, item or other."""
    numbers: tuple[str, ...]
    span: Span


_NUMBER = r"[a-zа-я]?\d{1,3}(?:\.\d{1,2}){0,3}(?!\d|,\d\d|\.\d| \d{3}| ?(?:%|шт|квт|kw|руб))"
_LIST = (
    rf"(?:no\.? ?)?{_NUMBER}(?:(?:, | и | and |,? ?- ?|(?<=\d) to (?=\d+ (?:of|above"
    rf"|inclusive|take|appl)))(?:no\.? ?)?{_NUMBER}){{0,30}}"
)
_REFERENCE = re.compile(
    r"\b(?:(?:п\. ?п\.|пп?\.|(?:под)?пункт\w*|стать\w+|ст\.|clauses?|paragraphs?"
    rf"|sections?) ?(?P<clause>{_LIST})"
    rf"|(?:позици\w+|поз\.|строк\w+|(?:line )?items?|rows?|lines?) ?(?P<item>{_LIST})"
    r"|(?:приложени\w+|раздел\w*|таблиц\w+|зал\w?|этап\w*|schedule|annex|appendix|exhibit|amendment"
    r"|part|hall|suite|room|phase|tier) (?:no\.? ?)?\d{1,3}(?! \d{3}|[.,]?\d)"
    rf"|(?:nono|nos\.?) ?{_LIST}|(?:no\.? ?|#)[\w/-]*\d[\w/-]*)"
)
_OF_THE_TABLE = re.compile(r" (?:спецификации|таблицы|перечня|of the (?:specification|table))")


def read_references(folded: str) -> list[Reference]:
    """Folding has turned the sign № into "no"."""
    found = []
    for match in _REFERENCE.finditer(folded):
        kind = match.lastgroup or "other"
        if kind == "clause" and _OF_THE_TABLE.match(folded, match.end()):
            kind = "item"
        found.append(Reference(kind, tuple(_numbers(match[match.lastgroup or 0])), match.span()))
    return found


def _numbers(listed: str) -> Iterator[str]:
    listed = re.sub(r"no\.? ?", "", listed)
    for part in re.split(r", | и | and ", listed):
        ends = [re.fullmatch(r"(.*?)(\d{1,3})", end.strip()) for end in re.split(r"-| to ", part)]
        if (first := ends[0]) and (last := ends[-1]):
            yield from (f"{first[1]}{n}" for n in range(int(first[2]), int(last[2]) + 1))
