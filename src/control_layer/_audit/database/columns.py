"""How the audit tables spell names and times, for their writer and their readers alike."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from control_layer._audit.statistics import Selection
from control_layer._audit.steps import with_zone
from control_layer._core.values import UNSTORABLE

MINUTE_MS = 60_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
# PostgreSQL indexes no more than 2,700 bytes.
_MAX_NAME_CHARS = 256


def stored_name(value: object) -> str:
    if isinstance(value, str) and value.isprintable():
        return value[:_MAX_NAME_CHARS]
    return "" if value is None else UNSTORABLE.sub("\ufffd", str(value)[:_MAX_NAME_CHARS])


def named_as(table: sa.Table, selection: Selection) -> list[sa.ColumnElement[bool]]:
    wanted = {"model": selection.model, "prompt_version": selection.prompt_version}
    return [table.c[name] == stored_name(v) for name, v in wanted.items() if v is not None]


def milliseconds(moment: datetime) -> int:
    return (min(max(with_zone(moment), _EARLIEST), _LATEST) - _EPOCH) // _MILLISECOND


def moment_at(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND
