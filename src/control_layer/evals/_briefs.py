"""A line for each case in a list, made of what tells it from the others."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from control_layer._core.exchange import turn_text
from control_layer._core.values import as_text

_SHORT_CHARS = 24
_LEAD_CHARS = 20
_READ_CHARS = 20_000

_Parts = dict[tuple[str, str], str]


def briefs(cases: Sequence[Mapping[str, Any]], width: int) -> dict[str, str]:
    """By id, of cases as they are stored. A part that they all share is left out."""
    parts = list(map(_parts, cases))
    columns = {name: {it.get(name, "") for it in parts} for each in parts for name in each}
    telling = [name for name in columns if len(columns[name]) > 1] or list(columns)
    telling.sort(key=lambda name: -len(columns[name]))
    shown = {name: _from_where_they_differ(columns[name], width // 2) for name in telling}
    lines = {}
    for case, own in zip(cases, parts, strict=True):
        texts = [shown[name][own[name]] for name in telling if name in own] or list(own.values())
        # A long one would push a short one, such as a language, out of sight.
        line = " · ".join(sorted(texts, key=lambda text: len(text) > _SHORT_CHARS))
        lines[case["id"]] = line if len(line) <= width else f"{line[: width - 1]}…"
    return lines


def _parts(case: Mapping[str, Any]) -> _Parts:
    parts = {
        ("input", ""): case.get("input", ""),
        **{("variable", name): as_text(it) for name, it in case.get("variables", {}).items()},
        ("files", ""): ", ".join(file["name"] for file in case.get("files", ())),
        ("history", ""): " / ".join(map(turn_text, case.get("history", [])[::-1])),
        ("deps", ""): as_text(case["deps"]) if "deps" in case else "",
    }
    return {name: " ".join(it[:_READ_CHARS].split()) for name, it in parts.items() if it.strip()}


def _from_where_they_differ(texts: set[str], room: int) -> dict[str, str]:
    """Letters from one template start alike for longer than a list has room for."""
    shared = dict.fromkeys(texts, 0)
    for pair in pairwise(sorted(texts)):
        for text in pair:
            shared[text] = max(shared[text], len(commonprefix(pair)))  # noqa: RUF071
    lead = min(_LEAD_CHARS, room // 2)
    return {it: f"…{it[same - lead :]}" if same > room else it for it, same in shared.items()}
