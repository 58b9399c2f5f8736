"""What a list can tell calls apart by. A count and its list ask the same question of a `Kind`."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from control_layer._audit.database.columns import stored_name
from control_layer._audit.statistics import Selection
from control_layer._audit.steps import FALLBACK, PASSED

Asked = Literal["first", "fallback", "any"]
Turn = tuple[str, str]
"""A step's model, and its failure or ''."""


class Kind(NamedTuple):
    model: str
    """The one asked first."""
    prompt_version: str
    outcome: str
    detours: tuple[Turn, ...]
    """Each different step, but for one that the first model passed."""

    @classmethod
    def of(cls, turns: list[Turn], prompt_version: str, outcome: str) -> "Kind":
        first = turns[0][0]
        return cls(first, prompt_version, outcome, tuple(sorted({*turns} - {(first, "")})))

    @classmethod
    def from_row(cls, row: sa.Row[Any]) -> "Kind":
        detours = tuple(map(tuple, json.loads(row.detours)))
        return cls(row.model, row.prompt_version, row.outcome, detours)

    def to_columns(self) -> dict[str, str]:
        return self._asdict() | {"detours": json.dumps(self.detours)}


@dataclass(frozen=True, slots=True)
class Narrowing:
    """Beside a `Selection`."""

    outcome: str | None = None
    """A `Call.outcome`, `ok` for all with a value, or `failed` for all without."""
    failure: str | None = None
    """That of any step, or of any step of the selected model."""
    asked: Asked = "first"
    """When the selected model was."""

    def among(self, kinds: Iterable[Kind], selection: Selection) -> list[Kind]:
        model, version, outcome, failure = (
            None if name is None else stored_name(name)
            for name in (selection.model, selection.prompt_version, self.outcome, self.failure)
        )

        def fits(kind: Kind) -> bool:
            has_value = kind.outcome in (PASSED, FALLBACK)
            own = [mode for name, mode in kind.detours if model in (None, name)]
            turn = "first" if model in (None, kind.model) else own and "fallback"
            return (
                version in (None, kind.prompt_version)
                and outcome in (None, kind.outcome, "ok" if has_value else "failed")
                and failure in (None, *own)
                and (model is None or (bool(turn) and self.asked in (turn, "any")))
            )

        return list(filter(fits, kinds))
