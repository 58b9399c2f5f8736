"""A Redis client that gives up quickly, from a URL whose text is never repeated."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from control_layer._core.errors import ConfigurationError, MissingExtraError

if TYPE_CHECKING:
    from redis import Redis

_SOCKET_TIMEOUT_SECONDS = 0.5
_BAD_FORM = (
    "Write redis://:password@host:port/0, or rediss:// for TLS, with any of @ / ? # in the "
    "password percent-encoded. The 0 is the database's number."
)
_BAD_OPTION = "An option after the ? is unknown or has a bad value. Write as in ?socket_timeout=1."


def client_for(url: str) -> "Redis":
    """It connects on first use, and never repeats a command, which might then count twice."""
    try:
        from redis import Redis, RedisError
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    except ImportError:
        raise MissingExtraError("redis") from None

    advice = _BAD_FORM
    with suppress(ValueError, TypeError, RedisError):
        parts = urlsplit(url)
        # A bare / ? or # in a password would make the text before it the host.
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        # redis-py would take any other path for database 0.
        if parts.scheme != "unix" and not re.fullmatch(r"/?[0-9]*/?", parts.path):
            raise ValueError
        Redis.from_url(url.partition("?")[0])
        advice = _BAD_OPTION
        client = Redis.from_url(
            url,
            socket_timeout=_SOCKET_TIMEOUT_SECONDS,
            socket_connect_timeout=None,  # the same as socket_timeout
            retry=Retry(NoBackoff(), 0),
            decode_responses=True,
            protocol=2,
            driver_info=None,
        )
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # raises on an unknown option
        return client
    raise ConfigurationError(f"The Redis URL cannot be read. {advice}")


def is_refusal(error: Exception) -> bool:
    """Whether Redis was reached and said no, which waiting is unlikely to mend."""
    from redis import AuthenticationError, ResponseError

    return isinstance(error, AuthenticationError | ResponseError)
