"""The values of rows, ops and facts, as a model or a person writes them, and as JSON has them."""

import calendar
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationError
from pydantic_core import ErrorDetails

from control_layer import Problem
from control_layer._core.decimals import EXACT, decimal_text
from control_layer._core.records import Record, adapter_of
from control_layer._core.values import UNSTORABLE
from control_layer._language.messages import Message

DAY = timedelta(days=1)

_T = TypeVar("_T")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{4}")
_FAULTS = {
    "missing": Message("is required"),
    "extra_forbidden": "is not a field of a row",
    "dataclass_type": "is an object",
    "tuple_type": "is a list",
}
_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,18})?")


class MalformedError(ValueError):
    """Worded so that a model or a person can mend the data."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


class Parsed(Record):
    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """Raises `ValueError`."""
        kind: type = cls
        try:
            parsed: Self = adapter_of(kind).validate_python(data)
        except ValidationError as error:
            raise MalformedError(list(map(_problem, error.errors()[:10]))) from None
        return parsed


def _problem(fault: ErrorDetails) -> Problem:
    said = _FAULTS.get(fault["type"]) or str(fault.get("ctx", {}).get("error", fault["msg"]))
    return Problem(said, tuple(it if isinstance(it, int) else it[:40] for it in fault["loc"]))


def money(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"), context=EXACT)


def read_day(written: object) -> date:
    """Raises `ValueError`. 01/02/2026 is refused, since it means two days."""
    with suppress(ValueError):
        if _DAY.fullmatch(day := str(written).strip()):
            return date.fromisoformat("-".join(reversed(day.split("."))))
    raise ValueError(
        Message("{text!r} is not a date. Write YYYY-MM-DD or DD.MM.YYYY", text=str(written)[:40])
    )


def months_later(day: date, count: int) -> date:
    """On the month's last day, if it has no such day."""
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def any_case(words: Sequence[str]) -> BeforeValidator:
    known = {word.casefold(): word for word in words}

    def one_of(given: Any) -> str:
        if word := known.get(str(given).strip().casefold()):
            return word
        raise ValueError(f"is one of {', '.join(words)}, not {str(given)[:40]!r}")

    return BeforeValidator(one_of)


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or UNSTORABLE.search(value):
        raise ValueError(Message("is required, as plain text"))
    return value


def _line(text: str) -> str:
    """However it was typed or pasted, so that it finds its row and fits a table."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    if not line.isprintable() and any(unicodedata.category(it) == "Cc" for it in line):
        raise ValueError(
            Message("{text!r} holds a control character. Type it again", text=line[:40])
        )
    return line


def is_storable(number: Decimal) -> bool:
    return bool(_DECIMAL.fullmatch(f"{number:f}"))


def _decimal(value: Any) -> Decimal:
    if not _DECIMAL.fullmatch(written := str(value).strip()):
        raise ValueError(
            'is a decimal such as "85000.50": up to 15 digits, a point, no spaces or unit'
        )
    return Decimal(written)


def _percent(value: Decimal) -> Decimal:
    if not 0 <= value <= 100:
        raise ValueError("is from 0 to 100")
    return value


def _price_text(price: Decimal) -> str:
    return f"{money(price) if money(price) == price else price:f}"


def _confidence(value: Any) -> float:
    if type(value) not in (int, float, Decimal) or not 0 <= value <= 1:
        raise ValueError("is a number from 0 to 1")
    return float(value)


Text = Annotated[str, BeforeValidator(_text)]
Line = Annotated[Text, AfterValidator(_line)]
Day = Annotated[date, BeforeValidator(read_day)]
Quantity = Annotated[Decimal, BeforeValidator(_decimal), PlainSerializer(decimal_text)]
Percent = Annotated[Quantity, AfterValidator(_percent)]
Price = Annotated[Decimal, BeforeValidator(_decimal), PlainSerializer(_price_text)]
"""Written with two places, or more if it has them."""
Confidence = Annotated[float, BeforeValidator(_confidence)]
Omitted = Annotated[_T, Field(exclude_if=lambda value: value in (None, "", {}))]
"""Left out of the JSON when it is empty."""


def read_rate(text: str) -> str:
    found = re.fullmatch(r"([0-9]{1,2}(?:[.,][0-9]{1,3})?) ?(%?)", text)
    rate = Decimal(found[1].replace(",", ".")) if found else None
    if not found or rate is None or (0 < rate < 1 and not found[2]):
        raise ValueError(Message("is not a percentage below 100, such as 22"))
    return f"{rate.normalize():f}"
