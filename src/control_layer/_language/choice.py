"""Whose language it is. A page or a command chooses it once, for all that it then calls."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ENGLISH = "en"
LANGUAGES = {ENGLISH: "English", "ru": "Русский"}

_CURRENT = ContextVar("language", default=ENGLISH)
current = _CURRENT.get


@contextmanager
def speaking(language: str) -> Iterator[None]:
    before = _CURRENT.set(language)
    try:
        yield
    finally:
        _CURRENT.reset(before)


def first_known(wanted: Iterable[str]) -> str:
    """Of tags such as `ru-RU`, and locales such as `ru_RU.UTF-8`."""
    codes = (re.split("[-_.@]", tag.lower())[0] for tag in wanted)
    return next((code for code in codes if code in LANGUAGES), ENGLISH)
