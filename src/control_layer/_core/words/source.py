"""Whether a text holds a value whole: as words, as an address or a code, or as a number."""

import re
from decimal import Decimal
from functools import cached_property

from control_layer._core.patterns import lazy_regex
from control_layer._core.values import fold
from control_layer._core.words.edges import fold_apart, stands_whole
from control_layer._core.words.forms import is_name_form, is_noun_form
from control_layer._core.words.numbers import numbers_in
from control_layer._core.words.phrase import Phrase

_PLAIN_NUMBER = lazy_regex(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_CAPITALISED = lazy_regex(r"\b[A-ZА-ЯЁ][^\W\d_]+")
_JOINER = lazy_regex(r"(?<=[^\W_])[-./:_](?=[^\W_])")
_LETTER = lazy_regex("[a-zа-я]")
_DIGIT = lazy_regex(r"\d")
_ADDRESS = lazy_regex(r"\w@\w|[a-z\d]\.[a-z]{2}")


class Source:
    def __init__(self, text: str) -> None:
        self._text = text

    def states(self, number: Decimal) -> bool:
        return number in self._numbers

    def holds(self, value: str) -> bool:
        phrase, text, names = Phrase(value), self._folded, _names_in(value)
        words = phrase.folded.split()
        exact = {part for word in words if _ADDRESS.search(word) for part in re.split(r"\W", word)}

        def same(found: str, word: str) -> bool:
            if found == word or word in exact:
                return found == word
            # «Козлов» is a surname even where the text has «козла» in lower case.
            is_name = word in names and (found in self._names or word.endswith(("ов", "ев")))
            return is_name_form(found, word) if is_name else is_noun_form(found, word)

        for start, end in phrase.places(text, same):
            before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
            goes_on = _goes_on(words[0], before) or _goes_on(words[-1], after)
            if not goes_on and stands_whole(text, start, end):
                return True
        # As a Decimal field is written: "1200.50" for «1 200,50».
        return bool(_PLAIN_NUMBER.fullmatch(value)) and self.states(Decimal(value))

    @cached_property
    def _folded(self) -> str:
        return fold_apart(self._text)

    @cached_property
    def _names(self) -> set[str]:
        return _names_in(self._text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return numbers_in(self._text)


def _names_in(text: str) -> set[str]:
    return set(map(fold, set(_CAPITALISED.findall(text))))


def _goes_on(word: str, beside: str) -> bool:
    """Whether the two characters beside an address, a code or a date make it a longer one."""
    joiners = set(_JOINER.findall(word))
    is_code = bool(_LETTER.search(word) and _DIGIT.search(word))
    if _ADDRESS.search(word):
        joiners |= set(".-_+?&=#" if "/" in joiners else ".-_+")
    elif is_code:
        joiners |= set("-/_")
    elif not _DIGIT.search(word):
        return False
    if is_code and (_LETTER.match(beside) or _DIGIT.match(beside)):
        return True
    return beside[:1] in joiners and beside[1:].isalnum()
