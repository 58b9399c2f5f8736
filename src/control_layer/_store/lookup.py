"""Finding a row by its id, or by the start of it."""

import re
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from control_layer._core.errors import NotFoundError
from control_layer._language.messages import Message, pgettext

_ID_PREFIX = re.compile(r"[0-9a-f]{1,32}")
_USUAL_ADVICE = Message("Give its id, or the start of it.")
_KINDS: dict[str, str] = {
    kind: kind
    for kind in (
        pgettext("a kind of record", "version"),
        pgettext("a kind of record", "eval run"),
        pgettext("a kind of record", "job"),
        pgettext("a kind of record", "document"),
        pgettext("a kind of record", "question"),
    )
}


def one_by_id(
    connection: sa.Connection,
    query: sa.Select[*tuple[Any, ...]],
    reference: str,
    kind: str,
    advice: str = _USUAL_ADVICE,
) -> sa.Row[*tuple[Any, ...]]:
    """`query` selects a column named `id`. `kind` and `advice` word the `NotFoundError`."""
    matching = query.where(_starts_with(query.selected_columns.id, reference))
    found = connection.execute(matching.limit(2)).all()
    kind = _KINDS.get(kind, kind)
    if len(found) > 1:
        raise NotFoundError(
            Message(
                "More than one {kind}'s id starts with {id!r}. Give more of it.",
                kind=kind,
                id=reference,
            )
        )
    if not found:
        raise NotFoundError(
            Message("There is no {kind} {id!r}. {advice}", kind=kind, id=reference, advice=advice)
        )
    return found[0]


def _starts_with(column: sa.ColumnElement[Any], prefix: str) -> sa.ColumnElement[bool]:
    """As a range, which an index serves. Text that no id could start with matches nothing."""
    digits = prefix.lower().replace("-", "")
    if not _ID_PREFIX.fullmatch(digits):
        return sa.false()
    lowest, highest = (str(UUID(digits.ljust(32, pad))) for pad in "0f")
    return column.between(lowest, highest)
