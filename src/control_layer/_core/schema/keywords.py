"""A JSON Schema ignores a keyword that it does not know, so a slip in one checks nothing."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._language.messages import Message

_WITH_NAMED_SCHEMAS = frozenset(
    ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
)
_WITH_SCHEMAS = frozenset(
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties "  # noqa: SIM905
    "unevaluatedProperties propertyNames anyOf oneOf allOf not if then else".split()
)
_WITH_VALUES = (
    "type enum const required dependentRequired pattern format minimum maximum exclusiveMinimum "
    "exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems minContains "
    "maxContains minProperties maxProperties $ref $dynamicRef $recursiveRef"
)
_CHECKING = {*_WITH_NAMED_SCHEMAS, *_WITH_SCHEMAS, *_WITH_VALUES.split()} - {"$defs", "definitions"}
_REMARKS = frozenset(
    "$schema $id $comment $defs $anchor $dynamicAnchor $recursiveAnchor $vocabulary definitions "  # noqa: SIM905
    "title description default examples deprecated readOnly writeOnly contentEncoding "
    "contentMediaType contentSchema".split()
)
# Too many real words are one letter away from the shortest keywords.
_SPELLINGS = {word.lower(): word for word in _CHECKING - {"if", "not", "then", "else"}}
_OTHER_NAMES = {"min": "minimum", "max": "maximum", "regex": "pattern", "unique": "uniqueItems"}
_FOR_ANOTHER_TYPE = {
    "array": {"minLength": "minItems", "maxLength": "maxItems"},
    "string": {"minItems": "minLength", "maxItems": "maxLength"},
}
_NAMES_OF_ENUM = ("choices", "allowed", "allowed_values", "allowedValues")
_FORMATS = {"datetime": "date-time", "date_time": "date-time", "e-mail": "email"}
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_LONGEST_KEYWORD = 30

ROOT = Message("its root")
BOUNDS = frozenset(
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems "  # noqa: SIM905
    "maxItems uniqueItems pattern format".split()
)
"""A decoder that enforces one cuts or bends the value to fit it, and the result is valid."""


def require_known_keywords(schema: object) -> None:
    if slip := first_slip(schema):
        raise ConfigurationError(slip)


def first_slip(schema: object) -> str | None:
    """Other unknown keywords, such as `x-order` or `nullable`, are taken for remarks."""
    root = schema if isinstance(schema, Mapping) else getattr(schema, "json_schema", None)
    if not isinstance(root, Mapping):
        return None
    waiting, seen = [("", root)], set()
    for place, node in waiting:
        if slip := next(_slips(node), None):
            at = place.lstrip("/") or ROOT
            return Message("The JSON Schema has a slip at {place}: {slip}", place=at, slip=slip)
        if id(node) not in seen:
            seen.add(id(node))
            waiting += [(f"{place}/{step}", part) for step, part in _parts(node)]
    return None


def checks_nothing(root: Mapping[str, Any]) -> bool:
    """As `{"item": "string"}` does."""
    return bool(root.keys() - _REMARKS) and not root.keys() & _CHECKING


def without_bounds(schema: Any) -> Any:
    """A copy for a decoder. A condition keeps them, or it would rule out more."""
    if isinstance(schema, list):
        return list(map(without_bounds, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {word: value for word, value in schema.items() if word not in BOUNDS}
    for word, value in kept.items():
        if word in _WITH_NAMED_SCHEMAS and isinstance(value, dict):
            kept[word] = {name: without_bounds(part) for name, part in value.items()}
        elif word in _WITH_SCHEMAS and word not in ("not", "if"):
            kept[word] = without_bounds(value)
    return kept


def _slips(node: Mapping[str, Any]) -> Iterator[str]:
    for word, value in node.items():
        if word == "format" and (right := _FORMATS.get(str(value).lower())):
            yield Message(
                "the format {word!r} checks nothing. Did you mean {right!r}?",
                word=value,
                right=right,
            )
        right = _FOR_ANOTHER_TYPE.get(str(node.get("type")), {}).get(word)
        if right and right not in node:
            yield Message(
                "{word!r} checks nothing in the type {type!r}. Did you mean {right!r}?",
                word=word,
                type=node["type"],
                right=right,
            )
        if word in _CHECKING or word in _REMARKS or str(word).startswith("x-"):
            continue
        likely = (
            "enum" if word in _NAMES_OF_ENUM and isinstance(value, list) else _likely(str(word))
        )
        is_sketch = value in _TYPES and likely != "type"  # {"item": "string"}
        if likely and likely not in node and not is_sketch:
            yield Message(
                "{word!r} is no keyword, and checks nothing. Did you mean {right!r}?",
                word=word,
                right=likely,
            )
        is_field = is_sketch or (isinstance(value, Mapping) and value.get("type") in _TYPES)
        if is_field and node.get("type") == "object" and "properties" not in node:
            yield Message(
                "{word!r} is no keyword, and checks nothing. Put fields under 'properties'.",
                word=word,
            )


def _likely(word: str) -> str | None:
    bare = word[:_LONGEST_KEYWORD].lower().replace("_", "").replace("-", "").strip()
    swapped = [each for each in _SPELLINGS if sorted(each) == sorted(bare)]
    close = swapped or get_close_matches(bare, _SPELLINGS, n=1, cutoff=0.85)
    return _SPELLINGS[close[0]] if close else _OTHER_NAMES.get(bare)


def _parts(node: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for word, value in node.items():
        if word in _WITH_NAMED_SCHEMAS and isinstance(value, Mapping):
            found = {f"{word}/{name}": part for name, part in value.items()}
        elif word in _WITH_SCHEMAS:
            listed = enumerate(value) if isinstance(value, list) else ()
            found = {f"{word}/{number}": part for number, part in listed} or {word: value}
        else:
            continue
        yield from ((step, part) for step, part in found.items() if isinstance(part, Mapping))
