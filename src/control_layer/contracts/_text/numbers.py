"""The numbers of a sentence, each with what the words that touch it say of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from typing import Literal

from control_layer.contracts._text import number_words
from control_layer.contracts._text.money import CURRENCY, VAT
from control_layer.contracts._text.units import PERIODS, Unit, unit_at

BLANK = "·"
Kind = Literal["bare", "count", "money", "percent", "factor", "ordinal", "unread"]


@dataclass(frozen=True)
class Number:
    value: Decimal
    start: int
    end: int
    kind: Kind = "bare"
    """A `count` has a word after it, and a `bare` number may be a count or money."""
    unit: Unit | None = None
    cue: str | None = None
    """`by` for a difference, `to` for a result, `former`, `per` as in «за 1 кВт», or `vat`."""
    period: Unit | None = None
    """Of money: the stretch of time that it is for."""
    with_cents: bool = False
    spelt: Decimal | None = None
    """What the words in brackets after the digits say."""


_DIGITS = re.compile(
    r"(?P<whole>\d{1,3}(?:[ ']\d{3}(?!\d))+|\d{1,3}(?P<mark>[.,])\d{3}(?:(?P=mark)\d{3})*(?!\d)"
    r"|\d{1,18})(?:(?:[.,]|(?<=\d{3})[-=](?=\d\d\b))(?P<part>\d{1,18}))?"
)
_START = re.compile(r"(?<![\w/])(?<!\d[.,])(?<![a-zа-я]-)(?:\d|[a-zа-я]+)|(?<=\d[xх×*/])\d")
_REFERENCE = re.compile(
    r"(?m)^[ \t]*\(?\d{1,3}(?:(?:\.\d{1,2})*[.)](?!\d)|(?:\.\d{1,2})+(?=[ \t]+[a-zа-я]))"
    r"|(?:№+|§+|#|\bno\b\.?|\b(?:пп?|ст|поз)\.|\b(?:(?:под)?пункт|позици|строк|раздел|стать|приложени"
    r"|таблиц|clause|item|line|row|section|schedule|annex|appendix|paragraph)[a-zа-я]*)"
    r" ?\d[\w./-]*(?:(?:, | и | and )\d{1,3}\b(?![.,]\d| \d))*"
    r"|\d+(?:\.\d+){3,}|\d\d?:\d\d|\[note \d+\]"
)
_FACTORS = {
    r"вдво[ей]|удв[оа]\w+|наполовину|половин[ауы]|doubl\w+|twice|halved?|half": 2,
    r"втрое|утр[оа][ие]\w+|tripl\w+|trebl\w+": 3,
}
_FREE = re.compile(
    r"бесплатн\w+|безвозмездн\w+|не взима\w+|без (?:взимания |отдельной )?о?платы"
    r"|free\b|(?:no|without) (?:\w+ )?(?:charge|cost)|waived?"
)
_UNREAD = re.compile(
    r"(?:трет[ьи]|четверт[ьи]|пар[аыу]|дюжин\w+|десят(?:ок|ка|ков)|сот(?:ен|ни|ню)|тысяч"
    r"|thirds?|quarters?|fifths|tenths|dozens?|couple)\b"
)
_OF_A_FRACTION = re.compile(
    r"[ -](?:\w+ых|трет[ьие]\w*|четверт[ьие]\w*|thirds?|quarters?|\w+ths)\b"
)
_ORDINAL = re.compile(r"-(?:[а-я]{1,3})\b|(?:st|nd|rd|th)\b")
_BRACKETS = re.compile(r" ?\(([^()]{1,200})\)")
_PERCENT = re.compile(r" ?(?:%|процент\w*|per ?cent\b)")
_TIMES = re.compile(r" (?:раза?|times)\b")
_CENTS = re.compile(
    r",? (?:and )?(\d\d?|[a-zа-я -]{3,20}?)(?: \([а-я ]+\))? (?:коп|pence|cents?)\w*\.?"
)
_PER = re.compile(r"(?:[^\d,;.\t]{0,25}? (?:в|за|per|a|each) |\.? ?/ ?)")
_A_THING = re.compile(r"[ -]?(?!(?:за|в|с|и|без|до|per|a|each|to|for|from|and|plus)\b)[a-zа-я]")
_HEDGE = r"(?: (?:чем|сумм[уы]|уровня|размера?|a total of))?"
_CUES = {
    "vat": rf"{VAT}[^\d.;,]{{0,25}}(?:\d\d? ?%[^\d.;,]{{0,25}})?",
    "per": r"\b(?:за|per|кажд\w+|each|every) ",
    "former": r"\b(?:вместо|ранее|было|прежн\w+|instead of|previously|formerly|was)[ :-]+",
    "by": r"(?:\b(?:на|еще|от|by|another|further|additional|extra) |(?<![\w)%])[+]|\t-"
    r"|(?:скидк|надбавк|discount|surcharge)\w*(?: в размере| of)? )",
    "to": rf"\b(?:до|to){_HEDGE}[ :-]+",
    "factor": r"(?:коэффициент|factor|multipl)\w*[a-zа-я ]{0,25}[ :-]+",
}
_CUE = re.compile("|".join(f"(?P<{name}>{words})$" for name, words in _CUES.items()))
_CUE_AFTER = re.compile(r" (?:more|fewer|less|further|additional|extra)\b")
_FROM = re.compile(r"\b(?:со?|from) $")
_SIGN = re.compile(rf"(?:{CURRENCY.pattern}) ?$")


def numbers_in(folded: str, *, russian: bool) -> list[Number]:
    """Of text whose dates are blanked. The number of a clause or a paper is none."""
    text = _REFERENCE.sub(lambda found: BLANK * len(found[0]), folded)
    found = list(_numbers(text, russian))
    for at, (number, following) in enumerate(pairwise(found[:])):
        if following.cue == "to" and _FROM.search(_before(text, number.start)):
            # In «с 4 до 5 кВт», the second number says what both are.
            kind = following.kind if number.kind == "bare" else number.kind
            found[at] = replace(number, cue="former", kind=kind, unit=number.unit or following.unit)
    return found


def _numbers(text: str, russian: bool) -> Iterator[Number]:
    position = 0
    while start := _START.search(text, position):
        position = start.end()
        if (number := _value(text, start.start(), russian)) is not None:
            number = _with_cue(text, number if number.kind != "bare" else _with_kind(text, number))
            position = number.end
            yield number


def _value(text: str, start: int, russian: bool) -> Number | None:
    if digits := _DIGITS.match(text, start):
        return _in_digits(text, digits, russian)
    for words, factor in _FACTORS.items():
        if found := re.compile(rf"(?:{words})\b").match(text, start):
            return Number(Decimal(factor), start, found.end(), "factor")
    if found := _FREE.match(text, start):
        return Number(Decimal(0), start, found.end(), "money")
    if found := _UNREAD.match(text, start):
        return Number(Decimal(0), start, found.end(), "unread")
    if ordinal := number_words.read_ordinal(text, start):
        return Number(Decimal(ordinal[0]), start, ordinal[1], "ordinal")
    if words_ := number_words.read_words(text, start):
        fraction = _OF_A_FRACTION.match(text, words_[1])
        if fraction and (_UNREAD.match(text, words_[1] + 1) or _is_ordinal(text, words_[1] + 1)):
            return Number(Decimal(0), start, fraction.end(), "unread")
        return Number(words_[0], start, words_[1])
    return None


def _is_ordinal(text: str, start: int) -> bool:
    return number_words.read_ordinal(text, start) is not None


def _in_digits(text: str, digits: re.Match[str], russian: bool) -> Number:
    start, end = digits.span()
    whole = re.sub(r"\D", "", digits["whole"])
    value = Decimal(f"{whole}.{digits['part'] or 0}")
    if digits["mark"] and not digits["part"] and digits["whole"].count(digits["mark"]) == 1:
        # 85.000 and 1,500: money has no thousandths, and otherwise the language decides.
        is_money = CURRENCY.match(text, _after_a_space(text, end)) or _SIGN.search(
            text[:start][-9:]
        )
        if whole.startswith("0") or (not is_money and (digits["mark"] == ",") == russian):
            value /= 1000
        elif not is_money and russian:
            return Number(value, start, end, "unread")
    if ordinal := _ORDINAL.match(text, end):
        return Number(value, start, ordinal.end(), "ordinal")
    if scale := number_words.SCALE.match(text, end):
        value, end = value * number_words.scale_of(scale), scale.end()
    return Number(value, start, end, with_cents=len(digits["part"] or "") == 2)


def _with_kind(text: str, number: Number) -> Number:
    number = _past_brackets(text, number)
    if found := _PERCENT.match(text, number.end):
        return _past_brackets(text, replace(number, kind="percent", end=found.end()))
    if found := _TIMES.match(text, number.end):
        return replace(number, kind="factor", end=found.end())
    following = _after_a_space(text, number.end)
    named = CURRENCY.match(text, following)
    if named or _SIGN.search(text[max(0, number.start - 9) : number.start]):
        return _as_money(text, replace(number, end=named.end() if named else number.end))
    unit, end = unit_at(text, following)
    if unit or _A_THING.match(text, number.end):
        return replace(number, kind="count", unit=unit, end=end if unit else number.end)
    return number


def _as_money(text: str, number: Number) -> Number:
    if cents := _CENTS.match(text, number.end):
        spelt = number_words.read_words(text, cents.start(1))
        count = Decimal(cents[1]) if cents[1].isdigit() else spelt[0] if spelt else 0
        number = replace(number, value=number.value // 1 + count / Decimal(100), end=cents.end())
    number = _past_brackets(text, number)
    per = _PER.match(text, number.end)
    period = unit_at(text, per.end())[0] if per else None
    return replace(
        number, kind="money", period=period if period and period.dimension in PERIODS else None
    )


def _past_brackets(text: str, number: Number) -> Number:
    """As in «5 (пять)» and "five (5)"."""
    if not (brackets := _BRACKETS.match(text, number.end)):
        return number
    if brackets[1].isdigit() and text[number.start].isalpha():
        return replace(number, spelt=Decimal(brackets[1]), end=brackets.end())
    spelt = number_words.read_words(text, _after_a_space(text, brackets.start(1)))
    if spelt is None or text[number.start].isalpha():
        return number
    rest = text[spelt[1] : brackets.end(1)].strip()
    if rest and not (CURRENCY.match(rest) or _PERCENT.match(rest)):
        return number
    return replace(number, spelt=spelt[0], end=brackets.end())


def _with_cue(text: str, number: Number) -> Number:
    found = _CUE.search(_before(text, number.start))
    cue = found.lastgroup if found else "by" if _CUE_AFTER.match(text, number.end) else None
    if cue == "factor":
        return replace(number, kind="factor")
    if cue == "vat" and number.kind != "percent" and not re.search(r"%", found[0] if found else ""):
        return number
    return replace(number, cue=None if cue == "per" and number.kind == "money" else cue)


def _before(text: str, start: int) -> str:
    return _SIGN.sub("", text[max(0, start - 70) : start])


def _after_a_space(text: str, position: int) -> int:
    return position + text.startswith(" ", position)
