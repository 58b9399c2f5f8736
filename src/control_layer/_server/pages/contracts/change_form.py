"""Between ops and the form in which a person writes them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel, TypeAdapter, ValidationError

from control_layer._core.errors import ConfigurationError
from control_layer._language import formats
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message, joined
from control_layer._language.typed import day_to_edit, read_day, read_number
from control_layer.contracts import Op, Row
from control_layer.contracts._ops import FIELDS, Kind
from control_layer.contracts._tables.amounts import readings
from control_layer.contracts._text.money import currencies_in, may_be
from control_layer.contracts._text.quotes import as_written
from control_layer.contracts._values import is_storable
from control_layer.contracts._words import label

RATE_PLACES = 6

_OF_A_ROW = (*FIELDS[1:], "site", "last_day")
_NUMBERS = ("quantity", "unit_price", "percent", "amount")
_DAYS = ("effective_date", "last_day")
# Besides the day and the quotes.
_USED = {
    "ADD": ("name", *_OF_A_ROW),
    "UPDATE": ("target_id", "new_name", *_OF_A_ROW),
    "DELETE": ("target_id",),
    "DISCOUNT": ("target_id", "target_name", "percent", "amount", "last_day"),
    "TERM": ("last_day", "renews"),
    "INDEXATION": ("percent",),
    "VAT": ("percent",),
}


class Typed(BaseModel):
    """One change, as the texts of its fields. The form hides those that its `op` has no use for."""

    origin: int | None = None
    """Which of the model's ops it began as."""
    title: str = ""
    """What a refusal calls it, if the form gives it no number."""
    op: Kind = "UPDATE"
    target_id: str = ""
    name: str = ""
    quantity: str = ""
    unit: str = ""
    unit_price: str = ""
    billing: str = ""
    site: str = ""
    new_name: str = ""
    target_name: str = ""
    percent: str = ""
    amount: str = ""
    last_day: str = ""
    """A row's `ends_on`, or a provision's `until`."""
    renews: str = ""
    effective_date: str = ""
    date_quote: str = ""
    reason: str = ""
    source_quote: str = ""


_LIST = TypeAdapter(list[Typed])


def typed(op: Op, origin: int, text: str) -> Typed:
    """`text` is the document's."""
    data = _written(op) | {"source_quote": as_written(op.source_quote, text)}
    data |= {it: number_to_edit(Decimal(data[it])) for it in _NUMBERS if it in data}
    data |= {it: day_to_edit(date.fromisoformat(data[it])) for it in _DAYS if data.get(it)}
    return Typed.model_validate(data | {"origin": origin, "renews": "yes" if op.renews else ""})


def number_to_edit(number: Decimal) -> str:
    """In English it has no commas, since `1,250` would be refused as ambiguous."""
    return f"{number:f}" if current() == ENGLISH else formats.localized(f"{number:,f}")


def _written(op: Op) -> dict[str, Any]:
    data = op.to_dict()
    data |= data.get("fields", {})
    return data | {"last_day": data.get("ends_on") or data.get("until", "")}


def read_ops(
    form: UploadFile, currency: str | None, rows: Sequence[Row], proposed: Sequence[Op], text: str
) -> list[dict[str, Any]]:
    """The changes come as one JSON file, since a form holds only a thousand fields."""
    try:
        changes = _LIST.validate_json(form.file.read())
    except ValidationError:
        raise ConfigurationError(Message("The form could not be read. Reload the page.")) from None
    origins: dict[int | None, Op] = dict(enumerate(proposed))
    listed, ops = {row.id: row for row in rows}, []
    for number, change in enumerate(changes, 1):
        origin, row = origins.get(change.origin), listed.get(change.target_id)
        try:
            ops.append(_op(change, origin, row, currency, text))
        except ValueError as error:
            title = change.title or Message("Change {number}", number=number)
            said = Message("{change}: {error}.", change=title, error=error)
            raise ConfigurationError(said) from None
    return ops


def read_percent(text: str) -> Decimal:
    """Raises `ValueError`."""
    percent = _number("percent", text.strip().removesuffix("%").strip())
    if percent > 100:
        raise ValueError(Message("the percentage «{text}» is over 100", text=text[:60]))
    return percent


def price_places(row: Row) -> int:
    """How many a new price of this row may have."""
    own = len(f"{row.unit_price:f}".partition(".")[2].rstrip("0"))
    return RATE_PLACES if row.billing == "usage" else max(2, own)


