"""Finds calls by any id that a client may hold."""

import re

import sqlalchemy as sa

from control_layer._audit.database.columns import stored_name
from control_layer._audit.database.users import folded
from control_layer._store.tables.audit import audit_records

MAX_FOUND = 20

# As the gateway's protocols wrap a call's id. Of a function call, the position follows.
_WRAPPED = re.compile(r"(?:chatcmpl-|resp_|msg_|rs_|fc_)?([0-9a-f]{4,32})(?:_\d+)?")


def ids_for(connection: sa.Connection, typed: str) -> list[str]:
    """Several for a start that ids share, or for a request id that a client used again."""
    audit_id = audit_records.c.audit_id
    text = typed.strip().strip("\"'`,…")
    for exact in typed, text:
        if connection.scalar(sa.select(audit_id).where(audit_id == stored_name(exact)).limit(1)):
            return [stored_name(exact)]
    requested = sa.select(audit_id).where(audit_records.c.request_id == folded(text))
    newest = requested.order_by(audit_records.c.number.desc()).limit(MAX_FOUND)
    found = list(connection.scalars(newest))
    if wrapped := _WRAPPED.fullmatch(text.lower()):
        # Not LIKE, which uses no index under most collations.
        onward = (
            sa.select(audit_id)
            .distinct()
            .where(audit_id >= wrapped[1])
            .order_by(audit_id)
            .limit(MAX_FOUND)
        )
        found += (it for it in connection.scalars(onward) if it.startswith(wrapped[1]))
    return list(dict.fromkeys(found))[:MAX_FOUND]
