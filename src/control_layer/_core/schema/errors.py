"""JSON Schema errors as a model can act on them: the path, and what is wanted there."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from typing import Any

from jsonschema_rs import ValidationError

from control_layer._core.reply import write_json
from control_layer._core.results import Problem
from control_layer._language.messages import Message, pgettext

_MAX_ERRORS = 100


def explain(errors: Iterable[ValidationError]) -> list[Problem]:
    problems = (problem for error in errors for problem in _explain(error))
    return list(dict.fromkeys(islice(problems, _MAX_ERRORS)))


def _explain(error: ValidationError) -> Iterator[Problem]:
    path = tuple(error.instance_path)
    kind: Any = error.kind
    match kind.name:
        case "required":
            yield Problem(Message("is required but missing"), (*path, kind.property))
        case "additionalProperties" | "unevaluatedProperties":
            for name in kind.unexpected:
                yield Problem(Message("is not an allowed field"), (*path, name))
        case "type":
            yield Problem(
                Message("must be of type {types}", types=reduce(_either, kind.types)), path
            )
        case "enum":
            options = ", ".join(map(write_json, kind.options))
            yield Problem(Message("must be one of {options}", options=options), path)
        case "anyOf" | "oneOf" if kind.context and all(kind.context):
            yield from explain(min(kind.context, key=lambda branch: _distance(branch, len(path))))
        case _:
            yield Problem(
                pgettext("the validator's own words", "{fault}", fault=error.message), path
            )


def _either(one: str, other: str) -> str:
    return Message("{one} or {other}", one=one, other=other)


def _distance(branch: list[ValidationError], depth: int) -> tuple[bool, bool, int]:
    """How far a value is from one alternative. Another type or tag means that it meant another."""
    other_type = any(e.kind.name == "type" and len(e.instance_path) == depth for e in branch)
    other_tag = any(e.kind.name == "const" and len(e.instance_path) == depth + 1 for e in branch)
    return other_type, other_tag, len(branch)
