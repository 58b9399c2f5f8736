"""`/api/golden`: the cases that versions are tried on."""

from collections.abc import Sequence
from dataclasses import replace as changed
from functools import partial
from typing import Annotated, Any, NotRequired

from fastapi import Form, Response, UploadFile
from pydantic import Field
from typing_extensions import TypedDict

from control_layer._app import App
from control_layer._core.errors import NotFoundError
from control_layer._core.reply import write_json
from control_layer._documents.text_files import read_text
from control_layer._language.messages import Message
from control_layer._server.api.routing import FILE, Body, listed, page_of, router_for
from control_layer._server.http.dependencies import Admin, Editor, Wiring
from control_layer._server.http.errors import ApiError
from control_layer._server.http.files import download
from control_layer._server.http.paging import Paging
from control_layer._server.http.responses import JsonResponse
from control_layer.evals import Case, _reports
from control_layer.evals._case import MAX_CASES, case_of, edition_of, report_of
from control_layer.evals._case_files import CaseFile, parse_cases
from control_layer.evals._from_call import case_from_call
from control_layer.evals._golden import active_versions, if_the_id_is_taken, label_warnings

router = router_for("/api/golden", "Golden sets")

_REPLACE = "Give another id, or send replace=true."
_EDIT = "Give another id, or the edition that you edited, or send replace=true."


class NewCase(Body):
    id: str = ""
    """Left out, it is made from the question."""
    input: str = ""
    variables: dict[str, Any] = Field({})
    history: list[dict[str, Any]] = Field([])
    files: list[_reports.CaseFile] = Field([])
    deps: Any = None
    expected: Any
    critical: bool = False
    """A version that does worse on this case is never promoted."""
    edition: str | None = None
    """To edit a case, the one that you read. If it has changed since, the answer is 409."""


class NewCases(Body):
    cases: list[NewCase] = Field(max_length=MAX_CASES)
    replace: bool = False
    """Overwrite cases of the same id, whoever saved them. Without it, they need an `edition`."""


class _Source(Body):
    id: str = ""
    critical: bool = False
    replace: bool = False


class CaseFromDocument(_Source):
    document_id: str


class CaseFromCall(_Source):
    audit_id: str
    expected: Any = None
    """Left out, the value that the call gave."""


class GoldenSet(TypedDict):
    role: str
    cases: int


class _Warned(TypedDict):
    warnings: NotRequired[list[str]]
    """Only if there are any: labels that no reply can match, and what was left out of a file."""


class GoldenImport(_Warned):
    role: str
    imported: int
    unchanged: int


class CaseOfRole(_reports.Case, _Warned):
    role: str
    edition: str


@router.get("", response_model=page_of(GoldenSet))
def list_golden_sets(app: Wiring, key: Editor, paging: Paging) -> Response:
    sizes = [GoldenSet(role=role, cases=size) for role, size in app.golden.sizes().items()]
    return listed(paging.page(sizes), dict)


@router.get("/{role}", response_model=page_of(_reports.Case))
def list_cases(app: Wiring, key: Editor, paging: Paging, role: str) -> Response:
    """In the order in which they were added."""
    return listed(paging.page(partial(app.golden.cases, role)))


@router.post("/{role}", status_code=201, response_model=GoldenImport)
def add_cases(app: Wiring, key: Editor, role: str, new: NewCases) -> Response:
    """All or none."""
    cases, editions = [], {}
    for given in new.cases:
        fields = dict(given)
        edition = fields.pop("edition")
        cases.append(case := case_of(fields))
        if edition is not None:
            editions[case.id] = edition
    with if_the_id_is_taken(_EDIT):
        stored = app.golden.add(role, cases, editions=editions, replace=new.replace, by=key.name)
    return _counted(app, role, CaseFile(cases), stored)


