"""A phrase in a folded text: whole words, each in any of its forms."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from control_layer._core.patterns import lazy_regex
from control_layer._core.values import fold
from control_layer._core.words.edges import stands_whole
from control_layer._core.words.forms import is_form, shared_start

# Scripts with no letter case mostly have no spaces between words, or join particles to them.
_LETTER = "[a-z\u00df-\u00f6\u00f8-\u02af\u0300-\u052f\u0561-\u0587\u1e00-\u1fff]"
_WORD = lazy_regex(f"{_LETTER}+")
_UNIT = lazy_regex(rf"{_LETTER}+|\d+|.")
# `fold` has made the apostrophe of "can't" a double quote.
_INSIDE_WORD = lazy_regex(rf'(?<={_LETTER})(?={_LETTER})|(?<=\d)(?=\d)|(?<=n)(?="t(?!{_LETTER}))')
_LONGEST_UNIT = 64

Span = tuple[int, int]
SameWord = Callable[[str, str], bool]
"""Of a word in the text, and the phrase's word."""


class Phrase:
    def __init__(self, written: str, folded: str | None = None) -> None:
        self.written = written
        self.folded = folded or fold(written)
        self.is_words = self.folded.replace(" ", "").isalpha()

    @classmethod
    def to_forbid(cls, written: str) -> "Phrase":
        """Signs alone are meant as written: to forbid "—" is not to forbid the hyphen."""
        is_signs = not written.isascii() and not any(map(str.isalnum, written))
        return cls(written, written.strip() if is_signs else None)

    def is_in(self, text: str) -> bool:
        return any(self.places(text))

    def is_whole_in(self, text: str) -> bool:
        return any(stands_whole(text, *span) for span in self.places(text))

    def places(self, text: str, same: SameWord = is_form) -> Iterator[Span]:
        """Exact copies come first: they need no pattern and no stemmer."""
        if self.folded:
            text = text.replace("\n", " ")
            yield from _whole(self._copies(text), text)
            yield from _whole(self._forms(text, same), text)

    def begun_at_end(self, text: str) -> int:
        """How many of the last characters are the first words of the phrase."""
        count = len(self._units)
        last = _UNIT.findall(text[-count * _LONGEST_UNIT :].replace("\n", " "))[-count:]
        starts = (at for at in range(len(last)) if all(map(is_form, last[at:], self._units)))
        return sum(map(len, last[next(starts, len(last)) :]))

    def _copies(self, text: str) -> Iterator[Span]:
        start = text.find(self.folded)
        while start >= 0:
            yield start, start + len(self.folded)
            start = text.find(self.folded, _next_unit(text, start))

    def _forms(self, text: str, same: SameWord) -> Iterator[Span]:
        words = list(filter(_WORD.match, self._units))
        found = self._pattern.search(text) if words else None
        while found:
            if all(map(same, found.groups(), words)):
                yield found.span()
            found = self._pattern.search(text, _next_unit(text, found.start()))

    @cached_property
    def _units(self) -> list[str]:
        return _UNIT.findall(self.folded)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Finds words that only start alike, so that few have to be stemmed."""
        parts = (
            rf"({shared_start(unit)}[a-zа-я]{{0,12}}+)" if _WORD.match(unit) else re.escape(unit)
            for unit in self._units
        )
        return re.compile("".join(parts))


def _whole(spans: Iterator[Span], text: str) -> Iterator[Span]:
    return (span for span in spans if not any(_INSIDE_WORD.match(text, edge) for edge in span))


def _next_unit(text: str, position: int) -> int:
    unit = _UNIT.match(text, position)
    return unit.end() if unit else position + 1
