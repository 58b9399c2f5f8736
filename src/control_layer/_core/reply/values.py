"""JSON values with exact numbers: their limits, their comparison and their text."""

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, NoReturn

import jiter
import orjson

from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._language.messages import Message

MAX_DEPTH = 128
MAX_DIGITS = 4300  # Python's own limit on turning an int into text

TOO_DEEP = Message(
    "The JSON is nested more than {most} levels deep. Send a flatter value.", most=MAX_DEPTH
)
NUMBER_TOO_LONG = Message(
    "A number has more than {most} digits when written out. Shorten it.", most=MAX_DIGITS
)

SURROGATE = re.compile("[\ud800-\udfff]")
_HOLDERS = (dict, list)
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z


def load_strict(text: str, partial: Literal["off", "on", "trailing-strings"] = "off") -> Any:
    """Parse valid JSON. Anything else is a ValueError, and a value past a limit is unreadable."""
    value = jiter.from_json(
        text.encode(),
        allow_inf_nan=False,
        catch_duplicate_keys=True,
        float_mode="decimal",
        partial_mode=partial,
    )
    return _narrow_numbers(value, 1)


def _narrow_numbers(value: Any, depth: int) -> Any:
    if (kind := type(value)) is Decimal:
        return _float_if_exact(value)
    if kind in _HOLDERS:
        if depth > MAX_DEPTH:
            raise UnreadableReplyError(TOO_DEEP)
        for key, item in value.items() if kind is dict else enumerate(value):
            if type(item) in _HOLDERS or type(item) is Decimal:
                value[key] = _narrow_numbers(item, depth + 1)
    return value


def _float_if_exact(number: Decimal) -> float | Decimal:
    # Whoever later compares 1e999999999 with an integer would have to build all its digits.
    if abs(number.adjusted()) >= MAX_DIGITS or len(number.as_tuple().digits) > MAX_DIGITS:
        raise UnreadableReplyError(NUMBER_TOO_LONG)
    nearest = float(number)
    return nearest if Decimal(repr(nearest)) == number else number


def same_value(left: Any, right: Any) -> bool:
    """Equality as JSON means it: `true` is not `1`, and the order of keys does not count."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_value(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_value, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _refuse(value: Any) -> NoReturn:
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def json_bytes(value: Any, other: Callable[[Any], Any] = _refuse) -> bytes:
    """Write JSON quickly, with exact numbers. `other` stands in for a type that JSON lacks.

    A lone surrogate is a UnicodeEncodeError, and a float that is not finite becomes null.
    """
    try:
        return _dump(value, other)
    except orjson.JSONEncodeError:  # as for an integer of more than 64 bits
        return _write(value, None, 0, other).encode()


def _dump(value: Any, other: Callable[[Any], Any]) -> bytes:
    def stand_in(item: Any) -> Any:
        if isinstance(item, Decimal):
            return orjson.Fragment(str(item).lower()) if item.is_finite() else None
        return float(item) if isinstance(item, float) else other(item)

    return orjson.dumps(value, stand_in, _OPTIONS)


def is_not_finite(value: Any) -> bool:
    if isinstance(value, Decimal):
        return not value.is_finite()
    return isinstance(value, float) and not math.isfinite(value)


def write_json(value: Any, indent: int | None = None) -> str:
    """Write JSON with readable letters and exact decimals, spaced the way models write it."""
    text = _write(value, indent, 0, _refuse)
    return SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", text)


_write_string = json.JSONEncoder(ensure_ascii=False).encode


def _write(value: Any, indent: int | None, depth: int, other: Callable[[Any], Any]) -> str:
    if isinstance(value, str):
        return _write_string(value)
    if type(value) is int:
        return str(value)
    if not isinstance(value, dict | list | tuple):
        text = _dump(value, other).decode()
        if text == "null" and is_not_finite(value):
            raise ValueError(Message("JSON has no number {value}.", value=str(value)))
        return text
    # Twice the reader's limit leaves room for the record that carries a value.
    if depth >= 2 * MAX_DEPTH:
        raise ValueError(
            Message("The value is circular or nested over {most} levels deep.", most=2 * MAX_DEPTH)
        )
    if isinstance(value, dict):
        opener, closer = "{}"
        parts = [
            f"{_write_key(key, other)}: {_write(item, indent, depth + 1, other)}"
            for key, item in value.items()
        ]
    else:
        opener, closer = "[]"
        parts = [_write(item, indent, depth + 1, other) for item in value]
    if indent is None or not parts:
        return opener + ", ".join(parts) + closer
    outer = "\n" + " " * (indent * depth)
    inner = outer + " " * indent
    return opener + inner + f",{inner}".join(parts) + outer + closer


def _write_key(key: Any, other: Callable[[Any], Any]) -> str:
    text = _write(key, None, 0, other)
    return text if text.startswith('"') else _write_string(text)
