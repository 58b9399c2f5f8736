"""Access keys, and the browser sessions opened with them. Of each secret only a hash is kept."""

import hashlib
import re
import secrets
import uuid
from dataclasses import dataclass, fields
from datetime import timedelta
from decimal import Decimal
from typing import Literal, get_args

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._core.records import Moment, Record
from control_layer._language.messages import Message, pgettext
from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.people import author
from control_layer._store.tables.keys import keys, sessions, signin_tokens

KeyRole = Literal["caller", "editor", "admin"]
ROLES = get_args(KeyRole)
"""Each may do all that those before it may."""
ROLE_NAMES = {
    "caller": pgettext("a key's role", "caller"),
    "editor": pgettext("a key's role", "editor"),
    "admin": pgettext("a key's role", "admin"),
}

SESSION_LIFE = timedelta(days=14)
_TOKEN_LIFE = timedelta(hours=1)
MAX_LIMIT = 1_000_000
_MINUTE = timedelta(minutes=1)
_NAME = re.compile(r"\w(?:[\w.@ -]{0,98}\w)?")
_LIVE = keys.c.revoked_at.is_(None)


@dataclass(frozen=True, kw_only=True)
class Key(Record):
    id: str
    name: str
    role: KeyRole
    created_at: Moment
    created_by: str
    revoked_at: Moment | None
    revoked_by: str | None
    requests_per_minute: int | None
    last_used_at: Moment | None
    """Right to a minute."""

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


_KEYS = sa.select(*(keys.c[field.name] for field in fields(Key)))


