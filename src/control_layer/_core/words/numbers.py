"""The numbers that a text states, in digits or in words. A part of a number is not one of them."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import MAX_EMAX, MAX_PREC, Context, Decimal, localcontext

from control_layer._core.patterns import lazy_regex
from control_layer._core.words.numerals import numerals, scales

_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX)
_TOKEN = lazy_regex(
    r"(?P<minus>(?<![\w%)])[-−–](?=[$€£₽]?\d))?(?P<currency>[$€£₽])?"
    r"(?P<digits>(?:\d{1,3}(?:[ '’]\d{3}(?!\d))++|\d++|(?<![\w.])(?=\.\d))(?:[.,]\d++)*+)"
    r"(?P<exponent>e[+-]?\d{1,3}\b)?(?P<short>[kкm]\b)?"
    r"|(?P<word>[a-zа-я]++)|(?P<other>[^ -]| - )"
)
_GROUPED = lazy_regex(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_SPACE = lazy_regex("[\u00a0\u2007\u2009\u202f]")
_CYRILLIC, _LATIN = lazy_regex("[а-я]+"), lazy_regex("[a-z]+")
_PERCENT = lazy_regex(r" ?(?:%|per ?cent|процент)")
_AND_A_HALF = lazy_regex(r"\b(?:and a half|с половиной)\b")
_HALF = "andahalf"
_ANY_TENS = Decimal(99)
_SHORT = {"k": 1000, "к": 1000, "m": 1_000_000}


def numbers_in(text: str) -> set[Decimal]:
    # Not `fold`: a tab or a line's end parts two numbers, where a space may join thousands.
    text = _SPACE.sub(" ", unicodedata.normalize("NFC", text)).casefold().replace("ё", "е")
    text = _AND_A_HALF.sub(_HALF, text)
    # Russian text borrows English names more often than the other way round.
    is_russian = len(_CYRILLIC.findall(text)) > len(_LATIN.findall(text)) // 2
    with localcontext(_EXACT):
        return set(_stated(text, decimal_comma=is_russian))


class _Number:
    """One number as it is read word by word: «две тысячи сто пять», "1.5 million"."""

    def __init__(self) -> None:
        self._groups: list[Decimal] = []
        self._room = Decimal(0)  # the next word must be less than this
        self.sign = 1
        self.may_be_negative = False  # "minus" is a sign, or means "less"
        self.end = 0

    def takes(self, value: Decimal) -> bool:
        return bool(self._groups) and 1 <= value < self._room

    def add(self, value: Decimal, *, in_digits: bool = False) -> None:
        self._groups.append(value)
        is_round = value >= 20 and not in_digits
        self._room = Decimal(10) ** value.adjusted() if is_round else Decimal(1)

    def multiply(self, scale: Decimal) -> None:
        smaller = [group for group in self._groups if group < scale]
        larger = [group for group in self._groups if group >= scale]
        if smaller or not larger:
            done = [sum(larger, Decimal(0))] if larger else []  # as one, so a long run stays linear
            self._groups = [*done, (sum(smaller, Decimal(0)) if smaller else 1) * scale]
        else:  # "1500 million"
            self._groups = [sum(larger, Decimal(0)) * scale]
        self._room = scale

    def values(self, text: str) -> Iterator[Decimal]:
        if self._groups:
            value = sum(self._groups, Decimal(0))
            yield self.sign * value
            if self.may_be_negative:
                yield -value
            if _PERCENT.match(text, self.end):
                yield (self.sign * value).scaleb(-2)


def _stated(text: str, *, decimal_comma: bool) -> Iterator[Decimal]:
    number, word = _Number(), None
    for token in _TOKEN.finditer(text):
        before, word = word, token["word"]
        value, in_digits = numerals().get(word), bool(token["digits"])
        if in_digits:
            *parts, value = _figures(token, decimal_comma=decimal_comma and not token["currency"])
            yield from parts
            if token["short"] == "m" and not token["currency"]:  # metres as likely as millions
                yield value
            value *= _SHORT.get(token["short"], 1)
        if word in scales():
            number.multiply(scales()[word])
        elif word == _HALF:
            number.add(Decimal("0.5"))
        elif (word == "and" and number.takes(_ANY_TENS)) or (word == "a" and before == "half"):
            continue
        elif value is not None and number.takes(value) and (not in_digits or before in scales()):
            number.add(value, in_digits=in_digits)
        else:
            yield from number.values(text)
            number = _Number()
            if value is not None:
                number.add(value, in_digits=in_digits)
                number.sign = -1 if token["minus"] else 1
                number.may_be_negative = before in ("minus", "минус")
        number.end = token.end()
    yield from number.values(text)


def _figures(token: re.Match[str], *, decimal_comma: bool) -> list[Decimal]:
    """One number, or the several of a date or a list: `01.03.2026`, `1,2,3`."""
    written = re.sub("[ '’]", "", token["digits"])
    parts = re.split("[.,]", written)
    is_thousands = len(parts) > 2 or ("," in written and not decimal_comma)
    if is_thousands and (grouped := _GROUPED.fullmatch(written)):
        return [Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")]
    if len(parts) <= 2:
        return [Decimal(".".join(parts) + (token["exponent"] or ""))]
    items = [item for item in written.split(",") if item]
    is_list = "," in written and all(item.count(".") < 2 for item in items)
    return [Decimal(part) for part in (items if is_list else parts) if part]
