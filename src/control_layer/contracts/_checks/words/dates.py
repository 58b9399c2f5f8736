"""The dates in a sentence, written out or reckoned from the day of signing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from control_layer.contracts._checks.words.number_words import CARDINALS, ORDINALS, read_words

DAY = timedelta(days=1)
ON_AN_EVENT = date.max
"""Stands for a start that cannot be worked out, such as the day of an acceptance."""


@dataclass(frozen=True)
class Mention:
    days: frozenset[date]
    """Several where the wording allows several. For an end, the first day without the service."""
    start: int
    end: int
    role: str = "start"
    """start, end, same (as the one before), signed, cited (another paper's date) or bare."""


_MONTHS = (
    r"январ[ьяе]|jan(?:uary)?", r"феврал[ьяе]|feb(?:ruary)?", r"март[ае]?|mar(?:ch)?",
    r"апрел[ьяе]|apr(?:il)?", r"ма[йяе]|may", r"июн[ьяе]|june?", r"июл[ьяе]|july?",
    r"август[ае]?|aug(?:ust)?", r"сентябр[ьяе]|sep(?:t|tember)?", r"октябр[ьяе]|oct(?:ober)?",
    r"ноябр[ьяе]|nov(?:ember)?", r"декабр[ьяе]|dec(?:ember)?",
)  # fmt: skip
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b"
_NTH = (
    r"[«\"]? ?(?P<day>\d{1,2}(?!\d)|(?:(?:двадцать|тридцать|twenty|thirty)[ -])?"
    rf"(?:{'|'.join(ORDINALS)})\b) ?[»\"]?(?:-?го|-?е|st|nd|rd|th)?(?: \([а-я ]+\))?"
)
_ERA = r"(?: ?(?:года?\b|г\b\.?))?"
_YEAR = rf"(?:\.?,?[ -](?P<year>(?:19|20)\d\d)(?!\d){_ERA})"
_WRITTEN = [
    re.compile(rf"(?<![\w.,/-]){form}")
    for form in (
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?!\d)",
        rf"(?P<day>\d\d?)(?P<mark>[./-])(?P<month>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d)"
        rf"(?!\d){_ERA}",
        rf"{_NTH}[ -]?(?:(?:day )?of |числа )?{_MONTH}{_YEAR}?",
        rf"{_MONTH}\.? (?:the )?{_NTH}(?!\w|[.,]\d){_YEAR}?",
        rf"{_MONTH}{_YEAR}",
        rf"(?<=\bс ){_MONTH}",
        r"(?:(?<=\bс )|(?<=\bпо ))(?P<day>\d\d)\.(?P<month>\d\d)(?![\d%]| ?(?:руб|квт|%"
        r"|до \d+[., ]\d+ ?руб))",
    )
]
_ROLES = {
    "signed": (
        r"(?:подписан\w*|заключено?|составлено?|signed|executed|made|entered into)"
        r"(?: \w+){0,4}?(?: on| as of| this)?(?<! с)(?<! from)(?<! effective)"
        r"|^(?:dated?|дата)(?: подписания)?"
    ),
    "cited": (
        r"\bот|\bdated|(?:letter|notice|order|agreement|request|quote|invoice|e-?mail) of"
        r"|\bза|\bfor"
    ),
    "after": r"\bпосле|по истечении|по окончании|\bafter|(?:end|close) of(?: business on)?",
    "last": (
        r"\bпо|through|up to and including|(?:последн\w+ (?:день|дн\w+|дат\w+)|(?:last"
        r"|final) day)\b[^;]{0,90}"
    ),
    "until": (
        r"(?:\b(?:ends?|expires?|ceases?|stops?) on|прекращается|истекает)|\bдо(?: конца)?"
        r"|until|till|\bto|не позднее|no later than|\bby|before"
    ),
    "start": r"\bсо?|from|\bon|effective|as of|starting|beginning|commencing"
    r"|(?:начал|вступ|ввод|effective|commence|start)[^,;.]{0,80}",
}
_STARTS_AFTER_ALL = (
    r"(?:(?:backdated|retroactive(?:ly)?|deferred|postponed) to"
    r"|(?:\bсо?|from|starting with|beginning with)(?: \w+){1,2} (?:за|for)) $"
)
_WITHIN_A_MONTH = re.compile(rf"\b(?:в|during) (?:{_MONTH} (?:и|and) )?$")
_ROLE_CUES = {role: re.compile(f"(?:{cue})[ :,-]*(?:the )?$") for role, cue in _ROLES.items()}

