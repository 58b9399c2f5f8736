"""Signing in, with a key or with the first admin's link, and signing out."""

import hmac
import secrets
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from starlette.concurrency import run_in_threadpool

from control_layer._language.messages import Message
from control_layer._server.http import access
from control_layer._server.http.dependencies import Caller, Wiring
from control_layer._server.http.errors import ApiError
from control_layer._server.pages.rendering import Text, on_this_site, redirect, render
from control_layer._store.keys import digest

router = APIRouter(include_in_schema=False)

# There is no session yet to tie a CSRF token to.
_VISIT_COOKIE = "control_layer_visit"


def _require_our_form(request: Request, csrf_token: Annotated[str, Form()] = "") -> None:
    visit = request.cookies.get(_VISIT_COOKIE)
    if not (visit and hmac.compare_digest(digest(csrf_token), digest(digest(visit)))):
        said = Message("The page is out of date, or cookies are off. Reload it, and try again.")
        raise ApiError(403, "csrf_failed", said)


@router.get("/")
def home(request: Request, key: Caller) -> Response:
    return redirect(request, "/prompts")


@router.get("/signin")
async def sign_in_form(request: Request, token: str = "", next: str = "") -> Response:
    """Opening the link spends nothing, so a chat's preview of it cannot."""
    visit = request.cookies.get(_VISIT_COOKIE) or secrets.token_urlsafe(32)
    held = await access.key_of_session(request)
    why = access.revoked(held) if held and held.revoked_at else ""
    response = render(
        request, "signin.html", token=token, next=next, why=why, csrf_token=digest(visit)
    )
    response.set_cookie(_VISIT_COOKIE, visit, path="/signin", httponly=True, samesite="lax")
    return response


@router.post("/signin", dependencies=[Depends(_require_our_form)])
async def sign_in(request: Request, secret: Text = "", next: Text = "") -> Response:
    response = redirect(request, on_this_site(next))
    await access.sign_in(request, response, await access.key_for(request, secret))
    return response


@router.post("/signin/first", dependencies=[Depends(_require_our_form)])
async def admit_first_admin(request: Request, app: Wiring, token: Text, name: Text) -> Response:
    key, secret = await run_in_threadpool(app.keys.admit_first_admin, token, name.strip())
    response = render(request, "first_key.html", name=key.name, secret=secret)
    await access.sign_in(request, response, key)
    return response


@router.post("/signout")
async def sign_out(request: Request, key: Caller) -> Response:
    response = redirect(request, "/signin", Message("You are signed out."))
    await access.sign_out(request, response)
    return response
