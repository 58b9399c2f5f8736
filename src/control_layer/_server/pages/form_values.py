"""Between stored values and the text of a form's fields."""

import json
import re
from collections.abc import Mapping
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.prompt.template import INPUT_VARIABLE
from control_layer._core.values import LOCAL_NUMBER, as_text, load_json, with_point
from control_layer._language.messages import Message

# After a colon, JSON reads no digit beyond a comma or a space, so «0,7» can mean only one thing.
_STRING_OR_NUMBER = re.compile(rf'"(?:[^"\\]|\\.)*+"?|(:\s*+)({LOCAL_NUMBER.pattern})')
_FAULTS: dict[str, str] = {
    words: words
    for words in (
        Message("Expecting value"),
        Message("Expecting property name enclosed in double quotes"),
        Message("Expecting ':' delimiter"),
        Message("Expecting ',' delimiter"),
        Message("Unterminated string starting at"),
        Message("Invalid control character at"),
        Message("Extra data"),
    )
}


def question_fields(given: str | Mapping[str, Any]) -> dict[str, str]:
    """An example's input, or its variables."""
    if isinstance(given, str):
        return {INPUT_VARIABLE: given}
    return {name: as_text(value) for name, value in given.items()}


def json_value(text: str, name: str) -> Any:
    """A field's number may be written as «0,7» or «1 200»."""
    text = _STRING_OR_NUMBER.sub(lambda it: it[1] + with_point(it[2]) if it[1] else it[0], text)
    try:
        return load_json(text)
    except json.JSONDecodeError as error:
        fault = Message(
            "{fault}: line {line}, column {column}",
            fault=_FAULTS.get(error.msg, error.msg),
            line=error.lineno,
            column=error.colno,
        )
    except (ValueError, ArithmeticError):
        fault = Message("A number is too long")
    except RecursionError:
        raise ConfigurationError(Message("{name} must be nested less deeply.", name=name)) from None
    raise ConfigurationError(Message("{name} must be JSON. {fault}.", name=name, fault=fault))


def json_object(text: str, name: str) -> dict[str, Any] | None:
    value = json_value(text, name) if text.strip() else None
    if value is not None and not isinstance(value, dict):
        raise ConfigurationError(
            Message("{name} must be a JSON object, in curly braces.", name=name)
        )
    return value
