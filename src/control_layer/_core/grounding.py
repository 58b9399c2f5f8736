"""The check that a reply's strings come from the input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from control_layer._core.checks import CheckContext
from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.results import Problem
from control_layer._core.values import Path, fold, leaves

_QUOTED_CHARS = 80


def grounded(
    fields: Sequence[str] | None = None, *, on_miss: Literal["retry", "drop"] = "retry"
) -> "Grounded":
    """Require string values to occur in the input, the context or a variable.

    `fields` narrows it to those names or dotted paths. With `on_miss="drop"`, a field that the
    schema can do without is left out instead of asked for again.
    """
    if on_miss not in ("retry", "drop"):
        raise ConfigurationError(f"on_miss is 'retry' or 'drop', not {on_miss!r}.")
    names = [fields] if isinstance(fields, str) else fields or ()
    return Grounded(tuple(names), on_miss == "drop")


@dataclass(frozen=True)
class Grounded:
    fields: tuple[str, ...]
    drops: bool

    def __call__(self, value: Any, context: CheckContext) -> Iterator[Problem]:
        sources = [fold(s) for s in (context.input, context.context, *context.variables.values())]
        for path, leaf in leaves(context.data):
            if not isinstance(leaf, str) or not self._covers(path):
                continue
            wanted = fold(leaf)
            if not any(_occurs(wanted, source) for source in sources):
                quoted = write_json(leaf[:_QUOTED_CHARS])
                yield Problem(
                    f"{quoted} is not in the input; copy its exact words", path, self.drops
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
            or _splits_number(source, start)
            or _splits_number(source, start + len(wanted))
        ):
            return True
        start = source.find(wanted, start + 1)
    return False


def _has_case(letter: str) -> bool:
    """Scripts with no letter case mostly have no spaces between words either."""
    return letter != letter.upper()


def _splits_number(source: str, at: int) -> bool:
    before, after = source[max(at - 2, 0) : at].rjust(2), source[at : at + 2].ljust(2)
    return (
        (before[1].isdigit() and after[0].isdigit())
        or (before[1].isdigit() and after[0] in ".," and after[1].isdigit())
        or (before[0].isdigit() and before[1] in ".," and after[0].isdigit())
    )
