"""Every kind of schema that a caller may give, brought to one form."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from decimal import Decimal
from typing import Annotated, Any

import jsonschema_rs
from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.results import Problem
from control_layer._core.schema_errors import explain

_Phrases = Sequence[Annotated[str, Field(min_length=1)]]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class ResponseSchema:
    """Rules for a reply's text, with or without a JSON shape. Lengths are in characters."""

    must_be_json: bool = False
    required_keys: _Phrases = ()
    min_length: Annotated[int, Field(ge=0)] | None = None
    max_length: Annotated[int, Field(gt=0)] | None = None
    forbidden_phrases: _Phrases = ()
    must_contain: _Phrases = ()
    min_score: Annotated[float, Field(ge=0, le=1)] = 1.0
    json_schema: dict[str, Any] | None = None


class Shape:
    """A compiled schema: the rules for the text and, if JSON is wanted, for the data."""

    def __init__(self, schema: object) -> None:
        self.rules = schema if isinstance(schema, ResponseSchema) else _NO_RULES
        self.json_schema: dict[str, Any] | None = None
        self._adapter: TypeAdapter[Any] | None = None
        self._validator: jsonschema_rs.Validator | None = None
        self._next: Shape | None = None
        if isinstance(schema, ResponseSchema):
            self.json_schema = _json_schema_of(schema)
        elif isinstance(schema, Mapping):
            self.json_schema = dict(schema)
        elif schema is not None and schema is not str:
            self._adapter, self.json_schema = _adapt(schema)
        if self.json_schema is not None and self._adapter is None:
            self._validator = _compile(self.json_schema)

    @property
    def wants_json(self) -> bool:
        return self.json_schema is not None

    def followed_by(self, other: "Shape") -> "Shape":
        """Data must pass both, and `other` makes the value."""
        both = copy(self)
        both._next = other
        return both

    def convert(self, data: Any) -> tuple[Any, list[Problem]]:
        """The caller's value for this JSON data, or what is wrong with the data."""
        if self._adapter is not None:
            return _convert_to_type(self._adapter, data)
        if self._validator is None or self._validator.is_valid(data):
            return self._next.convert(data) if self._next else (data, [])
        return None, explain(self._validator.iter_errors(data))


_NO_RULES = ResponseSchema()


def _json_schema_of(rules: ResponseSchema) -> dict[str, Any] | None:
    if rules.required_keys:
        schema = rules.json_schema or {}
        required = dict.fromkeys([*schema.get("required", ()), *rules.required_keys])
        return {**schema, "type": "object", "required": list(required)}
    if rules.json_schema is None and rules.must_be_json:
        return {}
    return rules.json_schema


def _compile(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(
            schema,
            offline=True,
            validate_formats=True,
            pattern_options=jsonschema_rs.RegexOptions(),
            mask="the value",
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = "/".join(map(str, getattr(error, "instance_path", ()))) or "its root"
        raise ConfigurationError(
            f"The JSON Schema is not valid at {place}: {str(error).splitlines()[0]}. (References "
            "must stay inside the schema, and patterns cannot look ahead or behind.)"
        ) from None


def _adapt(schema: Any) -> tuple[TypeAdapter[Any], dict[str, Any]]:
    wanted = "a pydantic type, a JSON Schema dict, a ResponseSchema or None"
    if isinstance(schema, str):
        raise ConfigurationError(f"A schema is {wanted}, not a string.")
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(schema)
        return adapter, adapter.json_schema()
    except PydanticUserError as error:
        raise ConfigurationError(f"A schema is {wanted}: {str(error).splitlines()[0]}") from None


def _convert_to_type(adapter: TypeAdapter[Any], data: Any) -> tuple[Any, list[Problem]]:
    try:
        return adapter.validate_json(write_json(_quote_decimals(data))), []
    except OverflowError:
        return None, [Problem("a number is out of range")]
    except ValidationError as error:
        return None, list(_type_problems(error))
    except Exception as error:  # the type's own validator broke on this reply
        return None, [Problem(f"the value could not be checked ({type(error).__name__})")]


def _quote_decimals(data: Any) -> Any:
    """pydantic reads a JSON number through a float; as a string it keeps every digit."""
    if isinstance(data, dict):
        return {key: _quote_decimals(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_quote_decimals(item) for item in data]
    if not isinstance(data, Decimal):
        return data
    if math.isinf(data):  # a float field would take it as infinity
        raise OverflowError
    return str(data)


def _type_problems(error: ValidationError) -> Iterator[Problem]:
    wording = {"missing": "is required but missing", "extra_forbidden": "is not an allowed field"}
    for detail in error.errors(include_url=False, include_input=False):
        yield Problem(wording.get(detail["type"], detail["msg"]), detail["loc"])
