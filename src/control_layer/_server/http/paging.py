"""One page of a list, for the API and the pages alike."""

import re
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query

from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._language.messages import Message
from control_layer._server.http.errors import ApiError

T = TypeVar("T")

PAGE_SIZE = 50
_MAX_PAGE_SIZE = 200


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    next_cursor: str | None = None
    offset: int = 0
    """Of the first item, in a list that is paged by offset."""


def cursor_at(place: object) -> str:
    """Opaque, so that a list may come to be paged in another way, and safe in an address."""
    return urlsafe_b64encode(str(place).encode()).decode().rstrip("=")


@dataclass(frozen=True)
class _Paging:
    limit: Annotated[int, Query(ge=1, le=_MAX_PAGE_SIZE)] = PAGE_SIZE
    cursor: Annotated[
        str | None, Query(min_length=1, description="The `next_cursor` of the page before.")
    ] = None

    def page(
        self, source: Sequence[T] | Callable[..., Sequence[T]], key: str | None = None
    ) -> Page[T]:
        """`source` is the whole list, or a function that takes a `limit` and where to start.

        With a `key`, the name of the field that tells an item's place, it takes that of the last
        item shown as `before`. With none, it takes an `offset`.
        """
        limit, offset = self.limit + 1, 0  # one more, to tell whether a page follows
        try:
            if key is not None:
                assert callable(source)
                found = source(limit=limit, before=self._place(is_number=key == "number"))
            else:
                offset = int(self._place(is_number=True) or 0)
                found = source(limit=limit, offset=offset) if callable(source) else source[offset:]
        except (ConfigurationError, NotFoundError):
            if self.cursor is None:
                raise
            raise _bad_cursor() from None
        items = found[: self.limit]
        if len(found) <= self.limit:
            return Page(items, None, offset)
        following = offset + self.limit if key is None else getattr(items[-1], key)
        return Page(items, cursor_at(following), offset)

    def _place(self, *, is_number: bool) -> str | int | None:
        if self.cursor is None:
            return None
        try:
            place = b64decode(f"{self.cursor}==", b"-_").decode()
        except ValueError:
            raise _bad_cursor() from None
        if cursor_at(place) != self.cursor or (is_number and not re.fullmatch("[0-9]{1,9}", place)):
            raise _bad_cursor()
        return int(place) if is_number else place


Paging = Annotated[_Paging, Depends()]


def _bad_cursor() -> ApiError:
    said = Message(
        "That cursor is not of this list, or its item is gone. Start again with no cursor."
    )
    return ApiError(400, "invalid_request", said, param="cursor")
