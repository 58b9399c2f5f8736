"""Numbers written out in Russian, in any case, or in English."""

import re
from decimal import Decimal


def _russian() -> dict[str, int]:
    listed = {
        0: "ноль нуль ноля нуля",
        1: "один одна одно одного одной одному одним одном одну",
        2: "два две двух двум двумя",
        3: "три трех трем тремя",
        4: "четыре четырех четырем четырьмя",
        8: "восемь восьми восемью восьмью",
        40: "сорок сорока",
        50: "пятьдесят пятидесяти пятьюдесятью",
        60: "шестьдесят шестидесяти шестьюдесятью",
        70: "семьдесят семидесяти семьюдесятью",
        80: "восемьдесят восьмидесяти восемьюдесятью восьмьюдесятью",
        90: "девяносто девяноста",
        100: "сто ста",
        200: "двести двухсот двумстам двумястами двухстах",
        300: "триста трехсот тремстам тремястами трехстах",
        400: "четыреста четырехсот четыремстам четырьмястами четырехстах",
        800: "восемьсот восьмисот восьмистам восемьюстами восьмистах",
    }
    regular = {5: "пят", 6: "шест", 7: "сем", 9: "девят", 10: "десят", 20: "двадцат", 30: "тридцат"}
    regular |= {11 + at: f"{stem}надцат" for at, stem in enumerate(_TEENS)}
    listed |= {value: f"{stem}ь {stem}и {stem}ью" for value, stem in regular.items()}
    for value in (5, 6, 7, 9):
        stem = regular[value]
        listed[value * 100] = f"{stem}ьсот {stem}исот {stem}истам {stem}ьюстами {stem}истах"
    return {form: value for value, forms in listed.items() for form in forms.split()}


def _counted(forms: str, start: int, step: int = 1) -> dict[str, int]:
    return {form: start + at * step for at, form in enumerate(forms.split())}


_TEENS = ("один", "две", "три", "четыр", "пят", "шест", "сем", "восем", "девят")
CARDINALS = {
    **_russian(),
    **_counted("zero one two three four five six seven eight nine ten eleven twelve", 0),
    **_counted("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13),
    **_counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
}
_ORDINAL_STEMS = {
    **_counted("перв втор треть четверт пят шест седьм восьм девят десят", 1),
    **{f"{stem}надцат": 11 + at for at, stem in enumerate(_TEENS)},
    **_counted("двадцат тридцат", 20, 10),
}
_ORDINAL_ENDS = "ый ой ий ая я ое е ого его ому ему ым ом ем ую ю ей ых"
ORDINALS = {
    **{stem + end: n for stem, n in _ORDINAL_STEMS.items() for end in _ORDINAL_ENDS.split()},
    **_counted("first second third fourth fifth sixth seventh eighth ninth tenth eleventh", 1),
    **_counted("twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth", 12),
    "третий": 3,
    "nineteenth": 19,
    "twentieth": 20,
    "thirtieth": 30,
}

SCALE = re.compile(r" ?(?:(тысяч\w{0,3}|тыс\b\.?|thousand|k\b)|миллион\w{0,3}|млн\b\.?|million)")
_WORD = re.compile(r"[ -]?([a-zа-я]+)")
_HALF = re.compile(r" (?:с половиной|and a half)")
_FRACTION = re.compile(r" цел(?:ых|ая|ой|ую) (?:и )?| point ")
_PARTS = re.compile(r" (?:(десят)|(сот)|тысячн)(?:ых|ая|ой|ую)")
_ONE_AND_A_HALF = ("полтора", "полторы", "полутора")
_ORDINAL = re.compile(r"(?:(двадцать|тридцать|twenty|thirty)[ -])?([a-zа-я]+)")


def scale_of(match: re.Match[str]) -> int:
    return 1000 if match[1] else 1_000_000


def read_ordinal(text: str, start: int) -> tuple[int, int] | None:
    if (words := _ORDINAL.match(text, start)) and words[2] in ORDINALS:
        return CARDINALS.get(words[1], 0) + ORDINALS[words[2]], words.end()
    return None


def read_words(text: str, start: int) -> tuple[Decimal, int] | None:
    """The number whose words begin at `start` of folded text, and where they end."""
    if (whole := _whole(text, start)) is None:
        return None
    value, end = whole
    if (mark := _FRACTION.match(text, end)) and (part := _whole(text, mark.end())):
        digits, end = part
        if named := _PARTS.match(text, end):
            return value + digits / (10 if named[1] else 100 if named[2] else 1000), named.end()
        written = str(digits)
        while more := _whole(text, end):
            written, end = written + str(more[0]), more[1]
        return value + Decimal(f"0.{written.replace('.', '')}"), end
    return value, end


def _whole(text: str, start: int) -> tuple[Decimal, int] | None:
    done, group, end = Decimal(0), Decimal(0), start
    room, scale_room = 1000, 10**9  # Each word must be smaller than the place that is left.
    while word := _WORD.match(text, end):
        value, following = CARDINALS.get(word[1]), _WORD.match(text, word.end())
        after = following[1] if following else ""
        if value is not None and value < room:
            group += value
            room = 100 if value >= 100 else 10 if value >= 20 else 0
        elif word[1] in _ONE_AND_A_HALF and room == 1000:
            group, room = Decimal("1.5"), 0
        elif word[1] == "hundred" and 0 < group < 100:
            group, room = group * 100, 100
        elif word[1] == "a" and end == start and after in ("hundred", "thousand"):
            group = Decimal(1)
        elif end > start and (half := _HALF.match(text, end)):
            group, room, end = group + Decimal("0.5"), 0, half.end()
            continue
        elif (scale := SCALE.match(text, end)) and scale_of(scale) < scale_room:
            scale_room = scale_of(scale)
            done, group, room, end = done + (group or 1) * scale_room, Decimal(0), 1000, scale.end()
            continue
        elif not (word[1] == "and" and end > start and room >= 100 and after in CARDINALS):
            break
        end = word.end()
    return None if end == start else (done + group, end)
