"""A short schema can take hours to apply: each reference that is used twice doubles the work."""

from collections.abc import Iterator
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.references import follow

_MAX_BRANCHES = 20_000
_MAX_LEVELS = 128

_FOR_THE_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_FOR_ITS_PARTS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_NAMED_FOR_THE_VALUE = ("dependentSchemas", "dependencies")
_NAMED_FOR_ITS_PARTS = ("properties", "patternProperties")


def require_affordable(root: dict[str, Any]) -> None:
    """Count the subschemas that one path through a reply can meet. Recursion counts once."""
    counted: dict[int, int] = {}

    def branches(node: dict[str, Any], level: int) -> int:
        if id(node) in counted:
            return counted[id(node)]
        if level > _MAX_LEVELS:
            raise ConfigurationError(
                f"With its references followed, the schema is over {_MAX_LEVELS} levels deep. "
                "Flatten it."
            )
        counted[id(node)] = 1
        beside = [*_under(node, _FOR_THE_VALUE, _NAMED_FOR_THE_VALUE), *_target(node, root)]
        below = _under(node, _FOR_ITS_PARTS, _NAMED_FOR_ITS_PARTS)
        count = 1 + sum(branches(each, level + 1) for each in beside)
        count += max((branches(each, level + 1) for each in below), default=0)
        if count > _MAX_BRANCHES:
            raise ConfigurationError(
                f"With its references followed, the schema has over {_MAX_BRANCHES:,} branches. "
                "Give it fewer alternatives."
            )
        counted[id(node)] = count
        return count

    branches(root, 0)


def _under(
    node: dict[str, Any], keywords: tuple[str, ...], named: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    found = [node.get(keyword) for keyword in keywords]
    found += [list(node[word].values()) for word in named if isinstance(node.get(word), dict)]
    for value in found:
        listed = value if isinstance(value, list) else [value]
        yield from (each for each in listed if isinstance(each, dict))


def _target(node: dict[str, Any], root: dict[str, Any]) -> list[dict[str, Any]]:
    if "$ref" not in node:
        return []
    reference = str(node["$ref"])
    if reference.partition("/")[0] != "#":
        raise ConfigurationError("Write each $ref as a path from the root: #/$defs/NAME.")
    target = follow(reference, root)
    return [target] if isinstance(target, dict) else []
