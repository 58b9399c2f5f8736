"""Finds calls by any id that a client may hold."""

import re

import sqlalchemy as sa

from control_layer._audit.database.columns import stored_name
from control_layer._audit.database.users import folded
from control_layer._store.tables.audit import audit_records

MAX_FOUND = 20

# As the gateway's protocols wrap a call's id. Of a function call, the position follows.
_WRAPPED = re.compile(r"(?:chatcmpl-|resp_|msg_|rs_|fc_)?([0-9a-f]{4,32})(?:_\d+)?")
_ID, _REQUEST = audit_records.c.audit_id, audit_records.c.request_id


def ids_for(connection: sa.Connection, typed: str) -> list[str]:
    """Several for a start that ids share, or for a request id that a client used again."""
    text = typed.strip().strip("\"'`,…")
    for exact in typed, text:
        if connection.scalar(sa.select(_ID).where(stored_name(exact) == _ID).limit(1)):
            return [stored_name(exact)]
    requested = sa.select(_ID).where(folded(text) == _REQUEST)
    newest = requested.order_by(audit_records.c.number.desc()).limit(MAX_FOUND)
    found = list(connection.scalars(newest))
    if wrapped := _WRAPPED.fullmatch(text.lower()):
        # Not LIKE, which uses no index under most collations.
        onward = sa.select(_ID).distinct().where(wrapped[1] <= _ID).order_by(_ID).limit(MAX_FOUND)
        found += (it for it in connection.scalars(onward) if it.startswith(wrapped[1]))
    return list(dict.fromkeys(found))[:MAX_FOUND]
