"""The amounts in a sentence: how much, of what kind, and in what role."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.money import CURRENCY, VAT, basis_beside, billing_beside
from control_layer.contracts._checks.words.number_words import (
    FIRST_WORDS,
    SCALE,
    read_words,
    scale_of,
)
from control_layer.contracts._checks.words.quotes import Span
from control_layer.contracts._checks.words.units import UNIT, Unit, matched_unit


@dataclass(frozen=True)
class Figure:
    value: Decimal
    start: int
    end: int
    kind: str = "plain"
    """plain, money, percent or factor."""
    unit: Unit | None = None
    role: str = ""
    """to, by, old, sum, vat, label (part of a name, or "per 1"), or none."""
    in_words: Decimal | None = None
    """The value in brackets after it, where the two disagree."""
    basis: str | None = None
    billing: str | None = None

    @property
    def is_amount(self) -> bool:
        """Whether it may say what a row or a total becomes."""
        return self.role not in ("old", "vat", "label")

    @property
    def may_be_money(self) -> bool:
        return self.kind == "money" or (
            self.kind == "plain" and not self.unit and self.value >= 100
        )


DIGITS = re.compile(
    r"\d{1,3}(?:[ ']\d{3}){1,4}(?!\d)(?:[.,]\d{1,6})?|\d{1,3}(?:,\d{3}){1,4}\.\d{1,6}"
    r"|\d{1,3}(?:\.\d{3}){1,4},\d{1,6}|\d{1,3}(?:[.,]\d{3}){2,4}(?!\d)|\d{1,15}(?:[.,]\d{1,6})?"
)
_MONEY = re.compile(f" ?{CURRENCY.pattern}(?! ?(?<=[£$€])\\d)")
_MONEY_BEFORE = re.compile(r"(?:(?:us)?[£$€₽]|\b(?:rub|usd|eur|gbp|chf)) ?$")
_JOIN = re.compile(r",? (?:and |и )?")
_CENTS = re.compile(r" ?(?:коп(?:е\w+|\b\.?)|цент(?:а|ов)?\b|pence|penny|cents?\b|kope\w+|p\b)")
_PERCENT = re.compile(r" ?(?:%|процент\w*|per ?cent\b)")
_TIMES = re.compile(r"[ -]?(?:раза?\b|times\b|fold\b|кратн\w+)")
_ENDING = re.compile(r"-(?:х|ти|ми|и|ух|ех)\b")
_GLUED = re.compile(r"\w|[/:.]\d|-[a-zа-я]")
_START = re.compile(r"(?<![\w/.])(?<![\w]-)(?:\d|[a-zа-я]+)|(?<=\b(?:rub|usd|eur|gbp))\d")
_IDIOMS = {
    ("factor", Decimal(2)): cues.words(
        r"удв[оа]\w+|вдвое|двукратн\w+|doubl(?:e[sd]?|ing)\b(?!-)|twice|twofold|halv\w+"
    ),
    ("factor", Decimal(3)): cues.words(r"утр[оа]и\w+|втрое|трехкратн\w+|tr(?:ip|eb)l\w+|threefold"),
    ("factor", Decimal(4)): cues.words(r"вчетверо|quadrupl\w+"),
    ("percent", Decimal(50)): cues.words(
        r"(?:на|в) ?половину|половин[ыу]",
        r"(?<!and a )(?:one[- ])?half(?= of| the|[.,;]|$| with| from)",
    ),
    ("percent", Decimal(100) / 3): cues.words(r"треть\b|(?:a|one)[- ]third"),
    ("percent", Decimal(25)): cues.words(r"четверть|(?<=by )(?:a|one)[- ]quarter"),
    ("plain", Decimal(1)): cues.words(r"a single(?! charge| payment|[- ]mode)"),
    ("plain", Decimal("0.5")): cues.words(
        r"(?:пол-?|half an? )(?=киловатт|квт|час|kilowatt|kw|hour|терабайт|terabyte)"
    ),
}
_COEFFICIENT = re.compile(r"(?:коэффициент\w*(?: индексации)?|factor of) $")
_O_CLOCK = re.compile(r"\b\d\d?(?::\d\d(?: час\w*)?| ч(?:\.|ас\w*) \d\d мин\w*)")
_ECHO = re.compile(r" ?\([£$€]?")

_VAT_RATE = re.compile(
    rf"{VAT}(?:[ (:@-]|по ставке|в размере|составля\w+|at|the|a|standard|rate|of|is)*$|по ставке $"
)
_VAT_AMOUNT = re.compile(
    rf"(?P<basis>(?:без|с|учет\w+|включая|with|of|plus|before|after|[ie][nx]c?l?\w*\.?) )?{VAT}"
    r"(?:[ ():@-]|по ставке|в размере|в сумме|составля\w+|at|of|[\d.,]+ ?%)*$"
)
_OF_VAT = re.compile(rf"ставк\w+ {VAT}|{VAT} rate|rate of {VAT}")
_ROLES = {
    "label": re.compile(r"\b(?:за|per|кажд\w+|each|every) $"),
    "old": re.compile(
        r"(?<!/)\b(?:со?|from|вместо|из|instead of|in (?:place|lieu) of|rather than"
        r"|of (?:the|its|their)|ранее|was|не|not|составлявш\w+"
        r"|был[аои]?|previously|formerly|currently|(?:прежн|действующ|текущ|имеющ)\w+(?: цен\w+)?"
        r"|(?:current|existing|present)(?: (?:price|rate) of)?)[ :-]+$"
        r'|" for "$'
    ),
    "by": re.compile(
        r"\b(?:на|by|(?:increase|reduction|decrease|uplift|rise) of)(?: a further)? $|\+ ?$"
    ),
    "sum": re.compile(
        r"\b(?:всего|итого|на (?:общую )?сумму|общ\w+ (?:\w+ )?(?:стоимост|сумм|плат)\w+|total\w*"
        r"|сумма|altogether)(?:[ :-]|of|to|is|составля\w+|составит|в месяц|за \w+|price|charge)*$"
    ),
    "to": re.compile(
        r"\b(?:до|(?<=ся )к|по(?: цене| тарифу)?|рав[ен]\w+|состав\w+|цен\w+|to|at|be|is|becomes?"
        r'|price of)[ :-]+$|(?:→|[-=]>) ?$|substitut\w+ "$'
    ),
}
_REPLACED = re.compile(
    r"[^\d,;]{0,12}(?:→|[-=]>)|[^\d,;]{0,20}?[»\"] (?:замен|(?:is|are) replaced|with [\"«])"
)
_PRICE_OF = re.compile(
    r"(?:(?:стоимост\w+|цен[аыуе]|аренд[аыуе])(?: \w+(?:ния|ции))?|(?:price|cost) (?:of|for)) $"
)
_SUM_AFTER = re.compile(
    r"(?: в месяц| per month| a month)? (?:in total|altogether|за (?:все|об[ае]))"
)
_NAMES = re.compile(r"«[^«»]{1,200}»|\"[^\"]{1,200}\"")


def digits_value(written: str, english: bool) -> Decimal:
    written = written.replace(" ", "").replace("'", "")
    *groups, last = re.split(r"[.,]", written)
    marks = re.findall(r"[.,]", written)
    grouping = len(marks) > 1 and marks[0] == marks[-1]
    if not marks or grouping or (english and marks == [","] and len(last) == 3):
        return Decimal("".join((*groups, last)))
    return Decimal(f"{''.join(groups)}.{last}")


def quoted_names(text: str) -> list[re.Match[str]]:
    return [name for name in _NAMES.finditer(text) if _is_a_name(name[0][1:-1])]


def _is_a_name(quoted: str) -> bool:
    """In «2,5 кВт» or «900», the marks only set off an amount."""
    measure = re.fullmatch(rf"[\d ,.]+(?:\([^()]+\) )?{UNIT.pattern}\.?", quoted)
    return not measure and bool(re.search(r"[^\W\d]{2}", quoted))


def read_figures(text: str, english: bool, skipped: Sequence[Span] = ()) -> list[Figure]:
    """The figures of folded text. `skipped` holds its dates and references, which are none."""
    whole, text = (
        text,
        cues.blanked(text, (*skipped, *(it.span() for it in _O_CLOCK.finditer(text)))),
    )
    # A short quotation is a name. A long one with a price in it is the new wording of a clause.
    names = [name for name in quoted_names(text) if not _MONEY.search(name[0])]
    in_names = {at for name in names for at in range(*name.span())}
    of_vat = bool(_OF_VAT.search(text))
    figures: list[Figure] = []
    for figure in sorted((*_numbers(text, english), *_idioms(text)), key=lambda it: it.start):
        previous = figures[-1] if figures else None
        if previous and figure.start < previous.end:
            continue
        role = "label" if figure.start in in_names else _role(text, figure, figures[-3:], of_vat)
        if figure.kind == "money":
            beside = whole[max(0, figure.start - 120) : figure.start], whole[figure.end :][:60]
            figure = replace(figure, basis=basis_beside(*beside), billing=billing_beside(*beside))
        figures.append(replace(figure, role=role))
    return figures


def _idioms(text: str) -> Iterator[Figure]:
    for (kind, value), pattern in _IDIOMS.items():
        for match in pattern.finditer(text):
            unit = UNIT.match(text, match.end()) if kind == "plain" else None
            yield Figure(value, *match.span(), kind, matched_unit(unit) if unit else None)


def _numbers(text: str, english: bool) -> Iterator[Figure]:
    at = 0
    while start := _START.search(text, at):
        at = start.end()
        if (start[0].isdigit() or start[0] in FIRST_WORDS) and (
            figure := _figure(text, start.start(), english)
        ):
            at = figure.end
            if not _GLUED.match(text, at):
                yield figure


def _bare(text: str, start: int, english: bool) -> tuple[Decimal, int] | None:
    if not (digits := DIGITS.match(text, start)):
        return read_words(text, start)
    value = digits_value(digits[0], english)
    if scale := SCALE.match(text, digits.end()):
        return value * scale_of(scale), scale.end()
    return value, (_ENDING.match(text, digits.end()) or digits).end()


def _figure(text: str, start: int, english: bool, nested: bool = False) -> Figure | None:
    if (number := _bare(text, start, english)) is None:
        return None
    figure = Figure(number[0], start, number[1])
    if sign := _MONEY_BEFORE.search(text, max(0, start - 5), start):
        # After a leading sign, as in $1,200, a comma groups thousands in any language.
        value, _ = _bare(text, start, english=True) or number
        figure = replace(figure, value=value, kind="money", start=sign.start())
    if nested:
        return _with_suffix(text, figure, english)
    figure = _with_suffix(text, _with_echo(text, figure, english), english)
    figure = _with_echo(text, figure, english)
    if figure.kind == "plain" and figure.unit is None:
        if _COEFFICIENT.search(text, max(0, start - 30), start):
            return replace(figure, kind="factor")
        if re.search(r"[.,]\d\d$", text[start : number[1]]):
            return replace(figure, kind="money")
    return figure


def _with_echo(text: str, figure: Figure, english: bool) -> Figure:
    """Takes in a repetition in brackets: "8 (восьми)", "four per cent (4%)"."""
    opening = _ECHO.match(text, figure.end)
    if not opening or text[opening.end() :][:1].isdigit() == any(
        map(str.isdigit, text[figure.start : figure.end])
    ):
        return figure
    echo = _figure(text, opening.end(), english, nested=True)
    if echo is None or not text.startswith(")", echo.end):
        return figure
    agree = int(echo.value) == int(figure.value)
    return replace(
        figure,
        value=max(figure.value, echo.value) if agree else figure.value,
        end=echo.end + 1,
        kind=echo.kind if figure.kind == "plain" else figure.kind,
        unit=figure.unit or echo.unit,
        in_words=None if agree else echo.value,
    )


def _with_suffix(text: str, figure: Figure, english: bool) -> Figure:
    if currency := _MONEY.match(text, figure.end):
        figure = replace(figure, kind="money", end=currency.end())
        join = _JOIN.match(text, figure.end)
        cents = (
            _figure(text, join.end(), english, nested=True)
            if join and _cents_ahead(text, join.end())
            else None
        )
        if cents and cents.kind == "money" and cents.value < 1:
            whole = figure.value == int(figure.value)
            return replace(figure, value=figure.value + cents.value * whole, end=cents.end)
        return figure
    if minor := _CENTS.match(text, figure.end):
        return replace(figure, value=figure.value / 100, kind="money", end=minor.end())
    for pattern, kind in ((_PERCENT, "percent"), (_TIMES, "factor")):
        if suffix := pattern.match(text, figure.end):
            return replace(figure, kind=kind, end=suffix.end())
    gap = text[figure.end : figure.end + 1] in (" ", "-")
    if figure.kind == "plain" and (unit := UNIT.match(text, figure.end + gap)):
        return replace(figure, unit=matched_unit(unit), end=unit.end())
    return figure


def _cents_ahead(text: str, start: int) -> bool:
    number = _bare(text, start, english=False)
    return number is not None and _CENTS.match(text, number[1]) is not None


def _role(text: str, figure: Figure, earlier: Sequence[Figure], of_vat: bool) -> str:
    before = text[max(0, figure.start - 60) : figure.start]
    role = next((role for role, cue in _ROLES.items() if cue.search(before)), "")
    if figure.kind == "percent" and (
        _VAT_RATE.search(before)
        or text.startswith((" vat", " ндс"), figure.end)
        or (of_vat and role in ("old", "to"))
    ):
        return "vat"
    if figure.kind == "money" and (vat := _VAT_AMOUNT.search(before)):
        part = any(it.kind == "money" and figure.value * 3 < it.value for it in earlier)
        if part or not vat["basis"]:
            return "vat"
    if _REPLACED.match(text, figure.end):
        return "old"
    if figure.value == 1 and (
        figure.kind == "factor" or (figure.kind == "plain" and _PRICE_OF.search(before))
    ):
        return "label"
    if role == "label" and figure.kind == "money":
        return ""
    if role == "by" and earlier and earlier[-1].role == "old" and before.endswith("на "):
        return "to" if figure.start - earlier[-1].end < 20 else role
    if earlier and earlier[-1].role == "old" and before.endswith(("«", '"')):
        return "to"
    if text.startswith(" remain", figure.end):
        return "to"
    return "sum" if _SUM_AFTER.match(text, figure.end) else role
