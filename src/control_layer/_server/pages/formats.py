"""Template filters. Each shows a dash for a value that is not known."""

from collections.abc import Callable, Mapping
from decimal import Decimal

from markupsafe import Markup

from control_layer._core.costs import DOLLAR, Spender, by_currency
from control_layer._core.failures import failure_words
from control_layer._core.prompt.template import split
from control_layer._core.values import pretty
from control_layer._language import formats, units
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message, translated
from control_layer._language.typed import day_to_edit, month_to_edit
from control_layer.prompts import Version

_UNKNOWN = "–"


def number(value: float | Decimal | None, places: int = 0) -> str:
    return _UNKNOWN if value is None else formats.number(value, places)


def price(value: Decimal) -> str:
    """With two places, or all that it has."""
    return formats.exact(value, 2)


def percent(share: float | None, places: int = 1) -> str:
    return _UNKNOWN if share is None else formats.percent(share, places)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return _UNKNOWN
    if milliseconds < 1000:
        return Message("{milliseconds:.0f} ms", milliseconds=milliseconds)
    return Message("{seconds:,.1f} s", seconds=milliseconds / 1000)


def dollars(cost: float | Decimal | str | None) -> str:
    return _UNKNOWN if cost is None else amount(cost, DOLLAR)


def spent(spender: Spender) -> str:
    """`$1.51 + 40.00 RUB`, of a `Usage` or of figures."""
    return amounts(by_currency(spender))


def amounts(costs: Mapping[str, Decimal], whole: bool = False) -> str:
    """By currency. Those that are shown `whole` add up to the last digit."""
    ordered = sorted(costs, key=lambda currency: (currency != DOLLAR, currency))
    return " + ".join(amount(costs[it], it, whole) for it in ordered) or _UNKNOWN


def amount(cost: float | Decimal | str, currency: str, whole: bool = False) -> str:
    """Rounded, but never to nothing: under 1, it keeps three digits that count."""
    value = Decimal(str(cost))
    if not whole:
        value = Decimal(f"{value:.{max(4, 2 - value.adjusted()) if abs(value) < 1 else 2}f}")
    if currency == DOLLAR and current() == ENGLISH:
        return f"{'-' * (value < 0)}${formats.exact(abs(value), 2)}"
    return formats.money(value, currency)


def named(version: Version) -> str:
    """For a sentence. An edit keeps its parent's name, so the name alone tells little."""
    return Message("“{name}” ({id})", name=version.name, id=version.id[:8])


def placeholders(body: str) -> Markup:
    """A prompt's text with its placeholders marked."""
    pieces = split(body)
    marked = Markup('<mark class="info">{{{}}}</mark>')
    return Markup().join(marked.format(p) if n % 2 else p for n, p in enumerate(pieces))


FILTERS: dict[str, Callable[..., str]] = {
    show.__name__: show
    for show in (
        *(number, price, percent, duration, dollars, units.after, named, pretty, placeholders),
        *(formats.exact, formats.money, formats.day, formats.month),
        *(day_to_edit, month_to_edit, translated, spent, amounts, failure_words),
    )
}
