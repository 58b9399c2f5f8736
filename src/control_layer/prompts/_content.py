"""What a version says: all that shapes a reply, checked before it is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, PlainSerializer, ValidationError
from typing_extensions import TypedDict

from control_layer._core.checks.grounding import grounded
from control_layer._core.checks.rules import Check
from control_layer._core.config import ModelSettings
from control_layer._core.errors import ConfigurationError, MissingVariableError, faults_of
from control_layer._core.prompt import builder
from control_layer._core.prompt.prompt import Prompt
from control_layer._core.records import exact_data
from control_layer._core.reply import write_json
from control_layer._core.schema.fields import reply_data
from control_layer._core.schema.limits import require_affordable
from control_layer._core.schema.response_schema import ResponseSchema, Shape
from control_layer._core.values import LOCAL_NUMBER, load_json, plain, with_point
from control_layer._language.messages import Message
from control_layer.prompts._scoring import ScoringOptions

MAX_VERSION_CHARS = 1_000_000
_NOT_FOR_THE_MODEL = {"grounded", "rules", "confirm", "scoring"}


class _Grounding(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fields: list[str] | None = None
    on_miss: Literal["retry", "drop"] = "retry"


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    temperature: float | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str | None = None
    structured_output: bool | None = None
    grounded: bool | Literal["retry", "drop"] | _Grounding = False
    rules: ResponseSchema | None = None
    confirm: str | None = None
    scoring: ScoringOptions | None = None


class Example(TypedDict):
    input: NotRequired[str]
    variables: NotRequired[dict[str, Any]]
    expected: Any


def _stored_examples(pairs: Sequence[builder.Example]) -> list[Example]:
    return [
        Example(variables=dict(given), expected=reply)
        if isinstance(given, Mapping)
        else Example(input=given, expected=reply)
        for given, reply in pairs
    ]


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The content of a version. `schema` is a JSON Schema; `examples` are (input, reply) pairs."""

    body: str
    schema: dict[str, Any] | None = None
    examples: Annotated[Sequence[builder.Example], PlainSerializer(_stored_examples)] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)


def content_of(draft: Draft) -> dict[str, Any]:
    """As it is stored and exported."""
    return exact_data(Draft, draft)


def compile_draft(
    draft: Draft, checks: Sequence[Check] = (), version: str | None = None, typed_as: object = None
) -> Prompt:
    """`typed_as` is the caller's schema. It holds beside the version's, and makes the value."""
    settings = _Settings.model_validate(draft.settings)
    own: object = draft.schema
    if settings.rules is not None:
        own = replace(settings.rules, json_schema=draft.schema)
    return Prompt(
        draft.body,
        schema=typed_as if own is None else own,
        examples=draft.examples,
        checks=[*_grounding(settings), *checks],
        settings=ModelSettings(**settings.model_dump(exclude=_NOT_FOR_THE_MODEL)),
        version=version,
        callers_schema=None if own is None else typed_as,
    )


def checked_draft(
    body: str, schema: object, examples: Iterable[Any] | None, settings: Mapping[str, Any] | None
) -> Draft:
    """Plain data that is known to compile, from whatever forms the caller used."""
    if not isinstance(body, str) or not body.strip():
        raise ConfigurationError(Message("A prompt's body is text, and not empty."))
    try:
        chosen = {k: _as_meant(k, v) for k, v in plain(settings or {}).items() if v is not None}
        if isinstance(schema, ResponseSchema):
            rules = {k: v for k, v in vars(schema).items() if v != getattr(ResponseSchema(), k)}
            rules.pop("json_schema", None)
            chosen, schema = chosen | ({"rules": plain(rules)} if rules else {}), schema.json_schema
        if isinstance(schema, dict):
            require_affordable(schema)
        draft = Draft(
            body=body,
            schema=plain(Shape(schema).json_schema),
            examples=[example_pair(example) for example in examples or ()],
            settings=chosen,
        )
        if len(write_json(content_of(draft))) > MAX_VERSION_CHARS:
            raise ConfigurationError(
                Message("A version holds at most {most:,} characters.", most=MAX_VERSION_CHARS)
            )
        compile_draft(draft)
    except ValidationError as error:
        known = ", ".join(_Settings.model_fields)
        raise ConfigurationError(
            Message(
                "Bad setting {faults}. A version's settings are {known}.",
                faults=faults_of(error),
                known=known,
            )
        ) from None
    except MissingVariableError as error:
        raise ConfigurationError(
            Message("An example lacks its input or a variable. {why}", why=str(error))
        ) from None
    except ConfigurationError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise ConfigurationError(
            Message("A version holds only JSON data: {why}", why=str(error))
        ) from None
    return draft


def example_pair(example: Any) -> builder.Example:
    """From a pair, or from the stored form, which is also that of a golden case."""
    if isinstance(example, Mapping) and "expected" in example:
        text, variables = example.get("input"), example.get("variables")
        given = {**variables, "input": text} if variables and text else text or variables
        example = text if given is None else given, example["expected"]
    if (
        isinstance(example, tuple | list)
        and len(example) == 2
        and isinstance(example[0], str | Mapping)
    ):
        return plain(example[0]), reply_data(example[1])
    raise ConfigurationError(
        Message('An example is a pair of input and reply, or {"input" or "variables", "expected"}.')
    )


def _as_meant(setting: str, value: Any) -> Any:
    is_typed = setting in ("temperature", "max_output_tokens") and isinstance(value, str)
    return load_json(with_point(value)) if is_typed and LOCAL_NUMBER.fullmatch(value) else value


def _grounding(settings: _Settings) -> list[Check]:
    match settings.grounded:
        case bool(wanted):
            return [grounded()] if wanted else []
        case _Grounding(fields=fields, on_miss=on_miss):
            return [grounded(fields, on_miss=on_miss)]
    return [grounded(on_miss=settings.grounded)]
