"""Numbers, money and dates as the current language writes them.

Python writes the digits, as it rounds no `Decimal` unasked. Babel knows the signs between them.
"""

import datetime
from decimal import Decimal
from functools import cache

from control_layer._language.choice import ENGLISH, current

_NO_BREAK = "\N{NO-BREAK SPACE}"


def localized(digits: str) -> str:
    """Of a number as Python writes it, such as `1,200.50`."""
    return digits if current() == ENGLISH else digits.translate(_signs(current()))


def number(value: float | Decimal, places: int = 0) -> str:
    return localized(f"{value:,.{places}f}")


def exact(value: Decimal, fewest_places: int = 0) -> str:
    """With all the places that it has."""
    return number(value, max(fewest_places, len(f"{value:f}".partition(".")[2].rstrip("0"))))


def money(amount: Decimal, currency: str | None) -> str:
    """`1,200.50 RUB`, or «1 200,50 ₽». Nothing is rounded."""
    if not currency:
        return exact(amount, 2)
    if current() == ENGLISH:
        return f"{exact(amount, 2)} {currency}"
    from babel.numbers import get_currency_symbol

    return exact(amount, 2) + _NO_BREAK + get_currency_symbol(currency, current())


def percent(share: float, places: int = 1) -> str:
    return localized(f"{share:.{places}%}")


def day(value: datetime.date) -> str:
    """`1 Mar 2026`, or «01.03.2026»."""
    return _dated(value, "d MMM y" if current() == ENGLISH else "dd.MM.y")


def month(value: datetime.date) -> str:
    """`Mar 2026`, or «март 2026»."""
    return _dated(value, "MMM y" if current() == ENGLISH else "LLLL y")


def _dated(value: datetime.date, pattern: str) -> str:
    from babel.dates import format_date

    return format_date(value, pattern, current())


@cache
def _signs(language: str) -> dict[int, str]:
    from babel.numbers import get_decimal_symbol, get_group_symbol

    return {ord(","): get_group_symbol(language), ord("."): get_decimal_symbol(language)}
