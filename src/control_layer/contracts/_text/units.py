"""Units of measure, and which of them convert to each other."""

import re
from decimal import Decimal
from typing import NamedTuple

from control_layer.contracts._text.words import fold


class Unit(NamedTuple):
    dimension: str
    size: int


MONTH = Unit("months", 1)
_UNITS = {
    r"квт[·*. -]?ч\w*|kwh": Unit("energy", 1),
    r"вт|ватт\w*|w|watts?": Unit("power", 1),
    r"квт|киловатт\w*|kw|kilowatts?": Unit("power", 1000),
    r"мвт|мегаватт\w*|mw|megawatts?": Unit("power", 10**6),
    r"ква|kva": Unit("apparent power", 1),
    r"мбит\w*(?:/с\w*)?|мегабит\w*|mbps|mbit(?:/s)?|mb/s|megabits?": Unit("speed", 1),
    r"гбит\w*(?:/с\w*)?|гигабит\w*|gbps|gbit(?:/s)?|gb/s|gigabits?|gbe|g": Unit("speed", 1000),
    r"гб|гбайт\w*|гигабайт\w*|gb|gigabytes?": Unit("data", 1),
    r"тб|тбайт\w*|терабайт\w*|tb|terabytes?": Unit("data", 1000),
    r"м2|кв\. ?м\.?|квадратн\w+ метр\w*|m2|sq\.? ?m|square met(?:re|er)s?": Unit("area", 1),
    r"u|ru|юнит\w*|rack units?": Unit("height", 1),
    r"мин|минут\w*|minutes?|mins?": Unit("time", 1),
    r"(?:чел(?:овеко|\.)?-)?(?:ч|час(?:а|ов|ы|ам|ами|ах|у)?)|hours?|hrs?|h": Unit("time", 60),
    r"(?:(?:календарн|рабоч|банковск)\w+ )?(?:дн[яейи]\w*|день|сут(?:ок|ки))"
    r"|(?:(?:calendar|business|working) )?days?": Unit("days", 1),
    r"(?:календарн\w+ |calendar )?(?:мес|месяц\w*|months?)": MONTH,
    r"квартал\w*|quarters?": Unit("quarters", 1),
    r"лет|год(?:а|ов)?|years?|annum": Unit("years", 1),
}
UNIT = re.compile(f"(?:{'|'.join(f'({spelling})' for spelling in _UNITS)})(?![a-zа-я])")
PERIODS = ("time", "days", "months", "quarters", "years")
_BY_GROUP = list(_UNITS.values())


def unit_at(folded: str, start: int) -> tuple[Unit | None, int]:
    """The unit that begins there, if one does, and its end."""
    match = UNIT.match(folded, start)
    return (_BY_GROUP[(match.lastindex or 1) - 1], match.end()) if match else (None, start)


def unit_of(written: str) -> Unit | None:
    """What a row's unit measures. None for one that counts things."""
    return unit_at(fold(written).strip(), 0)[0]


def converted(value: Decimal, given: Unit | None, wanted: Unit | None) -> set[Decimal]:
    """The value in the wanted unit: nothing if it measures something else."""
    if given is None:
        return {value}
    if wanted is None or wanted.dimension != given.dimension:
        return set()
    values = {value * given.size / wanted.size}
    if given.dimension == "data" and given != wanted:
        values.add(value * 1024 if given.size > wanted.size else value / 1024)
    return values