@router.post("/{role}/import", status_code=201, response_model=GoldenImport)
def import_cases(
    app: Wiring,
    key: Editor,
    role: str,
    file: UploadFile,
    replace: Annotated[bool, Form()] = False,
    encoding: Annotated[str | None, Form()] = None,
) -> Response:
    """From a JSONL or CSV file, all or none."""
    sent = uploaded_cases(app, role, file, encoding)
    with if_the_id_is_taken(_REPLACE):
        stored = app.golden.add(role, sent.cases, replace=replace, by=key.name)
    return _counted(app, role, sent, stored)


@router.post("/{role}/from-document", status_code=201, response_model=CaseOfRole)
def add_case_from_document(
    app: Wiring, key: Editor, role: str, source: CaseFromDocument
) -> Response:
    """From an applied document, with any correction. The role is the document's."""
    own_role, case = app.case_from_document(source.document_id)
    if own_role != role:
        said = f"That document is a case for {own_role!r}. Add it to that role's set."
        raise ApiError(400, "invalid_request", said, param="document_id")
    return _add_one(app, role, case, source, key.name)


@router.post("/{role}/from-call", status_code=201, response_model=CaseOfRole)
def add_case_from_call(app: Wiring, key: Admin, role: str, source: CaseFromCall) -> Response:
    """From a call whose content was kept, which only an admin may read."""
    labelled = "expected" in source.model_fields_set
    app.calls.catch_up()
    *_, last = app.calls.records(source.audit_id.removeprefix("chatcmpl-"))
    own_role, case = case_from_call(app.prompts, last, use_reply=not labelled)
    if not labelled and own_role != role:
        said = f"That call gave a value for {own_role!r}. Give the expected one for {role!r}."
        raise ApiError(400, "invalid_request", said, param="expected")
    case = changed(case, expected=source.expected) if labelled else case
    return _add_one(app, role, case, source, key.name)


@router.get("/{role}/export", response_class=Response, responses=FILE)
def export_cases(app: Wiring, key: Editor, role: str) -> Response:
    """As JSONL."""
    if not (cases := app.golden.cases(role)):
        raise NotFoundError(f"The role {role!r} has no golden cases. Check its spelling.")
    lines = (f"{write_json(case.to_dict())}\n" for case in cases)
    return download("".join(lines).encode(), f"{role}.jsonl")


@router.get("/{role}/cases/{id:path}", response_model=CaseOfRole)
def get_case(app: Wiring, key: Editor, role: str, id: str) -> Response:
    return _shown(role, app.golden.get(role, id))


@router.delete("/{role}/cases/{id:path}", response_model=CaseOfRole)
def remove_case(app: Wiring, key: Editor, role: str, id: str) -> Response:
    """Runs that saw the case keep their copy of it."""
    return _shown(role, app.remove_case(role, id, by=key.name))


def uploaded_cases(app: App, role: str, file: UploadFile, encoding: str | None = None) -> CaseFile:
    name = file.filename or Message("The file")
    return parse_cases(
        read_text(file.file, name, encoding), name, active_versions(app.prompts, role)
    )


def _counted(app: App, role: str, sent: CaseFile, stored: list[Case]) -> Response:
    counts = GoldenImport(role=role, imported=len(stored), unchanged=len(sent.cases) - len(stored))
    if warnings := [*sent.warnings, *label_warnings(app.prompts, role, sent.cases)]:
        counts["warnings"] = warnings
    return JsonResponse(counts, 201)


def _add_one(app: App, role: str, case: Case, source: _Source, by: str) -> Response:
    case = changed(case, id=source.id or case.id, critical=source.critical)
    with if_the_id_is_taken(_REPLACE):
        app.golden.add(role, [case], replace=source.replace, by=by)
    return _shown(role, case, 201, label_warnings(app.prompts, role, [case]))


def _shown(role: str, case: Case, status: int = 200, warnings: Sequence[str] = ()) -> Response:
    warned: _Warned = {"warnings": list(warnings)} if warnings else {}
    shown: CaseOfRole = {"role": role, **report_of(case), "edition": edition_of(case), **warned}
    return JsonResponse(shown, status)
