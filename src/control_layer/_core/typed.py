"""JSON data as the caller's pydantic type, without the coercions that would falsify it."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from control_layer._core.crashes import crash_of
from control_layer._core.errors import ConfigurationError
from control_layer._core.results import Problem
from control_layer._core.values import Path, leaves

_NO_NUMBER = re.compile(r"\s*[+-]?(nan|inf|infinity|[\d.]+_[\d._]+)\s*", re.IGNORECASE)


def adapt(schema: Any) -> tuple[TypeAdapter[Any], dict[str, Any]]:
    wanted = "a pydantic type, a JSON Schema dict, a ResponseSchema or None"
    if isinstance(schema, str):
        raise ConfigurationError(f"A schema is {wanted}, not a string.")
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(schema)
        described = adapter.json_schema()
    except PydanticUserError as error:
        raise ConfigurationError(f"A schema is {wanted}: {str(error).splitlines()[0]}") from None
    if _is_lazy(adapter.core_schema):
        raise ConfigurationError(
            "pydantic checks the items of an Iterable or a Generator only as they are read, "
            "so a wrong one would pass. Write list[…] in the schema; stream() gives them early."
        )
    return adapter, described


def _is_lazy(part: object) -> bool:
    if isinstance(part, dict):
        kind = part.get("type")
        # A table of fields has no kind, and its names are the caller's.
        skipped = ("default", "metadata", "serialization") if isinstance(kind, str) else ()
        inner = (value for key, value in part.items() if key not in skipped)
        return kind == "generator" or any(map(_is_lazy, inner))
    return isinstance(part, list | tuple) and any(map(_is_lazy, part))


def convert_to_type(adapter: TypeAdapter[Any], data: Any) -> tuple[Any, list[Problem]]:
    try:
        suspects = _suspect_numbers(data)
        # pydantic would read a number through a float. A Decimal is quoted, and keeps every digit.
        value = adapter.validate_json(to_json(data))
        return value, [*_nothing_read(data, value, ()), *_false_numbers(adapter, suspects, value)]
    except OverflowError:
        return None, [Problem("a number is out of range")]
    except ValidationError as error:
        return None, list(_type_problems(error))
    except Exception as error:  # the type's own validator broke on this reply
        return None, [Problem(f"a validator {crash_of(error) or error}")]


def _type_problems(error: ValidationError) -> Iterator[Problem]:
    wording = {"missing": "is required but missing", "extra_forbidden": "is not an allowed field"}
    for detail in error.errors(include_url=False, include_input=False):
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Exception) and (crash := crash_of(cause)):
            yield Problem(f"a validator {crash}", detail["loc"])
        else:
            yield Problem(wording.get(detail["type"], detail["msg"]), detail["loc"])


def _nothing_read(data: Any, value: Any, path: Path) -> Iterator[Problem]:
    """A model of optional fields takes `{"error": …}` for all of its defaults."""
    if isinstance(value, BaseModel) and isinstance(data, dict):
        if data and not value.model_fields_set and type(value).model_fields:
            yield Problem("the object has none of the fields that were asked for", path)
        for name, field in type(value).model_fields.items():
            if isinstance(inner := data.get(key := field.alias or name), dict | list):
                yield from _nothing_read(inner, getattr(value, name), (*path, key))
    elif isinstance(value, list) and isinstance(data, list) and len(value) == len(data):
        for index, pair in enumerate(zip(data, value, strict=True)):
            yield from _nothing_read(*pair, (*path, index))


def _suspect_numbers(data: Any) -> set[Path]:
    """pydantic reads `true` as 1, "NaN" as a float and "1_0" as 10."""
    suspects = set()
    for path, leaf in leaves(data):
        if type(leaf) is bool or (type(leaf) is str and _NO_NUMBER.fullmatch(leaf)):
            suspects.add(path)
        elif type(leaf) is Decimal and math.isinf(leaf):  # a float field would take it as infinity
            raise OverflowError
    return suspects


def _false_numbers(adapter: TypeAdapter[Any], suspects: set[Path], value: Any) -> Iterator[Problem]:
    if suspects:
        for path, leaf in leaves(adapter.dump_python(value, by_alias=True, warnings=False)):
            if path in suspects and type(leaf) in (int, float, Decimal):
                yield Problem("must be a number", path)
