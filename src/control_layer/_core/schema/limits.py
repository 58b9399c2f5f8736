"""A short schema can take hours to apply: each reference that is used twice doubles the work."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.schema.references import Node, referred, under
from control_layer._language.messages import Message

_MAX_BRANCHES = 20_000
_MAX_LEVELS = 128
_FEW_BRANCHES = 200
# Each fault keeps a copy of the part that it is about.
_MAX_COPIED_BYTES = 100 * 2**20
_BYTES_PER_VALUE = 50
_MAX_REPEATED_TRIES = 500_000

_FOR_THE_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_FOR_ITEMS = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
_FOR_OTHER_FIELDS = ("additionalProperties", "unevaluatedProperties", "propertyNames")


def require_affordable(root: Node) -> None:
    _measure(root)


def may_multiply(root: Node) -> bool:
    """Whether the faults of a short reply can be very many: each alternative lists its own."""
    try:
        branches, is_recursive = _measure(root)
    except ConfigurationError:
        return True
    return is_recursive or branches > _FEW_BRANCHES


def can_list_faults(root: Node, data: Any) -> bool:
    """Under a recursive choice of four, a fault 20 levels down would be listed 4**20 times."""
    sizes: dict[int, int] = {}

    def size(value: Any) -> int:
        if id(value) not in sizes:
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            inner = sum(map(size, parts)) if isinstance(parts, list) else len(str(value))
            sizes[id(value)] = _BYTES_PER_VALUE + inner
        return sizes[id(value)]

    meetings, copied = [(root, data)], 0
    for node, value in meetings:
        meetings += [(each, value) for each in _beside(node, root)]
        meetings += islice(_below(node, value), _MAX_BRANCHES)
        copied += size(value)
        if len(meetings) > _MAX_BRANCHES or copied > _MAX_COPIED_BYTES:
            return False
    return True


def can_try_unions(root: Node, data: Any) -> bool:
    """pydantic tries each member of an untagged union on all below it, even in a good reply."""
    repeated = 0
    waiting = [(data, [(root, 1)])]
    while waiting:
        value, tries = waiting.pop()
        below: dict[int, tuple[Any, dict[int, tuple[Node, int]]]] = {}
        for node, times in tries:
            if (repeated := repeated + times - 1) + len(tries) > _MAX_REPEATED_TRIES:
                return False
            # Its `oneOf` is a tagged union, of which it tries one member.
            members = islice(_beside(node, root), 1 if "oneOf" in node else None)
            tries += [(each, times) for each in members]
            for each, part in _below(node, value):
                if isinstance(part, dict | list):
                    met = below.setdefault(id(part), (part, {}))[1]
                    met[id(each)] = each, times + met.get(id(each), (each, 0))[1]
        waiting += [(part, list(met.values())) for part, met in below.values()]
    return True


def _measure(root: Node) -> tuple[int, bool]:
    """The subschemas that one path through a reply can meet, and whether any leads to itself."""
    counted: dict[int, int | None] = {}
    is_recursive = False

    def branches(node: Node, level: int) -> int:
        nonlocal is_recursive
        if id(node) in counted:
            is_recursive |= counted[id(node)] is None
            return counted[id(node)] or 1
        if level > _MAX_LEVELS:
            raise ConfigurationError(
                Message(
                    "With its references followed, the schema is over {most} levels deep. "
                    "Flatten it.",
                    most=_MAX_LEVELS,
                )
            )
        if str(node.get("$ref", "#")).partition("/")[0] != "#":
            raise ConfigurationError(
                Message("Write each $ref as a path from the root: #/$defs/NAME.")
            )
        counted[id(node)] = None
        parts = under(node, (*_FOR_ITEMS, *_FOR_OTHER_FIELDS), ("properties", "patternProperties"))
        count = 1 + sum(branches(each, level + 1) for each in _beside(node, root))
        count += max((branches(each, level + 1) for each in parts), default=0)
        if count > _MAX_BRANCHES:
            raise ConfigurationError(
                Message(
                    "With its references followed, the schema has over {most:,} branches. "
                    "Give it fewer alternatives.",
                    most=_MAX_BRANCHES,
                )
            )
        counted[id(node)] = count
        return count

    return branches(root, 0), is_recursive


def _beside(node: Node, root: Node) -> list[Node]:
    """What applies to the same value."""
    return under(node, _FOR_THE_VALUE, ("dependentSchemas", "dependencies")) + referred(node, root)


def _below(node: Node, value: Any) -> Iterator[tuple[Node, Any]]:
    """What may apply to each part of the value."""
    if isinstance(value, list):
        yield from ((each, item) for each in under(node, _FOR_ITEMS) for item in value)
    elif isinstance(value, dict):
        for each in under(node, _FOR_OTHER_FIELDS, ("patternProperties",)):
            yield from ((each, item) for item in value.values())
        for name, each in node.get("properties", {}).items():
            if name in value and isinstance(each, dict):
                yield each, value[name]
