"""Activating and rolling back, each after a page of the evidence."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response

from control_layer._app import App
from control_layer._core.errors import ConflictError
from control_layer._language.messages import Message
from control_layer._server.http.dependencies import Admin, Wiring
from control_layer._server.pages.formats import named
from control_layer._server.pages.prompts.side_by_side import differences
from control_layer._server.pages.prompts.versions import scores_of
from control_layer._server.pages.rendering import (
    Number,
    Text,
    Ticked,
    page_router,
    redirect,
    render,
    url,
)
from control_layer._server.pages.verdict import Verdict
from control_layer.prompts import Version
from control_layer.prompts._activation import unsupplied
from control_layer.prompts._starter import require_written

router = page_router("/prompts")


def _switch(key: Admin, expect: Number, note: Text = "", force: Ticked = False) -> dict[str, Any]:
    return {"expect": expect, "note": note, "force": force, "by": key.name}


_Switch = Annotated[dict[str, Any], Depends(_switch)]


@router.get("/{id}/activate")
def confirm_activation(request: Request, app: Wiring, key: Admin, id: str) -> Response:
    wanted = app.registry.get(id)
    if wanted.is_active:
        raise ConflictError(Message("{version} is active already.", version=named(wanted)))
    require_written(wanted.body)
    latest = app.prompts.latest_activation(wanted.role)
    return _confirmation(request, app, wanted, latest, is_rollback=False)


@router.post("/{id}/activate")
def activate(request: Request, app: Wiring, id: str, switch: _Switch) -> Response:
    require_written(app.registry.get(id).body)
    now = app.registry.activate(id, **switch)
    said = Message("{version} is now active.", version=named(now))
    return redirect(request, url("prompts", "roles", now.role), said)


@router.get("/roles/{role}/rollback")
def confirm_rollback(request: Request, app: Wiring, key: Admin, role: str) -> Response:
    app.prompts.require_role(role)
    latest = app.prompts.latest_activation(role)
    return _confirmation(request, app, app.prompts.rollback_target(role), latest, is_rollback=True)


@router.post("/roles/{role}/rollback")
def roll_back(request: Request, app: Wiring, role: str, switch: _Switch) -> Response:
    app.prompts.require_role(role)
    said = Message(
        "Rolled back to {version}.", version=named(app.registry.rollback(role, **switch))
    )
    return redirect(request, url("prompts", "roles", role), said)


def _confirmation(
    request: Request, app: App, wanted: Version, latest: int, *, is_rollback: bool
) -> Response:
    active = app.registry.active(wanted.role)
    scores = scores_of(app, [one.id for one in (active, wanted) if one])
    verdict = None
    if active and active.id in scores and wanted.id in scores:
        runs = scores[active.id]["id"], scores[wanted.id]["id"]
        verdict = Verdict(app.runs.compare(*runs))
    role = app.prompts.role(wanted.role)
    return render(
        request,
        "prompts/activate.html",
        wanted=wanted,
        active=active,
        latest_activation=latest,
        is_rollback=is_rollback,
        scores=scores,
        verdict=verdict,
        unsupplied=unsupplied(wanted, None if is_rollback else active, role),
        warnings=app.registry.lint(wanted.id).warnings,
        parts=differences(active, wanted) if active else None,
    )
