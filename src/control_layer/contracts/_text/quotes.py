"""Where a quote stands in a document, whatever a file format did to spaces and marks."""

import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice

Span = tuple[int, int]

_IGNORED = frozenset("|\"'`«»“”„‟‘’‚‹›′″−")


@lru_cache(maxsize=4096)
def _bones(character: str) -> str:
    return "".join(
        part
        for part in unicodedata.normalize("NFKD", character.casefold()).casefold()
        if not (part.isspace() or part in _IGNORED or character in _IGNORED)
        and unicodedata.category(part) not in ("Pd", "Cf", "Mn")
    )


def skeleton(text: str) -> str:
    """The text without case, spaces, quote marks, dashes and table rules."""
    return "".join(map(_bones, text))


class QuoteIndex:
    def __init__(self, text: str) -> None:
        self._text = text
        self._skeleton = skeleton(text)
        self._origins = [at for at, character in enumerate(text) for _ in _bones(character)]

        self.first = cache(lambda quote: next(self.find(quote), None))

    def find(self, quote: str) -> Iterator[Span]:
        """Every place of the quote. A full stop that closes a shortened sentence is forgiven."""
        whole = skeleton(quote)
        bones = whole if whole in self._skeleton else whole.rstrip(".;,")
        if not any(map(str.isalnum, bones)):
            return
        at = self._skeleton.find(bones)
        while at >= 0:
            yield self._with_marks(quote, self._origins[at], self._origins[at + len(bones) - 1] + 1)
            at = self._skeleton.find(bones, at + len(bones))

    def _with_marks(self, quote: str, start: int, end: int) -> Span:
        quote = quote.strip()
        if quote[0] in _IGNORED and self._text[start - 1 : start] in _IGNORED:
            start -= 1
        if quote[-1] in _IGNORED and self._text[end : end + 1] in _IGNORED:
            end += 1
        return start, end


@lru_cache(maxsize=4)
def quote_index(text: str) -> QuoteIndex:
    return QuoteIndex(text)


def locate_quote(quote: str, document_text: str, skip: int = 0) -> Span | None:
    """The start and end, in the original text, of the quote's first place after `skip` others."""
    index = quote_index(document_text)
    return next(islice(index.find(quote), skip, None), None) if skip else index.first(quote)


def as_written(quote: str, document_text: str) -> str:
    """The document's own words. A model may quote a table's row with no sign of its cells."""
    span = locate_quote(quote, document_text)
    return document_text[slice(*span)] if span else quote
