"""A browser gets an error as a page. Any other client gets the API's JSON."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from control_layer._core.errors import ControlLayerError
from control_layer._language.messages import Message
from control_layer._server.http.access import identify
from control_layer._server.http.errors import ApiError
from control_layer._server.pages.rendering import render, url

_TITLES = {
    403: Message("You may not do this"),
    404: Message("Not found"),
    409: Message("This cannot be done now"),
    500: Message("Something went wrong"),
    503: Message("Not available now"),
}


async def error_response(request: Request, error: ApiError) -> Response:
    path, query = request.url.path, request.url.query
    if path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return error.response()
    if error.status_code == 401 and path != "/signin":
        wanted = f"{path}?{query}".rstrip("?") if request.method == "GET" else None
        return RedirectResponse(url("signin", next=wanted), 303)
    try:
        key = await identify(request)
    except (ApiError, ControlLayerError):
        key = None
    response = render(
        request,
        "error.html",
        error.status_code,
        key=key,
        title=_TITLES.get(error.status_code, Message("This request was refused")),
        error=error,
        request_id=request.scope["state"]["request_id"],
    )
    response.headers.update(error.headers or {})
    return response
