"""Column types that behave alike on SQLite and PostgreSQL."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.values import UNSTORABLE, load_json
from control_layer._language.messages import Message

Id = sa.String(36).with_variant(sa.Uuid(as_uuid=False), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def now() -> datetime:
    return datetime.now(UTC)


class Text(sa.TypeDecorator[str]):
    """Refuses on both databases what PostgreSQL cannot hold."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is not None and UNSTORABLE.search(value):
            raise ConfigurationError(
                Message("Text with a NUL or a lone surrogate cannot be stored.")
            )
        return value


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that the order of keys and every digit survive."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else write_json(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else load_json(value)


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so it is put back on reading."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))
