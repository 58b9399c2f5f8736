"""Values as a person types them into a cell or an option. The schema says what is not text."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.schema.references import follow
from control_layer._core.values import load_json
from control_layer._language.messages import Message
from control_layer.prompts import Version

_YES = ("1", "true", "yes", "y", "да", "д", "истина", "верно")
_NO = ("0", "false", "no", "n", "нет", "н", "ложь", "неверно")
_TRUTH = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_MAX_DEPTH = 10
# As a Russian spreadsheet writes it. 1,200 is left out: in an English one it is a whole number.
_LOCAL_NUMBER = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)(\d{1,3}(\s\d{3})+|\d+)([.,]\d+)?")


def expected_value(written: str, version: Version | None) -> Any:
    if not (written := written.strip()):
        raise ConfigurationError(Message("The expected answer is empty."))
    if version is None:
        kinds = {"object" if written.startswith(("{", "[")) else "string"}
    else:
        kinds = _kinds(version.schema, version.schema) if version.schema else {"string"}
    return _value(written, kinds or {"object"}, Message("The expected answer"))


def field_value(written: str, field: str, schema: dict[str, Any]) -> Any:
    kinds = _kinds(schema["properties"][field], schema)
    return _value(written, kinds or {"string"}, Message("The field {field}", field=field))


def takes(kind: str, field: str, schema: dict[str, Any]) -> bool:
    kinds = _kinds(schema.get("properties", {}).get(field), schema)
    return not kinds or kind in kinds


def yes_or_no(written: str, name: str) -> bool:
    if (answer := _TRUTH.get(written.casefold())) is None:
        raise ConfigurationError(
            Message("{name} is yes or no, not {text!r}.", name=name, text=written[:40])
        )
    return answer


def _value(written: str, kinds: set[str], name: str) -> Any:
    if "string" in kinds:
        return _date(written, name) if "date" in kinds else written
    if kinds - {"null"} == {"boolean"} and written != "null":
        return yes_or_no(written, name)
    is_number = bool(kinds & {"number", "integer"})
    if is_number and _LOCAL_NUMBER.fullmatch(written):
        written = "".join(written.split()).replace(",", ".")
    try:
        value = load_json(written)
    except (ValueError, ArithmeticError, RecursionError):
        given = {"name": name, "text": written[:40]}
        raise ConfigurationError(
            Message("{name} must be a number such as 1200.5 or 1 200,5, not {text!r}.", **given)
            if is_number
            else Message("{name} must be JSON, not {text!r}.", **given)
        ) from None
    # 1.200 may be a thousand and two hundred.
    if "integer" in kinds and "number" not in kinds and re.search(r"\.(?!00?$)", written):
        raise ConfigurationError(
            Message("{name} must be a whole number, not {text!r}.", name=name, text=written[:40])
        )
    return value


def _date(written: str, name: str) -> str:
    """A spreadsheet respells dates. With slashes, either the day or the month may be first."""
    for form in ("%Y-%m-%d", "%d.%m.%Y"):
        with suppress(ValueError):
            return datetime.strptime(written, form).date().isoformat()
    raise ConfigurationError(
        Message(
            "{name} must be a date such as 2026-03-31 or 31.03.2026, not {text!r}.",
            name=name,
            text=written[:40],
        )
    )


def _kinds(schema: Any, root: dict[str, Any], depth: int = 0) -> set[str]:
    """The JSON types that a schema names, and `date` for that format."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return set()
    if named := schema.get("type"):
        dated = {"date"} if schema.get("format") == "date" else set()
        return dated | ({named} if isinstance(named, str) else set(named))
    if listed := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        names = {str: "string", bool: "boolean", type(None): "null"}
        return {names.get(type(value), "number") for value in listed}
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
    if isinstance(reference := schema.get("$ref"), str):
        parts.append(follow(reference, root))
    return {kind for part in parts for kind in _kinds(part, root, depth + 1)}
