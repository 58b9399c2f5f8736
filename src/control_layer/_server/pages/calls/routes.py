"""`/calls`: figures over time, the list, the search, and the steps of one call."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response

from control_layer._app import App
from control_layer._audit.database.kinds import Narrowing
from control_layer._language.messages import Message
from control_layer._server.api.calls import without_content
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.paging import Page, Paging
from control_layer._server.pages.calls import breakers, charts, steps
from control_layer._server.pages.calls.filters import MODES, NAMELESS, OUTCOMES, Filter, name_in
from control_layer._server.pages.rendering import page_router, redirect, render, url
from control_layer.prompts._labels import labels, newest_labels, switches

router = page_router("/calls")

_LATEST_CALLS = 6
_MAX_MARKS = 50
_MAX_CHOICES = 200
_ROWS, _MAX_ROWS = 10, 10_000
_NOT_FOUND = Message(
    "No call has this id. A request that was refused before any call, as for a wrong key, is "
    "only in the server's log. A call on another machine takes a few seconds to be stored."
)


@router.get("")
def show_overview(
    request: Request,
    app: Wiring,
    key: Editor,
    wanted: Filter,
    rows: Annotated[int, Query(ge=1, le=_MAX_ROWS)] = _ROWS,
) -> Response:
    if wanted.span is None:
        return render(request, "calls/overview.html", **_filters(app, wanted, ()), parts=None)
    selection, zone = wanted.selection, request.state.zone
    parts = app.calls.breakdown(selection, rows)
    points = app.calls.local_series(selection, zone)
    activations = switches(app.registry, *wanted.span, _MAX_MARKS)
    latest = app.calls.recent(selection, asked="any", limit=_LATEST_CALLS)
    in_view = [*parts.versions.named, *(row.prompt_version for row in latest)]
    return render(
        request,
        "calls/overview.html",
        **_filters(app, wanted, in_view),
        parts=parts,
        narrowing=Narrowing,
        more_rows=min(rows * 10, _MAX_ROWS),
        plots=points and charts.of(points, activations, zone),
        activations=activations,
        breakers=breakers.rows(app.settings),
        latest=latest,
    )


@router.get("/list")
def list_calls(
    request: Request, app: Wiring, key: Editor, wanted: Filter, paging: Paging
) -> Response:
    typed = wanted.typed
    calls = partial(
        app.calls.recent,
        wanted.selection,
        outcome=typed.outcome or None,
        failure=typed.failure or None,
        asked=typed.asked,
        user=name_in(typed.user),
    )
    page = paging.page(calls, "place") if wanted.span else Page([])
    return render(
        request,
        "calls/list.html",
        **_filters(app, wanted, [row.prompt_version for row in page.items]),
        page=page,
        outcomes=dict.fromkeys(filter(None, [*OUTCOMES, typed.outcome])),
        modes=dict.fromkeys(filter(None, [*MODES, typed.failure])),
        users=app.calls.users(_MAX_CHOICES),
    )


@router.get("/find")
def find_call(request: Request, app: Wiring, key: Editor, id: str = "") -> Response:
    app.calls.catch_up()
    found = app.calls.find(id)
    if len(found) == 1:
        return redirect(request, url("calls", *found))
    return render(
        request,
        "calls/found.html",
        typed=id,
        found={audit_id: steps.of(records) for audit_id, records in found.items()},
        misread={} if found or not id else {"id": (id, _NOT_FOUND)},
    )


@router.get("/{audit_id:path}")
def show_call(
    request: Request, app: Wiring, key: Editor, audit_id: str, document: str = ""
) -> Response:
    app.calls.catch_up()
    if len(found := app.calls.find(audit_id)) > 1:
        return redirect(request, url("calls", "find", id=audit_id))
    audit_id, records = found.popitem() if found else (audit_id, app.calls.records(audit_id))
    shown = records if key.may("admin") else list(map(without_content, records))
    call = steps.of(shown)
    return render(
        request,
        "calls/call.html",
        audit_id=audit_id,
        call=call,
        has_content=any("content" in record for record in records),
        versions=labels(app.registry, [call.prompt_version]),
        document=document and app.ledger.document(document),
    )


def _filters(app: App, wanted: Filter, shown: Iterable[str | None]) -> dict[str, Any]:
    """There may be thousands of versions. Those offered are the newest, and those on the page."""
    in_view = set(filter(None, [*shown, wanted.selection.prompt_version]))
    used = set(app.calls.prompt_versions())
    newest = newest_labels(app.registry, _MAX_CHOICES)
    versions = {id: newest[id] for id in newest if id in used} | labels(app.registry, in_view)
    return {
        "wanted": wanted,
        "misread": wanted.misread,
        "nameless": NAMELESS,
        "models": dict.fromkeys(filter(None, [*app.calls.models(), wanted.typed.model])),
        "versions": versions,
        "other_versions": sorted(in_view - versions.keys()),
    }
