"""Why a form's field or an address was refused, in a person's words."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from control_layer._core.errors import ControlLayerError
from control_layer._language.messages import Message, ngettext
from control_layer._server.http.errors import ApiError, as_api_error, own_words


@contextmanager
def at_field(name: str) -> Iterator[None]:
    """What is refused inside is about this field of the form, and is shown at it."""
    try:
        yield
    except ControlLayerError as error:
        told = as_api_error(error)
        if told.status_code >= 500:
            raise
        told.param = name
        raise told from None
    except ValueError as error:
        if not isinstance(said := str(error), Message):
            raise
        raise ApiError(400, "invalid_request", said, param=name) from None


def in_plain_words(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors."""
    limits = fault.get("ctx", {})
    if (said := own_words(fault)) is not None:
        return said
    match fault["type"]:
        case "missing" | "string_too_short" | "too_short":
            return Message("Fill this in.")
        case "int_parsing" | "int_from_float" | "int_type":
            return Message("Write a whole number.")
        case "float_parsing" | "decimal_parsing" | "finite_number":
            return Message("Write a number.")
        case "greater_than_equal":
            return Message("The least allowed is {least:,}.", least=limits["ge"])
        case "greater_than":
            return Message("It must be more than {bound:,}.", bound=limits["gt"])
        case "less_than_equal":
            return Message("The most allowed is {most:,}.", most=limits["le"])
        case "string_too_long":
            return ngettext(
                "Keep it within {count:,} character.",
                "Keep it within {count:,} characters.",
                limits["max_length"],
            )
        case "literal_error" | "enum":
            return Message("Choose one of the values offered.")
    return Message("This value cannot be used.")
