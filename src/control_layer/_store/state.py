"""Where breakers and buckets live: in this process, or in the Redis that the settings name."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from control_layer._core.config import ControlLayerConfig
from control_layer._core.limits.breaker import CircuitBreaker, CircuitState, Status
from control_layer._core.limits.buckets import Buckets
from control_layer._core.limits.locking import state_lock
from control_layer._core.limits.rate_limits import RateLimits
from control_layer._core.limits.reservation import Limiter
from control_layer._core.model import Model
from control_layer._core.records import Record
from control_layer._settings import Settings
from control_layer._store.redis.breaker import RedisBreaker, shared_circuits
from control_layer._store.redis.buckets import RedisBuckets
from control_layer._store.redis.link import link_to

_BEST_TO_WORST = CircuitState.CLOSED, CircuitState.HALF_OPEN, CircuitState.OPEN
# Functions with no name of their own, which would be taken for each other in Redis.
_NAMELESS = "<lambda>", "partial"
_UNUSED = Status(CircuitState.CLOSED, 0, is_shut=False, last=None)


class Post(NamedTuple):
    """Whose calls a breaker stands before."""

    route: str
    """The model's name in the audit."""
    role: str | None = None
    behind: str | None = None
    """Of a fallback, the route that is asked first."""


class Watched(NamedTuple):
    model: str
    post: Post
    status: Status
    is_shared: bool
    """By all roles and processes, in Redis."""


_posts: WeakKeyDictionary[CircuitBreaker, tuple[str, Post]] = WeakKeyDictionary()
_buckets_by_home: dict[Path, Buckets] = {}


@dataclass(frozen=True)
class Circuit(Record):
    """A key whose own calls keep failing is shut out alone, while the `state` stays closed."""

    model: str
    state: CircuitState
    users_shut_out: int


def breaker_for(
    model: Model, config: ControlLayerConfig, settings: Settings, post: Post, listed_as: str = ""
) -> CircuitBreaker:
    """Where a caller chose the model's name, `listed_as` stands for it in health and metrics."""
    name = listed_as or model.name
    limits = config.cb_failure_threshold, config.cb_recovery_seconds
    if settings.redis_url and model.name not in _NAMELESS:
        link = link_to(settings.redis_url)
        breaker: CircuitBreaker = RedisBreaker(*limits, link, model, name, post.route)
    else:
        breaker = CircuitBreaker(*limits)
    with state_lock:
        _posts[breaker] = name, post
    return breaker


def limiter_for(limits: RateLimits | None, settings: Settings) -> Limiter | None:
    """The layers of one application draw on the same buckets, and those outlive the layers."""
    if limits is None:
        return None
    local = _buckets_by_home.setdefault(settings.home.absolute(), Buckets())
    shared = RedisBuckets(link_to(settings.redis_url)) if settings.redis_url else None
    return Limiter(limits, local, shared)


def circuits(settings: Settings) -> dict[str, Circuit]:
    """By model name: the worst state among its breakers, and the most users that one turns away."""
    by_model: defaultdict[str, list[Status]] = defaultdict(list)
    for watched in breakers(settings):
        by_model[watched.model].append(watched.status)
    return {
        model: Circuit(
            model,
            max((it.state for it in statuses), key=_BEST_TO_WORST.index),
            max(it.users_shut_out for it in statuses),
        )
        for model, statuses in sorted(by_model.items())
    }


def breakers(settings: Settings) -> list[Watched]:
    """This process's breakers and those in Redis. With Redis it blocks, for a second at most."""
    shared = shared_circuits(link_to(settings.redis_url)) if settings.redis_url else None
    with state_lock:
        own = [
            Watched(model, post, breaker.local_status(), is_shared=False)
            if shared is None or not isinstance(breaker, RedisBreaker)
            else Watched(model, post, _UNUSED, is_shared=True)
            for breaker, (model, post) in _posts.items()
        ]
    return own + [
        Watched(model, Post(route), status, is_shared=True)
        for model, routes, status in shared or ()
        for route in routes or [model]
    ]
