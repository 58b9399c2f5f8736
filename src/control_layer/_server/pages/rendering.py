"""What every page's route uses: its router, `render` and `redirect`.

`forms.js` sends each POST form itself. So a route only raises: the message is shown in the form,
and what was typed stays. An error with a `param`, as `refusals.at_field` gives, is shown at that
field. A form with `data-target="ID"` gets a rendered fragment into that element.
"""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import AfterValidator

from control_layer._language.choice import LANGUAGES, current
from control_layer._language.messages import Message, joined, ngettext, pgettext, translated
from control_layer._server.http.access import csrf_token, is_scripted
from control_layer._server.http.dependencies import GuardedRoute
from control_layer._server.http.errors import own_words
from control_layer._server.http.responses import JsonResponse
from control_layer._server.pages.assets import asset
from control_layer._server.pages.formats import FILTERS
from control_layer._server.pages.submissions import OnceRoute
from control_layer._server.pages.zone import day_and_time, in_zone, zone_name
from control_layer._store.keys import ROLE_NAMES

_NOTICE_COOKIE = "control_layer_notice"
_MAX_NOTICE_CHARS = 400
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}

Text = Annotated[str, Form(), AfterValidator(lambda text: text.replace("\r\n", "\n"))]
"""A form's field, without the carriage returns that a browser adds."""
Ticked = Annotated[bool, Form()]
Number = Annotated[int, Form()]


class _PageRoute(GuardedRoute, OnceRoute):
    """A filter that cannot be read is left out, and its field shows what was typed and why."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def forgiving(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                typed = request.query_params
                misread = {
                    fault["loc"][1]: (typed[fault["loc"][1]], said)
                    for fault in error.errors()
                    if fault["loc"][0] == "query" and (said := own_words(fault)) is not None
                }
                if request.method != "GET" or not misread:
                    raise
            request.scope["state"]["misread"] = misread
            rest = urlencode([it for it in typed.multi_items() if it[0] not in misread])
            return await handle(Request({**request.scope, "query_string": rest.encode()}))

        return forgiving


def page_router(prefix: str) -> APIRouter:
    """Give each route an `Editor`, `Admin` or `Caller`: that also checks a form's CSRF token."""
    return APIRouter(prefix=prefix, route_class=_PageRoute, include_in_schema=False)


def url(*path: object, **query: object) -> str:
    """`url("prompts", role, page=2)`, with each part quoted. Empty values are left out."""
    filled = {name: value for name, value in query.items() if value not in (None, "", [""])}
    given = urlencode(filled, doseq=True)
    return "/" + "/".join(quote(str(part), safe="") for part in path) + (given and f"?{given}")


def render(request: Request, template: str, /, status: int = 200, **context: Any) -> Response:
    kept = "" if is_scripted(request) else request.cookies.get(_NOTICE_COOKIE, "")
    tone, _, notice = unquote(kept).partition(":")

    def here(**changes: object) -> str:
        """This page's address, with other values in its query."""
        query = {name: request.query_params.getlist(name) for name in request.query_params}
        path = request.scope["raw_path"].decode(errors="replace").split("/")[1:]
        return url(*map(unquote, path), **(query | changes))

    shared = {
        "key": request.scope["state"].get("key"),
        "csrf_token": csrf_token(request),
        "navigation": request.app.state.navigation,
        "section_names": request.app.state.section_names,
        "zone": request.state.zone,
        "section": request.url.path.split("/")[1],
        "models": request.state.app.model_names,
        "here": here,
        "flash": notice,
        "flash_tone": tone,
        "language": current(),
        "misread": request.scope["state"].get("misread", {}),
    }
    html = _TEMPLATES.get_template(template).render(shared | context)
    response = HTMLResponse(html.encode(errors="replace"), status, _HEADERS)
    if is_scripted(request):
        response.headers["x-fragment"] = "1"
    if kept:
        response.delete_cookie(_NOTICE_COOKIE)
    return response


def redirect(
    request: Request, to: str, notice: str = "", tone: Literal["good", "warn"] = "good"
) -> Response:
    """The answer to a form that worked. The next page shows the notice, once."""
    response = JsonResponse({"location": to}) if is_scripted(request) else RedirectResponse(to, 303)
    if notice:
        text = translated(notice)
        if len(text) > _MAX_NOTICE_CHARS:
            text = f"{text[:_MAX_NOTICE_CHARS]}…"
        said = quote(f"{tone}:{text}", safe="", errors="replace")
        response.set_cookie(_NOTICE_COOKIE, said, max_age=60, httponly=True, samesite="lax")
    return response


def on_this_site(address: str) -> str:
    """An address from a query or a form, unless it could lead to another site."""
    plain = address.isprintable() and "\\" not in address
    return address if plain and address.startswith("/") and address[1:2] != "/" else "/prompts"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(FILTERS, zone_name=zone_name, in_zone=in_zone, day_and_time=day_and_time)
_TEMPLATES.globals.update(asset=asset, url=url, languages=LANGUAGES, joined=joined)
_TEMPLATES.globals.update(_=Message, ngettext=ngettext, pgettext=pgettext, key_roles=ROLE_NAMES)
