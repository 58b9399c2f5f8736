"""`/api/keys` and `/api/removals`."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Response
from pydantic import Field, StrictInt

from control_layer._server.api.routing import Body, listed, page_of, router_for
from control_layer._server.http.dependencies import Admin, Editor, Wiring
from control_layer._server.http.paging import Paging
from control_layer._server.http.responses import JsonResponse
from control_layer._store.keys import MAX_LIMIT, Key, KeyRole
from control_layer._store.removals import Removal

router = router_for("/api", "Administration")

PerMinute = Annotated[
    Annotated[StrictInt, Field(ge=1, le=MAX_LIMIT)] | None,
    Field(description="Requests to `/v1` and `/api`, over all workers. Null is no limit."),
]


class NewKey(Body):
    name: str
    role: KeyRole
    requests_per_minute: PerMinute = None


class KeyLimit(Body):
    requests_per_minute: PerMinute


@dataclass(frozen=True, kw_only=True)
class KeyWithSecret(Key):
    key: str


@router.get("/keys", response_model=page_of(Key))
def list_keys(app: Wiring, key: Admin, paging: Paging) -> Response:
    """Oldest first, with the revoked ones."""
    return listed(paging.page(app.keys.all()))


@router.post("/keys", status_code=201, response_model=KeyWithSecret)
def create_key(app: Wiring, key: Admin, new: NewKey) -> Response:
    """The secret is in `key`, this once."""
    made, secret = app.keys.create(**new.model_dump(), by=key.name)
    return JsonResponse(made.to_dict() | {"key": secret}, 201, {"cache-control": "no-store"})


@router.post("/keys/{name}/limit", response_model=Key)
def limit_key(app: Wiring, key: Admin, name: str, limit: KeyLimit) -> Response:
    """Every worker applies it within two seconds."""
    return JsonResponse(app.keys.limit(name, limit.requests_per_minute).to_dict())


@router.delete("/keys/{name}", response_model=Key)
def revoke_key(app: Wiring, key: Admin, name: str) -> Response:
    """Every worker refuses it, and its sessions, within two seconds. The last admin's is a 409."""
    return JsonResponse(app.revoke_key(name, by=key.name).to_dict())


@router.get("/removals", response_model=page_of(Removal))
def list_removals(app: Wiring, key: Editor, paging: Paging) -> Response:
    """The versions and golden cases that were deleted through the server, newest first."""
    return listed(paging.page(app.removals.recent, "number"))
