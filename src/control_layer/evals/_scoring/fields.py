"""The default scorer: a value's leaves, compared by their types."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from control_layer._core.errors import ConfigurationError, faults_of
from control_layer._core.reply import write_json
from control_layer._core.results import Problem
from control_layer._core.schema.fields import reply_data
from control_layer._core.values import Path
from control_layer._language.messages import Message
from control_layer.evals._scoring.matching import matches
from control_layer.evals._scoring.parts import Leaf, Names, Part, Whole, part_of, rank
from control_layer.evals._scoring.places import Place
from control_layer.evals._scoring.tally import Item, Score
from control_layer.prompts._scoring import ScoringOptions, ends_at


def fields(
    ignore: Sequence[str] = (),
    ordered: Sequence[str] | bool = (),
    tolerance: float | Decimal | Mapping[str, float | Decimal] = 0,
) -> "Fields":
    """A scorer for `Role(scorer=)`. A path is dotted, has no positions, and `*` is any one field.

    `ignore` is not scored. `ordered` names the lists whose order counts, or is True for all.
    `tolerance` is how far a number may be from its label: one for all, or one by path.
    """
    try:
        given = {"ignore": ignore, "ordered": ordered, "tolerance": tolerance}
        return Fields(ScoringOptions.model_validate(given))
    except ValidationError as error:
        raise ConfigurationError(f"Bad option of fields(): {faults_of(error)}.") from None


@dataclass(frozen=True)
class Fields:
    options: ScoringOptions
    place: Place = field(default_factory=lambda: Place([]), compare=False, repr=False)

    def __call__(self, expected: Any, actual: Any) -> Score:
        expected = reply_data(expected)
        actual, confidence = _without_confidence(expected, reply_data(actual))
        label, reply = (part_of(value, self.place, self.options) for value in (expected, actual))
        same_as = dict(_first_twins(label))
        wanted, given = [], []
        for ours, theirs in matches(label, reply):
            leaf = ours or theirs
            assert leaf is not None
            stated = _Stated(same_as.get(leaf, leaf.path), ours is not None, leaf)
            item = Item(".".join(leaf.names) or "value", stated)
            if ours:
                wanted.append(item)
            if theirs:
                given.append(item if confidence is None else replace(item, confidence=confidence))
        return Score(wanted, given)

    def ignores(self, name: str) -> bool:
        return self.options.at((name,)).is_ignored

    def require_paths(self, labels: Sequence[Any]) -> None:
        """A misspelt path, or one that can have no effect, would change the score unnoticed."""
        if not self.options.given():
            return
        known = {names for label in labels for names in _names_in(label, ())}
        places = {path: list(self.place.reached_by(path)) for path in self.options.paths}
        for path, found in places.items():
            if not found and not any(ends_at(path, it) for it in known):
                others = ", ".join(sorted(".".join(it) for it in known)[:30])
                raise ConfigurationError(
                    Message(
                        "The scoring names {path!r}, which is in neither the schema "
                        "nor a label. A path starts from the top. The labels have: {others}.",
                        path=".".join(path),
                        others=others,
                    )
                )
        for path in self.options.lists:
            if places[path] and not any(it.may_be("array") for it in places[path]):
                raise ConfigurationError(
                    Message(
                        "The scoring orders {path!r}, which the schema says is no list.",
                        path=".".join(path),
                    )
                )
        for path, margin in self.options.margins:
            found = places[path]
            if path and margin and found and not any(it.may_hold_a_number for it in found):
                raise ConfigurationError(
                    Message(
                        "The scoring gives {path!r} a tolerance, "
                        "but the schema says that it is no number.",
                        path=".".join(path),
                    )
                )
        top = {it[0] for it in known}.union(*(it.names for it in self.place.with_items()))
        if top and all(map(self.ignores, top)):
            raise ConfigurationError(
                Message("The scoring ignores every field, so any reply would score 1.")
            )


@dataclass(frozen=True, slots=True)
class _Stated:
    path: Path
    is_wanted: bool
    leaf: Leaf = field(compare=False)

    def __str__(self) -> str:
        written = self.leaf.written
        shown = written.strip() if isinstance(written, str) else written
        return str(Problem(write_json(shown), self.leaf.path))


def _without_confidence(expected: Any, actual: Any) -> tuple[Any, float | None]:
    """A top-level `confidence` that the label lacks is not a field, but a claim about the rest."""
    if isinstance(actual, dict) and isinstance(expected, dict) and "confidence" not in expected:
        stated: Any = actual.get("confidence")
        if type(stated) in (int, float) and 0 <= stated <= 1:
            return {k: v for k, v in actual.items() if k != "confidence"}, stated
    return actual, None


def _first_twins(part: Part, path: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    """Equal items of a list get one path, since it is chance which of them a reply answers."""
    if not isinstance(part, Whole):
        yield part, path
        return
    first: dict[object, str | int] = {}
    for step, inner in part.parts.items():
        same = step if part.kind == "object" else first.setdefault(rank(inner), step)
        yield from _first_twins(inner, (*path, same))


def _names_in(value: Any, names: Names) -> Iterator[Names]:
    for item in value if isinstance(value, list) else ():
        yield from _names_in(item, names)
    for name, item in value.items() if isinstance(value, dict) else ():
        yield (*names, name)
        yield from _names_in(item, (*names, name))
