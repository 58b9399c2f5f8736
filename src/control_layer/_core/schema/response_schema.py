"""Every kind of schema that a caller may give, brought to one form."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any

import jsonschema_rs
from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from control_layer._core.errors import ConfigurationError
from control_layer._core.reply.labels import spellings_of
from control_layer._core.results import Problem
from control_layer._core.schema.errors import explain
from control_layer._core.schema.implied_types import with_implied_types
from control_layer._core.schema.keywords import ROOT, checks_nothing
from control_layer._core.schema.limits import can_list_faults, can_try_unions, may_multiply
from control_layer._core.schema.lookaround import TimedPattern, looks_around, time_for
from control_layer._core.schema.pydantic_types import Converter, adapt
from control_layer._core.words.phrase import Phrase
from control_layer._language.messages import Message, joined

# What more text cannot mend, in a value that is whole or in one that only grows.
_LASTING_IN_ANY = {"type", "additionalProperties", "maxItems", "maxProperties"}
_LASTING_IN_SCALARS = {"enum", "const", "minimum", "maximum", "minLength", "maxLength", "pattern"}
_CONDITIONAL = {"then", "else", "dependentSchemas", "dependencies"}
_TOO_SLOW = Problem(
    Message("could not be checked against its patterns in time; send shorter strings")
)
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
        self.rules = schema if isinstance(schema, ResponseSchema) else NO_RULES
        self.json_schema: dict[str, Any] | None = None
        self.forbidden = [Phrase.to_forbid(phrase) for phrase in self.rules.forbidden_phrases]
        self.wanted = [Phrase(phrase) for phrase in self.rules.must_contain]
        adapter = None
        if isinstance(schema, ResponseSchema):
            self.json_schema = _json_schema_of(schema)
        elif isinstance(schema, Mapping):
            self.json_schema = dict(schema)
        elif schema is not None and schema is not str:
            adapter, self.json_schema = adapt(schema)
        nodes = list(_nodes(self.json_schema))
        self.demanded = self.json_schema
        """What the prompt asks for and a reply is held to. `json_schema` is as it was given."""
        self._converter: Converter | None = None
        self._validator: jsonschema_rs.Validator | None = None
        self._is_timed = False
        if adapter is not None:
            self._converter = Converter(adapter, {str(node.get("format")) for node in nodes})
        elif self.json_schema is not None:
            self.demanded = with_implied_types(self.json_schema)
            self._is_timed = any(looks_around(node.get("pattern")) for node in nodes)
            self._validator = _compile(self.demanded, is_timed=self._is_timed)
        self.field_names = {name for node in nodes for name in _names(node)}
        self.has_unnamed_fields = any(map(_is_open, nodes)) or not self.field_names

    @property
    def wants_json(self) -> bool:
        return self.json_schema is not None

    @cached_property
    def labels(self) -> Mapping[str, str]:
        """By their spellings, where the whole answer is one of a list."""
        return spellings_of(self.json_schema)

    def convert(
        self, data: Any, deps: Any = None, *, every_problem: bool = True
    ) -> tuple[Any, list[Problem]]:
        """The caller's value for this JSON data, or what is wrong with the data."""
        if self._converter is not None:
            if self._may_multiply and not can_try_unions(self.json_schema or {}, data):
                return None, [
                    Problem(Message("is nested too deeply to be checked; send a flatter value"))
                ]
            return self._converter.convert(data, deps)
        if not self._is_timed:
            return self._checked(data, every_problem)
        with time_for(data) as allowance:
            outcome = self._checked(data, every_problem)
        return (None, [_TOO_SLOW]) if allowance.is_spent else outcome

    def _checked(self, data: Any, every_problem: bool) -> tuple[Any, list[Problem]]:
        if self._validator is None or self._validator.is_valid(data):
            return data, []
        if self._may_multiply and not can_list_faults(self.json_schema or {}, data):
            return None, [
                Problem(Message("does not fit the schema; check each nested part against it"))
            ]
        if not every_problem:
            try:
                self._validator.validate(data)
            except jsonschema_rs.ValidationError as first:
                return None, explain([first])
        return None, explain(self._validator.iter_errors(data))

    @property
    def judges_parts(self) -> bool:
        """A type does not: its own validators may accept what its JSON Schema would refuse."""
        return self._validator is not None and not (self._may_multiply or self._is_timed)

    @cached_property
    def _may_multiply(self) -> bool:
        return may_multiply(self.json_schema or {})

    def lasting_problems(self, beginning: Any) -> list[Problem]:
        """What is wrong with every value that begins like this."""
        assert self._validator is not None and self.json_schema is not None
        # A model may copy the schema, and then still answer.
        if isinstance(beginning, dict) and next(iter(beginning), None) in self.json_schema:
            return []
        return explain(filter(_lasts, self._validator.iter_errors(beginning)))


def _lasts(error: jsonschema_rs.ValidationError) -> bool:
    *above, keyword = error.evaluation_path or [""]
    is_whole = not isinstance(error.instance, dict | list)
    lasting = keyword in _LASTING_IN_ANY or (is_whole and keyword in _LASTING_IN_SCALARS)
    return lasting and _CONDITIONAL.isdisjoint(above)


NO_RULES = ResponseSchema()


def _json_schema_of(rules: ResponseSchema) -> dict[str, Any] | None:
    if rules.required_keys:
        schema = rules.json_schema or {}
        required = dict.fromkeys([*schema.get("required", ()), *rules.required_keys])
        return {**schema, "type": "object", "required": list(required)}
    if rules.json_schema is None and rules.must_be_json:
        return {}
    return rules.json_schema


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    for child in schema if isinstance(schema, list) else ():
        yield from _nodes(child)


def _names(node: dict[str, Any]) -> Iterator[str]:
    for listed in (node.get("properties"), node.get("required")):
        if isinstance(listed, dict | list):
            yield from (name for name in listed if isinstance(name, str))


def _is_open(node: dict[str, Any]) -> bool:
    free_form = node.get("type") == "object" and "properties" not in node
    return free_form or bool(node.get("additionalProperties") or node.get("patternProperties"))


def _compile(schema: dict[str, Any], *, is_timed: bool) -> jsonschema_rs.Validator:
    if checks_nothing(schema):
        raise ConfigurationError(
            Message(
                "This dict is not a JSON Schema, and every reply would pass it. Write "
                '{"type": "object", "properties": {"item": {"type": "string"}}, '
                '"required": ["item"]}.'
            )
        )
    try:
        return jsonschema_rs.validator_for(
            schema,
            offline=True,
            validate_formats=True,
            pattern_options=jsonschema_rs.RegexOptions(),
            keywords={"pattern": TimedPattern} if is_timed else None,
            mask="the value",
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = "/".join(map(str, getattr(error, "instance_path", ()))) or ROOT
        fault = str(error).splitlines()[0]
        if "json_schema" in schema and place == "type":
            fault = Message(
                'this is a response_format. Give what it has under "json_schema", "schema"'
            )
        elif place.rpartition("/")[2] == "type":
            fault = Message("a type is object, array, string, number, integer, boolean or null")
        elif "patternProperties" in place.split("/")[-2:]:
            advice = Message("A pattern for names cannot look ahead or behind; use propertyNames")
            fault = joined((fault, advice), ". ")
        elif place is ROOT or "$ref" in place:
            fault = joined((fault, Message("A reference must stay inside the schema")), ". ")
        raise ConfigurationError(
            Message("The JSON Schema is not valid at {place}: {fault}.", place=place, fault=fault)
        ) from None