_SIGNING = (
    r"подписани|заключени|даты настоящего|sign(?:ing|ature|ed)|execution|date of this|date hereof"
)
_NEXT_PERIOD = re.compile(
    rf"(?:(?<!\w){_NTH} (?:(?:календарного |calendar )?(?:числа|дня|day) )?|(?:начала"
    r"|start|beginning) |\bсо )"
    r"(?:of )?(?:the )?(?P<period>(?:(?:перв|втор|треть)\w+ |first |second |third |full "
    r"|следующего (?:за [^,.;]{0,50}?)?"
    r"|next |following |текущего |календарного |calendar |расчетного |отчетного |billing )*"
    r"(?:месяца|периода|квартала|года|month|period|cycle|quarter|year)\b"
    r"(?:,? следующего| (?:immediately "
    r"|that )?(?:follow\w+|after))?)"
)
_LENGTHS = {"квартал|quarter": 3, "года|year": 12}
_STEPS = {"втор|second": 2, "треть|third": 3}
_MONTH_OUT = re.compile(
    r"(?:по истечении|по окончании|после окончания) (?:текущего месяца|месяца,? "
    r"(?:в котором )?(?:его )?подписан\w+)"
    r"|(?:at|after|from) the end of (?:the current month|the month (?:of"
    r"|in which)[\w ]{0,30}? sign\w+)"
)
_NEXT_DAY = re.compile(
    r"(?:дня|даты|день),? следующ\w+ (?:за|после)|следующ\w+ (?:календарн\w+ )?(?:дня|день|за)"
    r"|\bday (?:immediately )?(?:after|following)"
)
_PERIOD = re.compile(
    r"(?P<cue>через |спустя |по истечении |\b)(?P<count>\d{1,3}|"
    r"(?:[a-zа-я]+[ -])?[a-zа-я]+)(?: \([\w -]+\))? "
    r"(?:календарн\w+ |calendar |(?P<working>рабоч\w+ |business |working ))?"
    r"(?P<unit>дн[яей]+|день|недел\w+|месяц\w*|days?|weeks?|months?)\b(?= (?:после|со?|от"
    r"|after|from|following) )"
)
_AT_SIGNING = re.compile(
    r"\b(?:(?:со?|в) (?:даты|момента|дня|день|момент)|после) (?:его |их )?(?:подписания|заключения)"
    r"|\b(?:on|upon|from|as of) (?:the )?(?:(?:date|day) (?:of |on which )?)?(?:(?:its"
    r"|last|it is) )*"
    r"(?:sign(?:ing|ature|ed)|execution|this amendment|hereof)|immediate effect"
    r"|effective immediately"
)
_EVENT = re.compile(
    r"\b(?:со? (?:даты|момента|дня)|после)(?:,? [\w]+){0,4}? (?:акта|приемки|готовности"
    r"|ввода в|уведомления)"
    r"|\b(?:from|on|upon|after) (?:the )?(?:(?:date|day) (?:of|on which) )?(?:\w+ ){0,3}?"
    r"(?:acceptance|handover|commissioning|go-live|ready for service)"
)
_A_START = re.compile(
    r"\b(?:начиная|применя\w+|вступа\w+ в силу|ввод\w+ в действие) со? "
    r"(?!учетом|даты? (?:начала|вступления|изменени))"
    r"|\b(?:appl(?:y|ies)|takes? effect|effective|with effect|starting) from "
    r"(?!the (?:\w+ ){1,3}date\b)"
)
_SAME = re.compile(
    r"\bс (?:той же|этой(?: же)?|указанной|того же|этого(?: же)?) (?:даты|дня|числа|момента)"
    r"|одновременно|\b(?:from|on|as of) (?:the same|that(?: same)?) (?:date|day)|at the same time"
)


def read_dates(text: str, signed: date | None) -> list[Mention]:
    """The dates of folded text, in order."""
    written = _apart([it for form in _WRITTEN for it in _written(form, text, signed)])
    reckoned = list(_reckoned(text, written, signed))
    same = [Mention(frozenset(), *match.span(), "same") for match in _SAME.finditer(text)]
    events = [
        Mention(frozenset({ON_AN_EVENT}), *match.span())
        for match in _EVENT.finditer(text)
        if not written and not text.endswith(("дней ", "дня ", "days "), 0, match.start())
    ]
    found = _apart([*events, *reckoned, *(_with_role(text, it) for it in written), *same])
    if not found and (unread := _A_START.search(text)):
        return [Mention(frozenset({ON_AN_EVENT}), *unread.span())]
    return found


def _apart(mentions: list[Mention]) -> list[Mention]:
    """Of those that overlap, the first listed stays."""
    taken: set[int] = set()
    kept = []
    for mention in mentions:
        if taken.isdisjoint(range(mention.start, mention.end)):
            taken.update(range(mention.start, mention.end))
            kept.append(mention)
    return sorted(kept, key=lambda mention: mention.start)


def _day_number(written: str | None) -> int:
    if written is None or written.isdigit():
        return int(written or 1)
    return sum(ORDINALS.get(word) or CARDINALS[word] for word in re.split("[ -]", written))


