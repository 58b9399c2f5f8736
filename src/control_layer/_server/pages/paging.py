"""One page of a list, for the `pagination` macro."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

T = TypeVar("T")

PAGE_SIZE = 50
WANTED = PAGE_SIZE + 1
"""One more than is shown, which tells whether there is a next page."""

Offset = Annotated[int, Query(ge=0, lt=10**9)]


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    cursor: object
    """What the query's `cursor` was, if anything."""
    following: object
    """The `cursor` of the next page, or None."""


def by_cursor(found: Sequence[T], cursor: object, cursor_of: Callable[[T], object]) -> Page[T]:
    """`found` has up to `WANTED` rows."""
    rows = found[:PAGE_SIZE]
    return Page(rows, cursor, cursor_of(rows[-1]) if len(found) > PAGE_SIZE else None)


def by_offset(found: Sequence[T], offset: int) -> Page[T]:
    """`found` starts at `offset`."""
    return by_cursor(found, offset, lambda _: offset + PAGE_SIZE)
