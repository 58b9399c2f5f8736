"""Whether the text beside a phrase changes what it says: "$5" in "$5,000" or in "$5 million"."""

from control_layer._core.patterns import lazy_regex
from control_layer._core.values import fold
from control_layer._core.words.numbers import numbers_in
from control_layer._core.words.numerals import numerals, scales

_GAP_BETWEEN_NUMBERS = lazy_regex(r"(?<=\d)(?:\s{2,}+|[\t\n\r])(?=\d)")
# A place beside a decimal mark or a space between thousands, or after a minus.
# Zero cents change no number, and a year is no group of thousands.
_INSIDE_NUMBER = lazy_regex(
    r"(?<=\d)(?=[.,](?!00(?![.,]?\d))\d|(?<!\d{4}) \d{3}(?!\d))|(?<=\d[.,])(?=\d)"
    r"|(?<=\d )(?<!\d{4} )(?=\d{3}(?!\d))|(?<=(?<!\w)-)(?=\d)"
)
_NEGATED = lazy_regex(r"(?<=\bnon[- ])")
_IN_A_LANGUAGES_NAME = lazy_regex(r"(?<=[a-z])\+\+|(?<=\b[a-z])#")
_PARTS = lazy_regex(r"[ -]")
_WORD = lazy_regex(r"\w*")
_LONGEST_NUMERAL = 20


def fold_apart(text: str) -> str:
    """As `fold`, but numbers in two cells or lines keep a line's end between them."""
    return "\n".join(map(fold, _GAP_BETWEEN_NUMBERS.split(text)))


def stands_whole(text: str, start: int, end: int) -> bool:
    """Of a span in a text from `fold_apart`."""
    if any(_INSIDE_NUMBER.match(text, edge) for edge in (start, end)):
        return False
    if _NEGATED.match(text, start) or _IN_A_LANGUAGES_NAME.match(text, end):
        return False
    first = _PARTS.split(text[start : min(end, start + _LONGEST_NUMERAL)])[0]
    last = _PARTS.split(text[max(start, end - _LONGEST_NUMERAL) : end])[-1]
    before = _neighbour(text[max(start - _LONGEST_NUMERAL, 0) : start][::-1])[::-1]
    after = _neighbour(text[end : end + _LONGEST_NUMERAL])
    return not (
        _absorbs(before, first, f"{before} {first}") or _absorbs(after, last, f"{last} {after}")
    )


def _neighbour(beside: str) -> str:
    word = _WORD.match(beside, 1) if _PARTS.match(beside) else None
    return word[0] if word else ""


def _absorbs(neighbour: str, word: str, both: str) -> bool:
    """As "twenty" does "three", and "million" does "5"."""
    is_numeral = neighbour in numerals() or neighbour in scales()
    return is_numeral and not numbers_in(word) <= numbers_in(both)
