"""What the API's routes share: their router, their bodies and their pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from control_layer._server.api.parameters import refuse_strays
from control_layer._server.dependencies import GuardedRoute
from control_layer._server.errors import ApiError
from control_layer._server.responses import JsonResponse

T = TypeVar("T")

MAX_PAGE = 200
Note = Annotated[str, Field(max_length=10_000)]
ModelName = Annotated[str, Field(description="`default`, or an alias from the settings file.")]
VersionName = Annotated[str, Field(description="An id, a unique start of one, or `ROLE/NAME`.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, frozen=True)


class ErrorDetail(TypedDict):
    message: str
    type: str
    param: str | None
    code: str


class Error(TypedDict):
    error: ErrorDetail


class Page(TypedDict, Generic[T]):
    items: list[T]
    next_cursor: str | None


def router_for(prefix: str, tag: str) -> APIRouter:
    """Routes return a `JsonResponse`, since a `response_model` would round or quote numbers."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        dependencies=[Depends(refuse_strays)],
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": Error, "description": "Refused"},
            "5XX": {"model": Error, "description": "Not available now"},
        },
    )


@dataclass(frozen=True)
class _Paging:
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50
    cursor: Annotated[
        str | None, Query(min_length=1, description="The `next_cursor` of the page before.")
    ] = None

    @property
    def wanted(self) -> int:
        """One more than is shown, which tells whether there is a next page."""
        return self.limit + 1

    @property
    def number(self) -> int | None:
        """The cursor of a list that is paged by a number."""
        if self.cursor is None:
            return None
        if not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 10):
            raise ApiError(
                400, "invalid_request", "That is not a cursor of this list.", param="cursor"
            )
        return int(self.cursor)

    def page(
        self,
        found: Sequence[T],
        cursor_of: Callable[[T], object],
        show: Callable[[Any], Any] = lambda item: item.to_dict(),
    ) -> Response:
        items = found[: self.limit]
        following = str(cursor_of(items[-1])) if len(found) > self.limit else None
        return JsonResponse({"items": list(map(show, items)), "next_cursor": following})

    def page_by_offset(
        self, found: Sequence[Any], show: Callable[[Any], Any] = lambda item: item.to_dict()
    ) -> Response:
        """`found` starts at `number`."""
        return self.page(found, lambda _: (self.number or 0) + self.limit, show)

    def page_of_all(
        self, everything: Sequence[Any], show: Callable[[Any], Any] = lambda item: item.to_dict()
    ) -> Response:
        return self.page_by_offset(everything[self.number or 0 :], show)


Paging = Annotated[_Paging, Depends()]


def download(content: bytes, filename: str) -> Response:
    """As a file to save, so that a browser never shows what someone uploaded."""
    disposition = f"attachment; filename*=UTF-8''{quote(filename, safe='', errors='replace')}"
    return Response(
        content, media_type="application/octet-stream", headers={"content-disposition": disposition}
    )


FILE: dict[int | str, dict[str, Any]] = {
    200: {"description": "A file", "content": {"application/octet-stream": {}}}
}
