"""What a JSON Schema says of one place in a value: the type by which it is compared."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property, partial
from ipaddress import IPv6Address
from typing import Any
from uuid import UUID

from pydantic import AnyUrl

from control_layer._core.records import adapter_of
from control_layer._core.schema.references import Node, referred, under
from control_layer._core.values import fold
from control_layer.prompts._scoring import after

_Reader = Callable[[str], object]
"""From a text to what it means. It raises if the text is not of its type."""

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,9})?", re.ASCII)
_FORMATS = {
    "date": date,
    "date-time": datetime,
    "time": time,
    "duration": timedelta,
    "uuid": UUID,
    "uuid4": UUID,
    "uri": AnyUrl,
    "ipv6": IPv6Address,
}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", Decimal: "number"}


class Place:
    """Where the schemas say nothing of it, `spare` may give its type, but never a default."""

    def __init__(
        self, described: Sequence[tuple[Node, Node]], spare: "Place | None" = None
    ) -> None:
        """Each of `described` is a subschema with its root. There are several in a union."""
        self.ways = [_alternatives(*pair) for pair in described]
        self._spare = spare
        self._parts: dict[str | int, Place] = {}
        self._branches: dict[frozenset[int], Place] = {}

    @cached_property
    def nodes(self) -> list[tuple[Node, Node]]:
        return [pair for way in self.ways for pair in way]

    @classmethod
    def of(cls, schemas: Sequence[Node], spare: Node | None = None) -> "Place":
        return cls([(it, it) for it in schemas], cls.of([spare]) if spare else None)

    def at(self, step: str | int) -> "Place":
        """That of a field, or of an item."""
        key = step if isinstance(step, str) or self.is_tuple else 0
        if key not in self._parts:
            parts = [(it, root) for node, root in self.nodes for it in _parts(node, key)]
            self._parts[key] = Place(parts, self._spare and self._spare.at(step))
        return self._parts[key]

    @cached_property
    def is_tuple(self) -> bool:
        own = any(_positions(node) for node, _ in self.nodes)
        return own if self.nodes or not self._spare else self._spare.is_tuple

    @cached_property
    def is_set(self) -> bool:
        lists = [node for node, _ in self.nodes if "items" in node or "uniqueItems" in node]
        return bool(lists) and all(node.get("uniqueItems") is True for node in lists)

    @property
    def is_choice(self) -> bool:
        return any("enum" in node for node, _ in self.nodes)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """By field, what leaving it out means, where all that describe it agree."""
        found = {}
        for name in self.names:
            stated = [
                next((node["default"] for node, _ in way if "default" in node), None)
                for way in self.at(name).ways
            ]
            if stated and stated[0] is not None and all(it == stated[0] for it in stated):
                found[name] = stated[0]
        return found

    def holding(self, value: Mapping[str, Any]) -> "Place":
        """Without the branches of a union that a tag of this object, such as `kind`, rules out."""
        if not self._tags:
            return self
        out = frozenset(
            id(node)
            for node, name, tag in self._tags
            if isinstance(stated := value.get(name), str) and fold(stated) != tag
        )
        if not out or all(id(node) in out for node, _, _ in self._tags):
            return self
        if out not in self._branches:
            branch = self._branches[out] = Place([], self._spare)
            branch.ways = [[it for it in way if id(it[0]) not in out] for way in self.ways]
        return self._branches[out]

    @cached_property
    def _tags(self) -> list[tuple[Node, str, str]]:
        return [
            (node, name, fold(only[0]))
            for node, _ in self.nodes
            for name, it in _properties(node).items()
            if isinstance(it, dict) and (only := _members([it]))
            if isinstance(only[0], str) and all(member == only[0] for member in only)
        ]

    def reached_by(self, steps: Sequence[str]) -> Iterator["Place"]:
        """Where a path ends; lists have no step in it. An empty one if anything may be there."""
        if not steps:
            yield self
            return
        for place in self.with_items():
            if not place.nodes or any(_is_open(node) for node, _ in place.nodes):
                yield Place([])
            for name in place.names:
                if (rest := after(steps, name)) is not None:
                    yield from place.at(name).reached_by(rest)

    def asks_for(self, name: str) -> bool:
        """Whether an object here has such a field, or may have any."""
        return (
            not self.names
            or name in self.names
            or any(_is_open(node) or name in node.get("required", ()) for node, _ in self.nodes)
        )

    def with_items(self) -> list["Place"]:
        """This, and the places of its items, however deep the lists are."""
        found = [self]
        seen: set[int] = set()
        for place in found:
            lists = {id(n): n for n, _ in place.nodes if "items" in n or "prefixItems" in n}
            for node in (it for key, it in lists.items() if key not in seen):
                found += map(place.at, range(len(_positions(node)) or 1))
            seen |= lists.keys()
        return found

    def may_be(self, *kinds: str) -> bool:
        """Of one of these JSON types."""
        stated = _kinds([node for node, _ in self.nodes]) - {"null", None}
        return not stated or not stated.isdisjoint(kinds)

    @property
    def may_hold_a_number(self) -> bool:
        return self.reader is _number or self.may_be("number", "integer", "array", "object")

    def meaning(self, text: str) -> object:
        """Of a text at this place: a `Decimal`, a bool, or one spelling for all that are equal."""
        with suppress(ValueError, LookupError, ArithmeticError):
            return self.reader(text) if self.reader else text
        return text

    @cached_property
    def reader(self) -> _Reader | None:
        readers = [it for way in self.ways if (it := _reader([node for node, _ in way]))]
        # If one branch of a union takes any text, "007" is not 7.
        if str in readers:
            return str
        return next(iter(readers), self._spare.reader if self._spare else None)

    @cached_property
    def names(self) -> set[str]:
        return {name for node, _ in self.nodes for name in _properties(node)}


def _alternatives(node: Node, root: Node) -> list[tuple[Node, Node]]:
    found, seen = [node], {id(node)}
    for each in found:
        for other in (*under(each, ["allOf", "anyOf", "oneOf"]), *referred(each, root)):
            if id(other) not in seen:
                seen.add(id(other))
                found.append(other)
    return [(each, root) for each in found]


def _properties(node: Node) -> dict[str, Any]:
    return found if isinstance(found := node.get("properties"), dict) else {}


def _positions(node: Node) -> list[Any]:
    found = node.get("prefixItems", node.get("items"))
    return found if isinstance(found, list) else []


def _parts(node: Node, step: str | int) -> list[Node]:
    if isinstance(step, int):
        found = _positions(node)[step : step + 1] or [node.get("items")]
    elif step in _properties(node):
        found = [node["properties"][step]]
    else:
        found = under(node, ["additionalProperties"], ["patternProperties"])
    return [each for each in found if isinstance(each, dict)]


def _is_open(node: Node) -> bool:
    free_form = not node or (node.get("type") == "object" and "properties" not in node)
    return free_form or bool(node.get("additionalProperties") or node.get("patternProperties"))


def _members(nodes: Sequence[Node]) -> list[Any]:
    members = [it for node in nodes for it in node.get("enum", ())]
    return members + [node["const"] for node in nodes if "const" in node]


def _kinds(nodes: Sequence[Node]) -> set[str | None]:
    kinds = {_JSON_TYPES.get(type(member)) for member in _members(nodes)}
    for stated in (node.get("type", ()) for node in nodes):
        kinds.update([stated] if isinstance(stated, str) else stated)
    return kinds


def _reader(nodes: Sequence[Node]) -> _Reader | None:
    """None if they do not say what the value is."""
    members, kinds = _members(nodes), _kinds(nodes)
    formats = {str(node.get("format")) for node in nodes}
    # pydantic describes a Decimal as a number or a string.
    if "number" in kinds or "decimal" in formats or kinds & {"integer", "string"} == {"integer"}:
        return _number_or_code if "string" in kinds and "decimal" not in formats else _number
    if known := sorted(formats & _FORMATS.keys()):
        return partial(_formatted, [_FORMATS[name] for name in known])
    if words := [it for it in members if isinstance(it, str)]:
        spellings = {fold(word): word for word in words}
        if len(spellings) == len(set(words)):
            return lambda text: spellings[fold(text)]
    if "string" in kinds:
        return str
    return _truth if "boolean" in kinds else None


def _number(text: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise ValueError
    return Decimal(text)


def _number_or_code(text: str) -> Decimal | str:
    """The field may as well be `float | str`, and no amount is written as "007"."""
    return text if re.match(r"0\d", text) else _number(text)


def _truth(text: str) -> bool:
    return {"true": True, "false": False}[text.lower()]


def _formatted(kinds: Sequence[type], text: str) -> object:
    # pydantic would take digits for a count of seconds.
    for kind in (it for it in kinds if it is UUID or not _NUMBER.fullmatch(text)):
        with suppress(ValueError):
            value = adapter_of(kind).validate_python(text)
            if isinstance(value, time) and value.tzinfo:
                value = datetime.combine(date(2000, 1, 2), value).astimezone(UTC).timetz()
            return str(value.astimezone(UTC) if kind is datetime and value.tzinfo else value)
    return text
