"""Values as a person types them into a cell or an option. The schema says what is not text."""

from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.values import load_json
from control_layer.prompts import Version

_TRUTH = dict.fromkeys(("1", "true", "yes", "да", "истина"), True) | dict.fromkeys(
    ("0", "false", "no", "нет", "ложь"), False
)
_MAX_DEPTH = 10


def expected_value(written: str, version: Version | None) -> Any:
    if not (written := written.strip()):
        raise ConfigurationError("The expected answer is empty.")
    if version is None:
        kinds = {"object" if written.startswith(("{", "[")) else "string"}
    else:
        kinds = _kinds(version.schema, version.schema) if version.schema else {"string"}
    return _value(written, kinds or {"object"}, "The expected answer")


def field_value(written: str, field: str, schema: dict[str, Any]) -> Any:
    kinds = _kinds(schema["properties"][field], schema)
    return _value(written, kinds or {"string"}, f"The field {field}")


def takes(kind: str, field: str, schema: dict[str, Any]) -> bool:
    kinds = _kinds(schema.get("properties", {}).get(field), schema)
    return not kinds or kind in kinds


def yes_or_no(written: str, name: str) -> bool:
    if (answer := _TRUTH.get(written.casefold())) is None:
        raise ConfigurationError(f"{name} is yes or no, not {written[:40]!r}.")
    return answer


def _value(written: str, kinds: set[str], name: str) -> Any:
    if "string" in kinds:
        return written
    if kinds - {"null"} == {"boolean"} and written != "null":
        return yes_or_no(written, name)
    try:
        value = load_json(written)
    except (ValueError, ArithmeticError, RecursionError):
        form = "a number, with a decimal point and no spaces"
        raise ConfigurationError(
            f"{name} must be {form if kinds & {'number', 'integer'} else 'JSON'}, "
            f"not {written[:40]!r}."
        ) from None
    # 1.200 may be a thousand and two hundred.
    if "integer" in kinds and "number" not in kinds and "." in written.removesuffix(".0"):
        raise ConfigurationError(f"{name} must be a whole number, not {written[:40]!r}.")
    return value


def _kinds(schema: Any, root: dict[str, Any], depth: int = 0) -> set[str]:
    """The JSON types that a schema names."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return set()
    if named := schema.get("type"):
        return {named} if isinstance(named, str) else set(named)
    if listed := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        names = {str: "string", bool: "boolean", type(None): "null"}
        return {names.get(type(value), "number") for value in listed}
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
    if isinstance(reference := schema.get("$ref"), str):
        section, _, name = reference.removeprefix("#/").partition("/")
        parts.append(root.get(section, {}).get(name))
    return {kind for part in parts for kind in _kinds(part, root, depth + 1)}
