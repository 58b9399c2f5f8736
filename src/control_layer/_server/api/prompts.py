"""`/api/prompts`: versions. An id may be `ROLE/NAME`, so it is a `path` parameter."""

from functools import partial
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from control_layer._server.api.routing import Body, Expected, Note, listed, page_of, router_for
from control_layer._server.http.dependencies import Admin, Editor, Wiring
from control_layer._server.http.errors import ApiError
from control_layer._server.http.paging import Paging
from control_layer._server.http.responses import JsonResponse
from control_layer.prompts import LintReport, Version
from control_layer.prompts._content import Example
from control_layer.prompts._version import VersionWithLineage

router = router_for("/api/prompts", "Prompts")


def _from_pair(example: object) -> object:
    """As in the library, an example may be a pair of the input or the variables, and the reply."""
    match example:
        case [given, expected]:
            field = "variables" if isinstance(given, dict) else "input"
            return {field: given, "expected": expected}
    return example


Examples = Annotated[list[Annotated[Example, BeforeValidator(_from_pair)]], Field(max_length=1000)]


class NewVersion(Body):
    role: str
    name: str = "default"
    body: str
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    examples: Examples = Field([])
    settings: dict[str, Any] = Field({})
    notes: Note = ""


class VersionEdit(Body):
    """What is left out comes from the parent. Settings change one by one; null removes one."""

    name: str | None = None
    body: str | None = None
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    examples: Examples | None = None
    settings: dict[str, Any] | None = None
    notes: Note = ""


class NewFork(Body):
    name: str
    notes: Note = ""


class Switch(Body):
    expect: Expected = None
    force: bool = False
    """Even if the version needs variables that running callers do not send."""
    note: Note = ""


class Diff(TypedDict):
    old: str
    new: str
    diff: str


@router.get("", response_model=page_of(Version))
def list_versions(app: Wiring, key: Editor, paging: Paging, role: str | None = None) -> Response:
    """Newest first."""
    return listed(paging.page(partial(app.registry.list, role), "id"))


@router.post("", status_code=201, response_model=Version)
def create_version(app: Wiring, key: Editor, new: NewVersion) -> Response:
    """A version with no parent. A role's first becomes active."""
    return _created(app.registry.create(**new.model_dump(by_alias=True), by=key.name))


@router.delete("/{id:path}", response_model=Version)
def delete_version(app: Wiring, key: Editor, id: str) -> Response:
    """Only a version that was never active and has no children."""
    return JsonResponse(app.delete_version(id, by=key.name).to_dict())


@router.post("/{id:path}/edit", status_code=201, response_model=Version)
def edit_version(app: Wiring, key: Editor, id: str, edit: VersionEdit) -> Response:
    """A new version whose parent is this one. It is not activated."""
    given = edit.model_dump(by_alias=True, exclude_unset=True)
    return _created(app.registry.edit(id, **given, by=key.name))


@router.post("/{id:path}/fork", status_code=201, response_model=Version)
def fork_version(app: Wiring, key: Editor, id: str, fork: NewFork) -> Response:
    """The same content under another name."""
    return _created(app.registry.fork(id, fork.name, notes=fork.notes, by=key.name))


@router.post("/{id:path}/activate", response_model=Version)
def activate_version(app: Wiring, key: Admin, id: str, switch: Switch | None = None) -> Response:
    """Every worker serves it within two seconds."""
    options = (switch or Switch()).model_dump()
    return JsonResponse(app.registry.activate(id, **options, by=key.name).to_dict())


@router.get("/{id:path}/diff", response_model=Diff)
def diff_versions(
    app: Wiring,
    key: Editor,
    id: str,
    against: Annotated[str | None, Query(description="The old one. Left out, the parent.")] = None,
) -> Response:
    """A unified diff of the body, schema, examples and settings."""
    new = app.registry.get(id)
    if (against := against or new.parent_id) is None:
        said = f"{new.label} has no parent. Name the other version as ?against="
        raise ApiError(400, "invalid_request", said, param="against")
    old = app.registry.get(against)
    return JsonResponse(Diff(old=old.id, new=new.id, diff=app.registry.diff(old.id, new.id)))


@router.get("/{id:path}/lint", response_model=LintReport)
def lint_version(app: Wiring, key: Editor, id: str) -> Response:
    """`tokens` are by section."""
    return JsonResponse(vars(app.registry.lint(id)))


# Last, since it fits any path.
@router.get("/{id:path}", response_model=VersionWithLineage)
def get_version(app: Wiring, key: Editor, id: str) -> Response:
    return JsonResponse(VersionWithLineage.of(app.registry.lineage(id)).to_dict())


def _created(version: Version) -> Response:
    return JsonResponse(version.to_dict(), 201, {"location": f"/api/prompts/{version.id}"})
