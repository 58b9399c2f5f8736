"""What the Breakers card says of each breaker."""

from typing import NamedTuple

from control_layer._core.limits.breaker import CircuitState, Status
from control_layer._language.messages import Message, ngettext, pgettext
from control_layer._settings import Settings
from control_layer._store.state import Post, breakers

_WORST_FIRST = ("bad", "warn", "good")


class Row(NamedTuple):
    post: Post
    is_shared: bool
    state: str
    meaning: str
    tone: str


def rows(settings: Settings) -> list[Row]:
    """One that no request has passed says nothing of its model, and is left out."""
    found = [
        Row(it.post, it.is_shared, *_in_words(it.status))
        for it in breakers(settings)
        if it.status.last is not None
    ]
    return sorted(
        dict.fromkeys(found),
        key=lambda it: (
            _WORST_FIRST.index(it.tone),
            *(name or "" for name in it.post),
        ),
    )


def _in_words(status: Status) -> tuple[str, str, str]:
    if status.state is CircuitState.OPEN:
        return pgettext("a breaker", "paused"), Message("Calls skip it for now."), "bad"
    if status.is_shut:
        said = Message("One call is trying it, and the others skip it.")
        return pgettext("a breaker", "on trial"), said, "warn"
    if status.users_shut_out:
        state = ngettext("paused for {count} key", "paused for {count} keys", status.users_shut_out)
        return state, Message("Their calls kept failing, and skip it. Others may try it."), "bad"
    if status.state is CircuitState.HALF_OPEN:
        said = Message("The pause is over. The next call will show whether it is back.")
        return pgettext("a breaker", "not tried since"), said, "warn"
    if status.last != "success":
        said = Message("Calls go through, but the last request brought no reply.")
        return pgettext("a breaker", "no reply"), said, "warn"
    return pgettext("a breaker", "answering"), Message("Calls go through."), "good"
