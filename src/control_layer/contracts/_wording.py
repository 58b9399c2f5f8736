"""Doubts as a person reads them, in the same words on a terminal, in the API and on a page.

The checks speak to a model, in JSON paths and orders. A person's changes count from 1.
"""

import re

from control_layer import Problem
from control_layer._core.errors import ConflictError

_LABELS = {
    "unit_price": "unit price",
    "effective_date": "date",
    "source_quote": "quote",
    "date_quote": "quote for the date",
    "target_id": "service",
}
_ORDER = re.compile(r"; (if [^«»;]*, )?(use|give|copy|leave|keep|quote|look|put) [^«»;]*$")
# The document's own words are matched first, and so left alone.
_FOR_A_MODEL = re.compile(r"«[^»]*»|\bops\[(\d+)\]|\b(no op|these ops)\b|(?<=the )unit_price\b")
_OF_THE_WHOLE = "A check failed"


class DoubtError(ConflictError):
    """A refusal that `force` overrules."""


def change_named(index: int) -> str:
    return f"Change {index + 1}"


def of_a_change(index: int, about: str, why: str) -> str:
    subject = "it" if about == "op" else f"its {_LABELS.get(about, about)}"
    return f"{change_named(index)}: {subject} {why}."


def op_doubted(reason: str) -> int | None:
    """The index of the op that a reason is about."""
    found = re.match(r"Change (\d+)\b", reason)
    return int(found[1]) - 1 if found else None


def failed_check(problem: Problem) -> str:
    """About the model's proposal, so without the order that told it what to do."""
    return f"{_place(problem) or _OF_THE_WHOLE}: {for_a_person(_ORDER.sub('', problem.message))}."


def of_the_second(reason: str) -> str:
    return f"Second reading: {reason}"


def is_failed_check(reason: str) -> bool:
    return bool(re.match(rf"(Second reading: )?(Change \d+[,:]|{_OF_THE_WHOLE}:)", reason))


def mistake(problem: Problem) -> str:
    """About ops that the person can mend."""
    return f"{_place(problem) or _OF_THE_WHOLE}: {for_a_person(problem.message)}."


def for_a_person(message: str) -> str:
    def renamed(found: re.Match[str]) -> str:
        if found[1]:
            return change_named(int(found[1])).lower()
        if found[2]:
            return found[2].replace(" op", " proposed change")
        return _LABELS.get(found[0], found[0])

    return _FOR_A_MODEL.sub(renamed, message).removesuffix(".")


def _place(problem: Problem) -> str | None:
    match problem.path:
        case ("ops", int(index), *_, str(key)) if key not in ("op", "fields"):
            return f"{change_named(index)}, {_LABELS.get(key, key)}"
        case ("ops", int(index), *_):
            return change_named(index)
    return None