def _written(form: re.Pattern[str], text: str, signed: date | None) -> Iterator[Mention]:
    for match in form.finditer(text):
        parts = match.groupdict()
        day, name = _day_number(parts.get("day")), parts["month"]
        month = int(name) if name.isdigit() else next(
            number for number, names in enumerate(_MONTHS, 1) if re.fullmatch(names, name)
        )  # fmt: skip
        if year := parts.get("year"):
            years = [int(year) + (2000 if len(year) == 2 else 0)]
        else:
            years = [signed.year + step for step in (-1, 0, 1)] if signed else []
        days = {it for number in years if (it := _real(number, month, day))}
        if signed and days and not year:
            # With no year, a date is likelier to lie ahead than behind.
            days = {min(days, key=lambda it: (it - signed).days * (1 if it >= signed else -3))}
        if parts.get("mark") == "/" and (american := _real(years[0], day, month)):
            days.add(american)
        if "day" not in parts and re.search(
            r"(?:\bпо|конца|through|end of) $", text[max(0, match.start() - 8) : match.start()]
        ):
            days = {months_on(it, 1) - DAY for it in days}
        if days or not years:
            yield Mention(frozenset(days), *match.span())


def _real(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day) if 1900 < year < 2200 else None
    return None


def months_on(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return next(filter(None, (_real(year, month + 1, n) for n in range(day.day, 0, -1))), day)


def _with_role(text: str, mention: Mention) -> Mention:
    before = text[max(0, mention.start - 110) : mention.start]
    role = next((role for role, cue in _ROLE_CUES.items() if cue.search(before)), "bare")
    if re.search(_STARTS_AFTER_ALL, before):
        role = "start"
    if role == "last" and re.search(r"\b(?:с|from) $", before):
        role = "start"
    # "For April, the charge is…" holds for that month alone, and "in April" names no day.
    if before in ("за ", "for ") or _WITHIN_A_MONTH.search(before):
        return replace(mention, days=frozenset({ON_AN_EVENT}))
    following = frozenset(day + DAY for day in mention.days)
    inclusive = re.match(r",? \(?(?:включительно|inclusive)", text[mention.end : mention.end + 16])
    if role == "after":
        return replace(mention, days=following)
    if role == "last" or (inclusive and role in ("until", "bare")):
        return replace(mention, days=following, role="end")
    if role == "bare" and re.search(r"последн|last|final", text[mention.end : mention.end + 16]):
        return replace(mention, days=following, role="end")
    if role == "until":
        # "Until 1 April" and "until 31 March" both mean that April is the first month without.
        both = mention.days | following
        return replace(
            mention, days=frozenset(it for it in both if it.day == 1) or both, role="end"
        )
    return replace(mention, role=role)


def _reckoned(text: str, written: list[Mention], signed: date | None) -> Iterator[Mention]:
    by_start = {mention.start: mention for mention in written}
    for pattern in (_NEXT_PERIOD, _PERIOD, _NEXT_DAY):
        for match in pattern.finditer(text):
            end, bases = match.end(), {signed} if signed else set()
            near = next(filter(None, map(by_start.get, range(end, end + 8))), None)
            anchor = re.compile(rf"[^,;.]{{0,45}}?(?:{_SIGNING})").match(text, end)
            if near:
                end, bases = near.end, set(near.days)
            elif anchor:
                end = anchor.end()
            elif pattern is not _NEXT_PERIOD:
                continue
            before = text[max(0, match.start() - 20) : match.start()]
            if not re.search(
                r"(?:\bдо|течение|позднее|within|\bby|later than)(?: the)?(?: \w+)? ?$", before
            ):
                days = {day for base in bases for day in _moved(match, base)}
                if days or not bases:
                    yield Mention(frozenset(days), match.start(), end)
    for match in _MONTH_OUT.finditer(text):
        days = {months_on(signed.replace(day=1), 1)} if signed else set()
        yield Mention(frozenset(days), *match.span())
    for match in _AT_SIGNING.finditer(text):
        if not re.search(
            r"(?:дн[яей]+|days|месяц\w+|months) $", text[max(0, match.start() - 10) : match.start()]
        ):
            yield Mention(frozenset({signed} if signed else ()), *match.span())


def _moved(match: re.Match[str], base: date) -> set[date]:
    if match.re is _NEXT_DAY:
        return {base + DAY}
    if match.re is _NEXT_PERIOD:
        period = match["period"]
        size = next((months for cue, months in _LENGTHS.items() if re.search(cue, period)), 1)
        steps = next((n for cue, n in _STEPS.items() if re.search(cue, period)), 1)
        if not re.search("следующ|next|follow|after", period):
            steps = 0
        first = months_on(base.replace(day=1), steps * size - (base.month - 1) % size)
        return {first + DAY * (_day_number(match["day"]) - 1)}
    if (count := _count(match["count"])) is None:
        return set()
    if match["unit"].startswith(("месяц", "month")):
        day = months_on(base, count)
    elif match["working"]:
        days = (base + DAY * step for step in range(1, count * 2 + 8))
        day = [base, *(it for it in days if it.weekday() < 5)][count]
    else:
        day = base + DAY * count * (7 if match["unit"].startswith(("недел", "week")) else 1)
    return {day, day + DAY} if "истечении" in match[0] else {day}


def _count(written: str) -> int | None:
    if written.isdigit():
        return int(written)
    for start in (0, written.rfind(" ") + 1):
        if (number := read_words(written, start)) and number[1] == len(written):
            return int(number[0]) if number[0] < 1000 else None
    return 1 if written.endswith(("через", "спустя", " a")) else None