def digest(secret: str) -> str:
    """A quick hash is enough: every secret has 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def checked_limit(given: int | Decimal | None) -> int | None:
    if given is not None and not (1 <= given <= MAX_LIMIT and given == int(given)):
        raise ConfigurationError(
            Message("A key's limit is a whole number from 1 to {most:,}.", most=MAX_LIMIT)
        )
    return None if given is None else int(given)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, name: str, role: str, *, requests_per_minute: int | None = None, by: str | None = None
    ) -> tuple[Key, str]:
        """The key, and its secret, which cannot be had again."""
        with self._database.write("keys") as connection:
            return _create(connection, name, role, author(by), checked_limit(requests_per_minute))

    def all(self) -> list[Key]:
        """Oldest first, with the revoked ones."""
        with self._database.read() as connection:
            rows = connection.execute(_KEYS.order_by(keys.c.created_at, keys.c.id))
            return [Key(**row._asdict()) for row in rows]

    def revoke(self, name: str, *, by: str | None = None, even_the_last_admin: bool = False) -> Key:
        """Its name is free again. Its browser sessions open nothing, but can say why."""
        with self._database.write("keys") as connection:
            key = _change(connection, name, revoked_at=now(), revoked_by=author(by))
            an_admin_stays = sa.select(sa.exists().where(keys.c.role == "admin", _LIVE))
            if key.may("admin") and not (even_the_last_admin or connection.scalar(an_admin_stays)):
                raise ConflictError(
                    Message("This is the last admin's key. Make another admin's key first.")
                )
            return key

    def limit(self, name: str, requests_per_minute: int | None) -> Key:
        """None lifts the limit. A new one starts with nothing used."""
        with self._database.write("keys") as connection:
            return _change(
                connection,
                name,
                requests_per_minute=checked_limit(requests_per_minute),
                limit_changes=keys.c.limit_changes + 1,
                refilled_at=None,
            )

    def draw(self, key_id: str, limit: int, wanted: int) -> tuple[int, float]:
        """Up to `wanted` requests of a limit, and with none left, the seconds until one is."""
        found = keys.c.id == key_id
        with self._database.write() as connection:
            refilled = connection.scalar(
                sa.select(keys.c.refilled_at).where(found).with_for_update()
            )
            moment = now()
            refilled = max(refilled or moment, moment)
            left = limit - (refilled - moment) / _MINUTE * limit
            if left < 1:
                return 0, (1 - left) * 60 / limit
            taken = min(wanted, int(left))
            refilled += _MINUTE * taken / limit
            connection.execute(keys.update().where(found).values(refilled_at=refilled))
            return taken, 0

    def note_use(self, key_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(keys.update().where(keys.c.id == key_id).values(last_used_at=now()))

    def edition(self) -> int:
        """A number that grows whenever a key is made, limited or revoked."""
        limited = sa.func.coalesce(sa.func.sum(keys.c.limit_changes), 0)
        changes = sa.func.count() + sa.func.count(keys.c.revoked_at) + limited
        with self._database.read() as connection:
            return connection.execute(sa.select(changes).select_from(keys)).scalar_one()

    def by_digest(self) -> dict[str, Key]:
        """With the revoked ones."""
        with self._database.read() as connection:
            rows = connection.execute(_KEYS.add_columns(keys.c.digest)).mappings()
            return {r["digest"]: Key(**{f.name: r[f.name] for f in fields(Key)}) for r in rows}

    def invite_first_admin(self) -> str | None:
        """A one-time token for `admit_first_admin`, or None if there has ever been a key."""
        token = secrets.token_urlsafe(32)
        with self._database.write("keys") as connection:
            if connection.scalar(sa.select(keys.c.id).limit(1)):
                return None
            connection.execute(
                signin_tokens.insert().values(digest=digest(token), expires_at=now() + _TOKEN_LIFE)
            )
        return token

    def admit_first_admin(self, token: str, name: str = "admin") -> tuple[Key, str]:
        """Trade the token for an admin key and its secret. Any new key voids all tokens."""
        valid = sa.exists().where(
            signin_tokens.c.digest == digest(token), signin_tokens.c.expires_at > now()
        )
        with self._database.write("keys") as connection:
            if not connection.scalar(sa.select(valid)):
                raise NotFoundError(
                    Message(
                        "This link has been used or has expired. Sign in with a key. "
                        "To make one: control-layer key create NAME --role admin"
                    )
                )
            return _create(connection, name, "admin", "control-layer")

    def open_session(self, key: Key) -> str:
        """The secret for the browser's cookie."""
        secret = secrets.token_urlsafe(32)
        row = {"digest": digest(secret), "key_id": key.id, "expires_at": now() + SESSION_LIFE}
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires_at <= now()))
            connection.execute(sessions.insert().values(row))
        return secret

    def of_session(self, secret: str) -> Key | None:
        """The key may have been revoked since."""
        query = _KEYS.join_from(keys, sessions).where(
            sessions.c.digest == digest(secret), sessions.c.expires_at > now()
        )
        with self._database.read() as connection:
            row = connection.execute(query).first()
        return None if row is None else Key(**row._asdict())

    def close_session(self, secret: str) -> None:
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.digest == digest(secret)))


def _change(connection: sa.Connection, name: str, **values: object) -> Key:
    change = keys.update().where(keys.c.name == name, _LIVE).values(values)
    if row := connection.execute(change.returning(*_KEYS.selected_columns)).first():
        return Key(**row._asdict())
    # The text is not repeated: it may be the secret itself.
    raise NotFoundError(Message("No key in use has that name. List the keys to see the names."))


def _create(
    connection: sa.Connection, name: str, role: str, by: str, limit: int | None = None
) -> tuple[Key, str]:
    if role not in ROLES:
        raise ConfigurationError(f"A key's role is one of: {', '.join(ROLES)}.")
    if not _NAME.fullmatch(name):
        raise ConfigurationError(
            Message("A key's name is up to 100 letters and digits, with any of '_.@- ' inside.")
        )
    if connection.scalar(sa.select(sa.exists().where(keys.c.name == name, _LIVE))):
        raise ConflictError(
            Message("There is a key named {name!r}. Revoke it, or choose another name.", name=name)
        )
    secret = f"cl-{secrets.token_hex(32)}"
    row = {"id": str(uuid.uuid4()), "name": name, "role": role, "created_by": by}
    insert = keys.insert().values(
        **row, digest=digest(secret), created_at=now(), requests_per_minute=limit
    )
    key = Key(**connection.execute(insert.returning(*_KEYS.selected_columns)).one()._asdict())
    connection.execute(signin_tokens.delete())
    return key, secret
