"""The check that a reply's strings come from the input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from control_layer._core.checks import Check, CheckContext
from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.results import Problem
from control_layer._core.schema import Shape
from control_layer._core.values import Path, fold, leaves

_QUOTED_CHARS = 80
# A place between digits, beside a decimal mark or a space between thousands, or after a minus.
_INSIDE_NUMBER = re.compile(
    r"(?<=\d)(?=\d|[.,]\d| \d{3}(?!\d))|(?<=\d[.,])(?=\d)"
    r"|(?<=\d )(?=\d{3}(?!\d))|(?<=(?<!\w)-)(?=\d)"
)
_RUN = re.compile(r"\d+|[a-zа-я]+")  # within which no match can start


def grounded(
    fields: Sequence[str] | None = None, *, on_miss: Literal["retry", "drop"] = "retry"
) -> Check:
    """Require string values to occur in the input, the context or a variable.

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

    def __call__(self, value: Any, context: CheckContext) -> Iterator[Problem]:
        seen = [text for name, text in context.variables.items() if name not in context._unseen]
        sources = [fold(source) for source in (context.input, context.context, *seen)]
        is_found = cache(lambda text: any(_occurs(fold(text), source) for source in sources))
        for path, leaf in leaves(context.data):
            if isinstance(leaf, str) and self._covers(path) and not is_found(leaf):
                quoted = write_json(leaf[:_QUOTED_CHARS])
                message = f"{quoted} is not in the input; copy its exact words"
                yield Problem(message, path, droppable=self.drops)

    def require_known_fields(self, shape: Shape) -> None:
        """A misspelt name would check nothing."""
        steps = {step for name in self.fields for step in name.split(".")}
        if not shape.has_unnamed_fields and (unknown := steps - shape.field_names):
            raise ConfigurationError(
                f"grounded() names {', '.join(sorted(unknown))}, which the schema does not have. "
                f"Its fields are {', '.join(sorted(shape.field_names))}."
            )

    def _covers(self, path: Path) -> bool:
        dotted = "".join(f".{step}" for step in path if isinstance(step, str)) + "."
        return not self.fields or any(f".{name}." in dotted for name in self.fields)


def _occurs(wanted: str, source: str) -> bool:
    """A match starts at a word's start and splits no number. A word may go on: endings vary."""
    if not wanted:
        return True
    start = source.find(wanted)
    while start >= 0:
        inside_word = start > 0 and _has_case(source[start - 1]) and _has_case(source[start])
        if not (
            inside_word
            or _INSIDE_NUMBER.match(source, start)
            or _INSIDE_NUMBER.match(source, start + len(wanted))
        ):
            return True
        run = _RUN.match(source, start)
        start = source.find(wanted, run.end() if run else start + 1)
    return False


def _has_case(letter: str) -> bool:
    """Scripts with no letter case mostly have no spaces between words either."""
    return letter != letter.upper()