def _op(
    change: Typed, origin: Op | None, row: Row | None, currency: str | None, document_text: str
) -> dict[str, Any]:
    began = origin and typed(origin, change.origin or 0, document_text)
    if origin and change == began:
        return origin.to_dict()
    if not change.source_quote.strip():
        raise ValueError(Message("give the words of the document that state it"))
    op: dict[str, Any] = {"op": change.op, "source_quote": change.source_quote}
    if change.op == "UNRESOLVED":
        return op | {"reason": change.reason, "candidates": origin and list(origin.candidates)}
    op["effective_date"] = _day("effective_date", change.effective_date)
    op["date_quote"] = change.date_quote.strip()
    given = {name: text for name in _USED[change.op] if (text := getattr(change, name).strip())}
    for name, text in given.items():
        if name == "last_day":
            given[name] = _day("until", text)
        elif origin and name in _NUMBERS and text == getattr(began, name):
            # A number of the model's is not read again: its `1.250` is not ambiguous.
            given[name] = _written(origin)[name]
        elif name == "percent":
            given[name] = f"{read_percent(text):f}"
        elif name == "quantity":
            given[name] = f"{_number(name, text):f}"
        elif name in _NUMBERS:
            places = _places(change, row) if name == "unit_price" else 2
            given[name] = _price(name, text, places, currency)
    if change.op == "ADD" and (missing := [it for it in FIELDS if it not in given]):
        raise ValueError(Message("fill in the {fields}", fields=joined(map(label, missing))))
    is_of_a_row = change.op in ("ADD", "UPDATE")
    return op | (_of_a_row(given) if is_of_a_row else _of_the_rest(change.op, given))


def _of_a_row(given: dict[str, Any]) -> dict[str, Any]:
    if not given.keys() - {"target_id"}:
        raise ValueError(Message("fill in what changes, or remove it"))
    outside = {name: given.pop(name) for name in ("target_id", "new_name") if name in given}
    fields = {"ends_on" if name == "last_day" else name: it for name, it in given.items()}
    return outside | {"fields": fields}


def _of_the_rest(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    if kind == "DISCOUNT" and ("percent" in given) == ("amount" in given):
        raise ValueError(Message("give either a percentage or a sum"))
    if "target_id" in given:
        given.pop("target_name", None)
    if "renews" in given:
        given["renews"] = True
    return {"until" if name == "last_day" else name: it for name, it in given.items()}


def _places(change: Typed, row: Row | None) -> int:
    if row and change.op == "UPDATE" and change.billing in ("", row.billing):
        return price_places(row)
    return RATE_PLACES if change.billing == "usage" else 2


def _day(name: str, text: str) -> str:
    try:
        return read_day(text).isoformat()
    except ValueError:
        said = Message("the {field} «{text}» is not a date that exists, such as 2026-03-01")
        raise _refusal(said, name, text) from None


def _price(name: str, text: str, places: int, currency: str | None) -> str:
    if places == 2 and len(meanings := set(readings(text).values())) > 1:
        said = Message(
            "the {field} «{text}» is ambiguous. Write {whole}, or at most two decimal places"
        )
        raise _refusal(said, name, text, whole=max(meanings))
    number = _number(name, text, currency)
    if number.scaleb(places) != number.scaleb(places).to_integral_value():
        said = Message("the {field} «{text}» has more than {places} decimal places")
        raise _refusal(said, name, text, places=places)
    return f"{number:f}"


def _number(name: str, text: str, currency: str | None = None) -> Decimal:
    meanings = set(readings(text).values())
    if len(meanings) > 1 and current() != ENGLISH:
        with suppress(ValueError):  # In Russian, a comma never parts thousands.
            meanings = {read_number(text)}
    if not meanings:
        raise _refusal(Message("the {field} «{text}» is not a number of zero or more"), name, text)
    if len(meanings) > 1:
        said = Message("the {field} «{text}» is ambiguous. Write {whole} or {part:.4f}")
        raise _refusal(said, name, text, whole=max(meanings), part=min(meanings))
    if not is_storable(max(meanings)):
        raise _refusal(Message("the {field} «{text}» has too many digits"), name, text)
    # A sign is dropped from the number, so another currency's would pass as the contract's.
    for code in currencies_in(text.lower()):
        if not may_be({code}, currency or ""):
            said = (
                Message("the {field} «{text}» is in {code}, but the contract is in {currency}")
                if currency
                else Message("the {field} «{text}» names a currency. Write the number alone")
            )
            raise _refusal(said, name, text, code=code, currency=currency)
    return meanings.pop()


def _refusal(template: str, name: str, text: str, **values: object) -> ValueError:
    return ValueError(Message(template, field=label(name), text=text[:60], **values))
