"""A document as sentences, so that a quote is judged with the words that it was cut from."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import islice

from control_layer.contracts._text.days import Mention, days_in
from control_layer.contracts._text.numbers import BLANK, Number, numbers_in
from control_layer.contracts._text.quotes import Span, quote_index
from control_layer.contracts._text.words import fold

# Not after a clause's number, an initial, or a short word such as «г.» or "No.".
_SENTENCE_END = re.compile(r"(?<=.{9})(?:(?<=[^\W\d_]{3})|(?<=[\d)»%]))\. +(?=[А-ЯA-Z«])")
_PHRASE_END = re.compile(r"[,;](?!\d)| (?:и|and|plus) |\((?=[^()]*\d)")
_ROW_NUMBER = re.compile(r"[ \t]*\d{1,3}(?:\.\d{1,2})*\.? *(?=\t[^\t]*[a-zа-я]{2})")
_MAX_PLACES = 20


@dataclass(frozen=True)
class Passage:
    """Whole sentences, or rows of a table."""

    source: "Source"
    first: int
    last: int

    @cached_property
    def text(self) -> str:
        spans = self.source.sentences[self.first : self.last + 1]
        return "\n".join(self.source.folded[start:end].replace("\n", " ") for start, end in spans)

    @property
    def in_table(self) -> bool:
        return "\t" in self.text.strip() and not re.match(r"\s*[\d.)]+\t[^\t]*$", self.text)

    @cached_property
    def days(self) -> list[Mention]:
        return days_in(self.text, self.source.signed)

    @cached_property
    def numbers(self) -> list[Number]:
        letters = list(self.text)
        spans = [(it.start, it.end) for it in self.days]
        if self.in_table and (position := _ROW_NUMBER.match(self.text)):
            spans.append(position.span())
        for start, end in spans:
            letters[start:end] = BLANK * (end - start)
        return numbers_in("".join(letters), russian=self.source.russian)

    @property
    def has_a_price(self) -> bool:
        return any(it.kind == "money" or it.with_cents for it in self.numbers)

    def words_of(self, amounts: Collection[Decimal]) -> str:
        """In prose with several prices, each has only the words of its own phrase."""
        prices = [it for it in self.numbers if it.kind == "money"]
        if self.in_table or len(prices) < 2:
            return self.text
        return "\n".join(self._phrase(it) for it in prices if it.value in amounts)

    def _phrase(self, number: Number) -> str:
        ends = [0, *(it.end() for it in _PHRASE_END.finditer(self.text)), len(self.text)]
        start = max(it for it in ends if it <= number.start)
        return self.text[start : min(it for it in ends if it >= number.end)]

    @cached_property
    def lead(self) -> str:
        """What it stands under: a table's heading, and a title or the lead of a list."""
        at = self.source.table_start(self.first) if self.in_table else self.first
        line = self.source.passage(at - 1, at - 1) if at else None
        is_a_lead = line and (self.in_table or not line.text.endswith((".", ";")))
        above = line.text if line and is_a_lead and not line.has_a_price else ""
        return f"{above}\n{self.source.passage(at, at).text}" if at < self.first else above

    def widened(self, by: int) -> "Passage":
        last = len(self.source.sentences) - 1
        return self.source.passage(max(0, self.first - by), min(last, self.last + by))


class Source:
    def __init__(self, text: str, signed: date | None) -> None:
        self.text, self.folded, self.signed = text, fold(text), signed
        self.russian = len(re.findall("[а-я]", self.folded)) > len(re.findall("[a-z]", self.folded))
        self.sentences = list(_sentences(text))
        self._starts = [start for start, _ in self.sentences]
        self._passages: dict[Span, Passage] = {}
        self._table_starts: dict[int, int] = {}

    def passage(self, first: int, last: int) -> Passage:
        return self._passages.setdefault((first, last), Passage(self, first, last))

    def places(self, quote: str) -> list[Passage]:
        """A short quote may stand in several."""
        spans = islice(quote_index(self.text).find(quote), _MAX_PLACES)
        return [self.passage(self._at(start), self._at(end - 1)) for start, end in spans]

    def each_sentence(self) -> Iterator[Passage]:
        return (self.passage(at, at) for at in range(len(self.sentences)))

    def table_start(self, at: int) -> int:
        if not self._table_starts:
            for row in self.each_sentence():
                if row.in_table:
                    self._table_starts[row.first] = self._table_starts.get(row.first - 1, row.first)
        return self._table_starts.get(at, at)

    def _at(self, position: int) -> int:
        return max(0, bisect_right(self._starts, position) - 1)


def _sentences(text: str) -> Iterator[Span]:
    # A line that goes on in lower case was wrapped by hand, or by a page.
    for line in re.finditer(
        r"^[^\n]*[^\s](?:(?<![.;:])[ ]*\n[ ]*[a-zа-я](?![).])[^\n\t|]*$)*", text, re.M
    ):
        start, end = line.span()
        if not re.search(r"[\t|]", line[0]):
            for stop in _SENTENCE_END.finditer(text, start, end):
                yield start, stop.start() + 1
                start = stop.end()
        yield start, end
