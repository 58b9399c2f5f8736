"""`/api/roles`: the active version of a role, its history, and calls through it."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Header, Request, Response
from pydantic import AliasChoices, Field
from typing_extensions import TypedDict

from control_layer import ControlPacket
from control_layer._app import DEFAULT_MODEL
from control_layer._core.errors import NotFoundError
from control_layer._core.failures import FailureMode
from control_layer._server.api.prompts import Switch
from control_layer._server.api.routing import Body, ModelName, listed, page_of, router_for
from control_layer._server.http.bodies import is_large
from control_layer._server.http.dependencies import Admin, Caller, Editor, Wiring
from control_layer._server.http.disclosure import as_shown_to
from control_layer._server.http.disconnect import while_connected
from control_layer._server.http.errors import ApiError, retry_after
from control_layer._server.http.paging import Paging
from control_layer._server.http.responses import JsonResponse
from control_layer._server.second_loop import on_second_loop
from control_layer._store.keys import digest
from control_layer.prompts import Activation, Version
from control_layer.prompts._rows import RoleOverview
from control_layer.prompts._version import Message

router = router_for("/api/roles", "Roles")


class NewCall(Body):
    input: str = Field("", validation_alias=AliasChoices("input", "text"))
    """As in a batch's row, `text` is read as `input`."""
    variables: dict[str, Any] = Field({}, max_length=1000)
    constraints: list[str] = Field([], max_length=1000)
    context: str = ""
    model: ModelName = DEFAULT_MODEL


@dataclass(frozen=True, kw_only=True)
class ActiveVersion(Version):
    """The version as stored, and as the `messages` that a model is sent, placeholders left in."""

    placeholders: Annotated[list[str], Field(serialization_alias="variables")]
    rendered: Annotated[list[Message], Field(serialization_alias="messages")]


class RemovedRole(TypedDict):
    role: str
    versions: int


@router.get("", response_model=page_of(RoleOverview))
def list_roles(app: Wiring, key: Caller, paging: Paging) -> Response:
    """`versions` is their number."""
    return listed(paging.page(app.prompts.overview()), dict)


@router.delete("/{role}", response_model=RemovedRole)
def remove_role(app: Wiring, key: Admin, role: str) -> Response:
    """Only a role that nothing has used. Its versions can still be read by their ids."""
    versions = app.registry.remove_role(role, by=key.name)
    return JsonResponse(RemovedRole(role=role, versions=len(versions)))


@router.get(
    "/{role}/active",
    response_model=ActiveVersion,
    responses={304: {"description": "The version with that ETag is still the active one"}},
)
def get_active_version(
    app: Wiring, key: Caller, role: str, if_none_match: Annotated[str, Header()] = ""
) -> Response:
    """Poll it with `If-None-Match`."""
    if (version := app.registry.active(role)) is None:
        raise NotFoundError(f"The role {role!r} has no active version.")
    shown = ActiveVersion(
        **vars(version), placeholders=version.variables, rendered=version.messages()
    )
    # The messages count too, since a new release may lay out the same version in another way.
    tag = f'"{digest(f"{version.id}{shown.rendered}")[:32]}"'
    headers = {"etag": tag, "cache-control": "private, no-cache"}
    if {tag, "*"} & {given.strip().removeprefix("W/") for given in if_none_match.split(",")}:
        return Response(status_code=304, headers=headers)
    return JsonResponse(shown.to_dict(), headers=headers)


@router.get("/{role}/history", response_model=page_of(Activation))
def list_activations(app: Wiring, key: Editor, paging: Paging, role: str) -> Response:
    """Newest first."""
    return listed(paging.page(partial(app.registry.history, role), "number"))


@router.post("/{role}/rollback", response_model=Version)
def roll_back(app: Wiring, key: Admin, role: str, switch: Switch | None = None) -> Response:
    """Go back to the version that was active before; called again, one further."""
    options = (switch or Switch()).model_dump()
    return JsonResponse(app.registry.rollback(role, **options, by=key.name).to_dict())


@router.post("/{role}/run", response_model=ControlPacket)
async def run_role(
    request: Request, app: Wiring, key: Caller, role: str, call: NewCall
) -> Response:
    """A call that fails is still a 200, with `ok` false. Only a rate limit is a 429."""
    layer = await app.layer(role, call.model)
    answer = layer.arun(
        call.input,
        variables=call.variables,
        constraints=call.constraints,
        context=call.context,
        user=key.name,
    )
    large = is_large(await request.body())
    packet = await while_connected(request.receive, on_second_loop(answer) if large else answer)
    packet = as_shown_to(key, packet)
    headers = {"x-control-layer-audit-id": packet.audit_id}
    if packet.failure_mode is FailureMode.RATE_LIMITED:
        headers |= retry_after(packet.retry_after) if packet.retry_after else {}
        raise ApiError(429, "rate_limited", packet.validation.message, headers=headers)
    return JsonResponse(packet.to_dict(), headers=headers)
