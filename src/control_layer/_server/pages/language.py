"""A page's language: the one that the person chose, or else the browser's."""

import re

from fastapi import APIRouter, Request, Response
from starlette.requests import HTTPConnection

from control_layer._language.choice import first_known
from control_layer._server.pages.rendering import on_this_site, redirect

router = APIRouter(include_in_schema=False)

_COOKIE = "control_layer_language"
_YEAR_SECONDS = 365 * 24 * 3600
_WEIGHTED = re.compile(r"([A-Za-z][\w-]*)\s*(?:;\s*q=(\d(?:\.\d*)?))?")


def language_of(request: HTTPConnection) -> str:
    tags = _WEIGHTED.findall(request.headers.get("accept-language", ""))
    weights = {tag: float(weight or 1) for tag, weight in tags}
    wanted = sorted(filter(weights.get, weights), key=lambda tag: -weights[tag])
    return first_known([request.cookies.get(_COOKIE, ""), *wanted])


@router.get("/language/{language}")
def switch(request: Request, language: str, next: str = "") -> Response:
    response = redirect(request, on_this_site(next))
    response.set_cookie(_COOKIE, first_known([language]), _YEAR_SECONDS, samesite="lax")
    return response
