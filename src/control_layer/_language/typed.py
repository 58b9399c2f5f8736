"""Numbers and dates as a person types them. Each raises `ValueError` with a message for them."""

import datetime
import re
from contextlib import suppress
from decimal import Decimal

from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message

_ENGLISH_NUMBER = re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d{1,30})(?:\.\d{1,30})?", re.ASCII)
_RUSSIAN_NUMBER = re.compile(r"-?(?:[1-9]\d{0,2}(?: \d{3})+|\d{1,30})(?:[.,]\d{1,30})?", re.ASCII)
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_number(text: str) -> Decimal:
    text = " ".join(text.replace("\N{MINUS SIGN}", "-").split())
    if current() == ENGLISH:
        if _ENGLISH_NUMBER.fullmatch(text):
            return Decimal(text.replace(",", ""))
    elif _RUSSIAN_NUMBER.fullmatch(text) and not _MAY_BE_THOUSANDS.fullmatch(text):
        return Decimal(text.replace(" ", "").replace(",", "."))
    raise ValueError(Message("Write a number, such as 1,200.50."))


def read_day(text: str) -> datetime.date:
    """With slashes it is refused, as the day or the month may come first."""
    if found := _dated(text, "%Y-%m-%d", "%d.%m.%Y"):
        return found
    raise ValueError(Message("Write a date that exists, such as 2026-03-01."))


def read_month(text: str) -> datetime.date:
    """Its first day."""
    if found := _dated(text, "%Y-%m", "%m.%Y"):
        return found
    raise ValueError(Message("Write a month, such as 2026-03."))


def day_to_edit(value: datetime.date) -> str:
    return str(value) if current() == ENGLISH else f"{value:%d.%m}.{value.year:04}"


def month_to_edit(value: datetime.date) -> str:
    return str(value)[:7] if current() == ENGLISH else day_to_edit(value)[3:]


def _dated(text: str, *patterns: str) -> datetime.date | None:
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.datetime.strptime(text.strip(), pattern).date()
    return None
