"""A Redis client that gives up quickly, from a URL whose text is never repeated."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from control_layer._core.errors import ConfigurationError, MissingExtraError

if TYPE_CHECKING:
    from redis import Redis

_SOCKET_TIMEOUT_SECONDS = 0.5


def client_for(url: str) -> "Redis":
    """It connects on first use, and never repeats a command, which might then count twice."""
    try:
        from redis import Redis, RedisError
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    except ImportError:
        raise MissingExtraError("redis") from None

    try:
        parts = urlsplit(url)
        # A bare / ? or # in a password would make the text before it the host.
        if "@" not in parts.path + parts.query + parts.fragment:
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
    except (ValueError, TypeError, RedisError):
        pass
    raise ConfigurationError(
        "The Redis URL cannot be read. Write redis://:password@host:port/0, or rediss:// for TLS, "
        "with any of @ / ? # in the password percent-encoded."
    )
