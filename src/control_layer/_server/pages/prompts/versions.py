"""`/prompts`: roles, their versions and their history."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from control_layer._app import DEFAULT_MODEL, App
from control_layer._core.errors import ConfigurationError, ConflictError
from control_layer._language.messages import Message
from control_layer._server.http.dependencies import Admin, Caller, Editor, Wiring
from control_layer._server.http.paging import PAGE_SIZE, Paging
from control_layer._server.pages.formats import named
from control_layer._server.pages.prompts.lineage import tree
from control_layer._server.pages.prompts.side_by_side import differences
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import Text, page_router, redirect, render, url
from control_layer.evals._reports import EvalRun
from control_layer.evals._search import is_fork
from control_layer.evals._search.store import SearchStore
from control_layer.prompts import Version
from control_layer.prompts._defaults import note_in_words
from control_layer.prompts._rows import require_name
from control_layer.prompts._starter import unwritten

router = page_router("/prompts")

_RUNS_OF_A_VERSION = 5


def scores_of(app: App, versions: list[str]) -> dict[str, EvalRun]:
    """To try another model must not change the figure of the one in use."""
    return app.runs.latest(versions, app.layer_now(None, DEFAULT_MODEL).model.name)


def versions_of(app: App, ids: Iterable[str | None]) -> dict[str, Version]:
    return {id: app.registry.get(id) for id in set(ids) if id is not None}


@router.get("")
def list_roles(request: Request, app: Wiring, key: Caller, paging: Paging) -> Response:
    page = paging.page(app.prompts.overview())
    active = versions_of(app, (row["active_version_id"] for row in page.items))
    return render(
        request,
        "prompts/roles.html",
        page=page,
        active=active,
        scores=scores_of(app, list(active)),
        cases=app.golden.sizes(),
    )


@router.get("/roles/{role}")
def show_role(request: Request, app: Wiring, key: Editor, role: str, paging: Paging) -> Response:
    app.prompts.require_role(role)
    page = paging.page(partial(app.registry.list, role), "id")
    active = app.registry.active(role)
    return render(
        request,
        "prompts/lineage.html",
        role=role,
        page=page,
        nodes=tree(page.items),
        active=active,
        activations=app.registry.history(role, limit=1),
        notes={version.id: _notes(app, version) for version in page.items},
        is_in_code=role in app.prompts.roles,
        can_roll_back=_can_roll_back(app, role),
        scores=scores_of(app, [one.id for one in (*page.items, active) if one]),
    )


@router.get("/roles/{role}/history")
def show_history(request: Request, app: Wiring, key: Editor, role: str, paging: Paging) -> Response:
    app.prompts.require_role(role)
    page = paging.page(partial(app.registry.history, role), "number")
    versions = versions_of(app, (line.version_id for line in page.items))
    notes = {line.number: note_in_words(line.note) for line in page.items}
    return render(
        request, "prompts/history.html", role=role, page=page, versions=versions, notes=notes
    )


@router.post("/roles/{role}/remove")
def remove_role(request: Request, app: Wiring, key: Admin, role: str) -> Response:
    app.registry.remove_role(role, by=key.name)
    return redirect(request, "/prompts", Message("Removed the role “{role}”.", role=role))


@router.get("/diff")
def show_diff(
    request: Request, app: Wiring, key: Editor, v: Annotated[list[str], Query(default_factory=list)]
) -> Response:
    if len(v) != 2:
        raise ConfigurationError(Message("Choose exactly two versions to see how they differ."))
    old, new = (app.registry.get(reference.strip()) for reference in v)
    recent = app.registry.list(new.role, limit=PAGE_SIZE)
    return render(
        request,
        "prompts/diff.html",
        old=old,
        new=new,
        parts=differences(old, new),
        choices={version.id: version for version in (*recent, new, old)}.values(),
    )


@router.get("/{id}")
def show_version(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    version = app.registry.get(id)
    return render(
        request,
        "prompts/version.html",
        version=version,
        notes=_notes(app, version),
        has_hints=bool(unwritten(version.body)),
        parent=version.parent_id and app.registry.get(version.parent_id),
        active=app.registry.active(version.role),
        lint=app.registry.lint(version.id),
        runs=app.runs.page(versions=[version.id], limit=_RUNS_OF_A_VERSION),
        has_cases=bool(app.golden.cases(version.role, limit=1)),
    )


@router.post("/{id}/fork")
def fork_version(
    request: Request, app: Wiring, key: Editor, id: str, name: Text = "", notes: Text = ""
) -> Response:
    with at_field("name"):
        require_name(name.strip())
    fork = app.registry.fork(id, name.strip(), notes=notes, by=key.name)
    return redirect(
        request, url("prompts", fork.id), Message("Forked as “{name}”.", name=fork.name)
    )


@router.post("/{id}/delete")
def delete_version(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    deleted = app.delete_version(id, by=key.name)
    # A role ends with its last version.
    is_left = bool(app.registry.list(deleted.role, limit=1))
    said = Message("Deleted the version {version}.", version=named(deleted))
    return redirect(request, url("prompts", "roles", deleted.role) if is_left else "/prompts", said)


def _notes(app: App, version: Version) -> str:
    if is_fork(version.name, version.notes):
        return SearchStore(app.database).notes(version)
    return note_in_words(version.notes)


def _can_roll_back(app: App, role: str) -> bool:
    try:
        app.prompts.rollback_target(role)
    except ConflictError:
        return False
    return True
