"""The check that a reply's strings and numbers come from the input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from control_layer._core.checks.rules import Check, CheckContext
from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.results import Problem
from control_layer._core.schema.response_schema import Shape
from control_layer._core.values import Path, fold, leaves, without
from control_layer._core.words.source import Source
from control_layer._language.messages import Message

_QUOTED_CHARS = 80


def grounded(
    fields: Sequence[str] | None = None, *, on_miss: Literal["retry", "drop"] = "retry"
) -> Check:
    """Require strings and numbers to occur in the input, the context or a variable.

    `fields` narrows it to those names or dotted paths. With `on_miss="drop"`, a field that the
    schema can do without is left out instead of asked for again.
    """
    if on_miss not in ("retry", "drop"):
        raise ConfigurationError(f"on_miss is 'retry' or 'drop', not {on_miss!r}.")
    names = [fields] if isinstance(fields, str) else fields or ()
    return Grounded(tuple(re.sub(r"\[\*?\]|\.\*", "", name) for name in names), on_miss == "drop")


@dataclass(frozen=True)
class Grounded:
    fields: tuple[str, ...]
    drops: bool
    shape: Shape | None = None

    def __call__(self, value: Any, context: CheckContext) -> Iterator[Problem]:
        seen = [text for name, text in context.variables.items() if name not in context.unseen]
        sources = [Source(text) for text in (context.input, context.context, *seen) if text]
        is_found = cache(lambda text: any(source.holds(text) for source in sources))
        empty = []
        for path, leaf in leaves(context.data):
            if leaf is None or isinstance(leaf, bool) or not self._covers(path):
                continue
            if not isinstance(leaf, str):
                if not any(source.states(Decimal(str(leaf))) for source in sources):
                    message = Message(
                        "{number} is not in the input; use a number that the input states",
                        number=write_json(leaf)[:_QUOTED_CHARS],
                    )
                    yield self._miss(message, path)
            elif not fold(leaf):
                empty.append(path)
            elif not is_found(leaf):
                message = Message(
                    "{text} is not in the input; copy its exact words",
                    text=write_json(leaf[:_QUOTED_CHARS]),
                )
                yield self._miss(message, path)
            elif not fold(leaf).strip("-.? "):  # a model's way to say nothing, found in most texts
                empty.append(path)
        for path in self._needed(empty, context):
            yield self._miss(Message("is empty; copy its exact words from the input"), path)

    def under(self, shape: Shape) -> "Grounded":
        """The check for replies of this shape. A misspelt name would check nothing."""
        steps = {step for name in self.fields for step in name.split(".")}
        if not shape.has_unnamed_fields and (unknown := steps - shape.field_names):
            raise ConfigurationError(
                Message(
                    "grounded() names {unknown}, which the schema does not have. "
                    "Its fields are {known}.",
                    unknown=", ".join(sorted(unknown)),
                    known=", ".join(sorted(shape.field_names)),
                )
            )
        return replace(self, shape=shape)

    def _miss(self, message: str, path: Path) -> Problem:
        return Problem(message, path, droppable=self.drops)

    def _needed(self, empty: list[Path], context: CheckContext) -> list[Path]:
        """In a field that the schema can do without, an empty string only says "not stated"."""
        fields = {path for path in empty if path and isinstance(path[-1], str)}
        if not fields or self.shape is None:
            return empty
        _, problems = self.shape.convert(without(context.data, fields), context.deps)
        lacking = {problem.path for problem in problems}
        needed = fields & lacking or (fields if lacking else set())
        return [path for path in empty if path in needed or path not in fields]

    def _covers(self, path: Path) -> bool:
        dotted = "".join(f".{step}" for step in path if isinstance(step, str)) + "."
        return not self.fields or any(f".{name}." in dotted for name in self.fields)
