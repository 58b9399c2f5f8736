"""Who is asking: a bearer key, or a browser that signed in with one."""

import hmac

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from control_layer._language.messages import Message
from control_layer._server.http.errors import ApiError
from control_layer._server.http.key_cache import KeyCache
from control_layer._server.http.key_use import KeyUse
from control_layer._store.keys import ROLE_NAMES, SESSION_LIFE, Key, Keys, digest

SESSION_COOKIE = "control_layer_session"
CSRF_HEADER = "x-csrf-token"
CSRF_FIELD = "csrf_token"

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# Not the pages, where an admin can always lift a limit.
_LIMITED = ("/v1/", "/api/")
_CHALLENGE = {"www-authenticate": "Bearer"}


async def authenticate(request: Request, role: str = "caller") -> Key:
    """The key behind a request, if it has at least this role. Otherwise 401 or 403."""
    key = await identify(request)
    if not key.may(role):
        said = Message(
            "This needs the role {needed}, and the key {name!r} has {role}.",
            needed=ROLE_NAMES[role],
            name=key.name,
            role=ROLE_NAMES[key.role],
        )
        raise ApiError(403, "insufficient_role", said)
    if request.method not in _SAFE_METHODS and _authorization(request) is None:
        await _require_csrf_token(request)
    return key


async def identify(request: Request) -> Key:
    """The key behind a request, or 401 or 429. It reads no body, and allows nothing by itself."""
    state = request.scope["state"]
    key: Key | None = state.get("key")
    if key is None:
        key = state["key"] = await _key_of(request)
        use: KeyUse = state["key_use"]
        use.note(key)
        if key.requests_per_minute and request.scope["path"].startswith(_LIMITED):
            await use.admit(key, key.requests_per_minute)
    return key


async def key_for(request: Request, secret: str) -> Key:
    """The key that has this secret, or 401."""
    cache: KeyCache = request.scope["state"]["key_cache"]
    key = await cache.find(secret.strip())
    if key and not key.revoked_at:
        return key
    said = revoked(key) if key else Message("The key is wrong. Check that it is whole.")
    raise ApiError(401, "invalid_api_key", said, headers=_CHALLENGE)


async def key_of_session(request: Request) -> Key | None:
    """It may have been revoked."""
    cookie = request.cookies.get(SESSION_COOKIE)
    return await run_in_threadpool(_keys(request).of_session, cookie) if cookie else None


def revoked(key: Key) -> Message:
    return Message("The key {name!r} was revoked. Ask an admin for a new one.", name=key.name)


async def sign_in(request: Request, response: Response, key: Key) -> None:
    """Open a session for a key from `key_for` or `Keys.admit_first_admin`, and set its cookie."""
    # A sign-in form has no session to tie a token to, so the browser's own word is taken.
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
        request.method not in _SAFE_METHODS
    ):
        raise ApiError(403, "csrf_failed", Message("Sign in on this server's own page."))
    response.set_cookie(
        SESSION_COOKIE,
        await run_in_threadpool(_keys(request).open_session, key),
        max_age=int(SESSION_LIFE.total_seconds()),
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )


async def sign_out(request: Request, response: Response) -> None:
    await run_in_threadpool(_keys(request).close_session, request.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE)


def csrf_token(request: Request) -> str:
    """What a signed-in browser sends with every change, as `CSRF_FIELD` or `CSRF_HEADER`."""
    return digest(f"csrf/{request.cookies.get(SESSION_COOKIE, '')}")


def is_scripted(request: Request) -> bool:
    """Whether a page's own script sent it."""
    return request.headers.get("x-requested-with") == "fetch"


def _authorization(request: Request) -> str | None:
    """The gateway also takes a key as Anthropic's clients send it."""
    header = request.headers.get("authorization")
    if header is None and request.scope["path"].startswith("/v1/"):
        secret = request.headers.get("x-api-key")
        return None if secret is None else f"Bearer {secret}"
    return header


async def _key_of(request: Request) -> Key:
    if (header := _authorization(request)) is not None:
        scheme, _, secret = header.partition(" ")
        if scheme.lower() == "bearer":
            return await key_for(request, secret)
    # A page's script has no cookie to send once that has expired.
    elif request.cookies.get(SESSION_COOKIE) or is_scripted(request):
        key = await key_of_session(request)
        if key and not key.revoked_at:
            return key
        said = revoked(key) if key else Message("The session has ended. Sign in.")
        raise ApiError(401, "signed_out", said, headers=_CHALLENGE)
    advice = "Send a key as 'Authorization: Bearer KEY'. To make one: control-layer key create"
    raise ApiError(401, "missing_api_key", advice, headers=_CHALLENGE)


async def _require_csrf_token(request: Request) -> None:
    given: object = request.headers.get(CSRF_HEADER)
    # The gateway takes no forms, and reads its body itself.
    if not given and not request.scope["path"].startswith("/v1/"):
        given = (await request.form()).get(CSRF_FIELD)
    if not (
        isinstance(given, str) and hmac.compare_digest(digest(given), digest(csrf_token(request)))
    ):
        raise ApiError(
            403, "csrf_failed", Message("The page is out of date. Reload it, and try again.")
        )


def _keys(request: Request) -> Keys:
    keys: Keys = request.scope["state"]["app"].keys
    return keys
