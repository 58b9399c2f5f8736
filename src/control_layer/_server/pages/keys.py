"""Making, limiting and revoking keys."""

from typing import Annotated

from fastapi import Form, Request, Response

from control_layer._app import App
from control_layer._core.errors import ConflictError
from control_layer._language.messages import Message
from control_layer._server.http.dependencies import Admin, Wiring
from control_layer._server.http.paging import Paging
from control_layer._server.pages.fields import TypedNumber
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import Text, page_router, redirect, render
from control_layer._store.keys import Key, KeyRole, checked_limit

router = page_router("/keys")

Limit = Annotated[TypedNumber, Form()]


@router.get("")
def list_keys(request: Request, app: Wiring, key: Admin, paging: Paging) -> Response:
    keys = app.keys.all()
    page = paging.page(sorted(keys, key=lambda it: (bool(it.revoked_at), it.name.casefold())))
    app.calls.catch_up()
    return render(
        request,
        "keys.html",
        page=page,
        use=app.calls.use_by([it.name for it in page.items]),
        # Calls are recorded by name, so the spend of a name stands once, at its newest key.
        newest={it.name: it.id for it in keys},
        is_only_admin=sum(it.role == "admin" and not it.revoked_at for it in keys) == 1,
    )


@router.post("")
def create_key(
    request: Request,
    app: Wiring,
    key: Admin,
    role: Annotated[KeyRole, Form()],
    name: Text = "",
    requests_per_minute: Limit = None,
) -> Response:
    with at_field("requests_per_minute"):
        limit = checked_limit(requests_per_minute)
    with at_field("name"):
        made, secret = app.keys.create(name.strip(), role, requests_per_minute=limit, by=key.name)
    # The browser knows its address better than a server behind a proxy does.
    origin = request.headers.get("origin") or str(request.base_url).rstrip("/")
    return render(request, "new_key.html", made=made, secret=secret, origin=origin)


@router.post("/{id}/limit")
def limit_key(
    request: Request, app: Wiring, key: Admin, id: str, requests_per_minute: Limit = None
) -> Response:
    name = _in_use(app, id).name
    with at_field("requests_per_minute"):
        app.keys.limit(name, checked_limit(requests_per_minute))
    return redirect(request, "/keys", Message("The limit of the key {name} is saved.", name=name))


@router.post("/{id}/revoke")
def revoke_key(request: Request, app: Wiring, key: Admin, id: str) -> Response:
    name = app.revoke_key(_in_use(app, id).name, by=key.name).name
    if id == key.id:
        return redirect(request, "/signin")
    return redirect(request, "/keys", Message("The key {name} is revoked.", name=name))


def _in_use(app: App, id: str) -> Key:
    """By id, as its name may have gone to a new key since the page was opened."""
    for key in app.keys.all():
        if key.id == id and not key.revoked_at:
            return key
    raise ConflictError(Message("This key is no longer in use. Reload the page."))
