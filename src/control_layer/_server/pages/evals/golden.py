"""`/evals/golden`: view, add, edit and import a role's cases."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import Form, Request, Response, UploadFile

from control_layer._app import App
from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._core.prompt.template import INPUT_VARIABLE
from control_layer._core.values import pretty
from control_layer._language.messages import Message, joined, ngettext
from control_layer._server.api.golden import uploaded_cases
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.paging import Paging
from control_layer._server.pages.form_values import json_value, question_fields
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import Text, Ticked, page_router, redirect, render, url
from control_layer.evals import Case
from control_layer.evals._briefs import briefs
from control_layer.evals._case import digest, edition_of
from control_layer.evals._case_validation import unmatchable
from control_layer.evals._cells import expected_value
from control_layer.evals._golden import if_the_id_is_taken, label_warnings
from control_layer.prompts import Version

router = page_router("/evals/golden")

_Many = Annotated[list[str], Form(default_factory=list)]

BRIEF_CHARS = 160
_REMOVED = "removed"
"""In place of an edition."""


@router.get("/{role}")
def list_cases(request: Request, app: Wiring, key: Editor, role: str, paging: Paging) -> Response:
    app.prompts.require_role(role)
    page = paging.page(partial(app.golden.cases, role))
    return render(
        request,
        "evals/golden.html",
        role=role,
        page=page,
        size=app.golden.sizes().get(role, 0),
        briefs=briefs([case.to_dict() for case in page.items], BRIEF_CHARS),
        faults=_faults(app, role, page.items),
    )


@router.get("/{role}/case")
def case_form(request: Request, app: Wiring, key: Editor, role: str, id: str = "") -> Response:
    app.prompts.require_role(role)
    case = app.golden.get(role, id) if id else None
    active = app.registry.active(role)
    fields = dict.fromkeys(active.variables if active else (), "")
    fields |= question_fields(case.variables) if case else {}
    takes_text = not fields or (active and f"{{{INPUT_VARIABLE}}}" in active.body)
    return render(
        request,
        "evals/case.html",
        role=role,
        case=case,
        edition=edition_of(case) if case else "",
        shown=" ".join(_marks(case, fields)) if case else "",
        fault=case and _faults(app, role, [case]).get(case.id),
        active=active,
        fields=fields,
        takes_text=takes_text or (case and case.input),
    )


@router.post("/{role}/case")
def save_case(
    request: Request,
    app: Wiring,
    key: Editor,
    role: str,
    names: _Many,
    values: _Many,
    editing: Text = "",
    edition: Text = "",
    shown: Text = "",
    overwritten: Text = "",
    accepted: Text = "",
    case_id: Text = "",
    input: Text = "",
    expected: Text = "",
    critical: Ticked = False,
) -> Response:
    """`overwritten` and `accepted` name what the person was warned of, and agreed to."""
    app.prompts.require_role(role)
    if len(names) != len(values):
        raise ConfigurationError(Message("Each variable needs one value."))
    before = None
    with suppress(NotFoundError):
        before = app.golden.get(role, editing) if editing else None
    # A field that was not touched keeps what is stored now: its type and line ends, so that its
    # samples are reused, and a colleague's change.
    untouched = {*shown.split(), *_marks(before, {})} if before else set()
    variables = dict(before.variables) if before else {}
    for name, text in zip(names, values, strict=True):
        if name not in variables or _mark(f"{{{name}}}", text) not in untouched:
            variables[name] = _lines(text)
    with at_field("expected"):
        is_kept = before and _mark("expected", expected) in untouched
        label = (
            before.expected
            if before and is_kept
            else _expected(expected, before, app.registry.active(role))
        )
    case = Case(
        id=editing or case_id,
        input=before.input if before and _mark("input", input) in untouched else _lines(input),
        variables=variables,
        # The form does not show these.
        history=before.history if before else (),
        files=before.files if before else (),
        deps=before.deps if before else None,
        expected=label,
        critical=before.critical
        if before and _mark("critical", str(critical)) in untouched
        else critical,
    )
    warnings = [] if is_kept else label_warnings(app.prompts, role, [case])
    theirs = edition_of(before) if before else _REMOVED * bool(editing)
    if theirs not in (edition, overwritten) or not _are_accepted(warnings, accepted):
        changed = {"theirs": theirs * (theirs != edition), "stored": before}
        return _ask(request, warnings, accepted, overwritten=overwritten, **changed)
    with if_the_id_is_taken(Message("Give this one another id, or edit that one.")):
        app.golden.add(role, [case], editions={case.id: theirs} if before else {}, by=key.name)
    said = Message("Saved the case {id}.", id=case.id)
    return _to_the_list(request, role, said, warnings)


@router.post("/{role}/remove")
def remove_case(
    request: Request, app: Wiring, key: Editor, role: str, id: Text, edition: Text
) -> Response:
    app.remove_case(role, id, edition, by=key.name)
    return _to_the_list(request, role, Message("Removed the case {id}.", id=id))


@router.post("/{role}/import")
def import_cases(
    request: Request,
    app: Wiring,
    key: Editor,
    role: str,
    file: UploadFile,
    replace: Ticked = False,
    accepted: Text = "",
) -> Response:
    cases, left_out = uploaded_cases(app, role, file)
    warnings = [*left_out, *label_warnings(app.prompts, role, cases)]
    if not _are_accepted(warnings, accepted):
        return _ask(request, warnings, accepted, is_import=True)
    advice = Message("To overwrite it, tick “Replace cases that have the same id”.")
    with if_the_id_is_taken(advice):
        stored = len(app.golden.add(role, cases, replace=replace, by=key.name))
    said = ngettext("Imported {count:,} case.", "Imported {count:,} cases.", stored)
    if known := len(cases) - stored:
        also = ngettext("{count:,} was here already.", "{count:,} were here already.", known)
        said = joined([said, also], " ")
    return _to_the_list(request, role, said, warnings)


def _to_the_list(request: Request, role: str, said: str, warnings: Sequence[str] = ()) -> Response:
    notice = joined([said, *warnings], " ")
    return redirect(request, url("evals", "golden", role), notice, "warn" if warnings else "good")


def _are_accepted(warnings: Sequence[str], accepted: str) -> bool:
    return not warnings or accepted == digest(warnings)


def _ask(request: Request, warnings: Sequence[str], accepted: str, **more: Any) -> Response:
    """Nothing is stored until the person has read these and ticked a box."""
    doubts = {"warnings": warnings, "to_accept": digest(warnings), "accepted": accepted}
    return render(request, "evals/doubts.html", 409, **doubts, **more)


def _faults(app: App, role: str, cases: Sequence[Case]) -> dict[str, str]:
    if active := app.registry.active(role):
        with suppress(ConfigurationError):  # its scorer is in code that this server lacks
            return unmatchable(cases, active, app.prompts.runnable_role(role))
    return {}


def _marks(case: Case, empty_fields: dict[str, str]) -> list[str]:
    """Of each field of its form, as that shows it."""
    variables = empty_fields | question_fields(case.variables)
    texts = {"input": case.input, "expected": pretty(case.expected), "critical": str(case.critical)}
    texts |= {f"{{{name}}}": text for name, text in variables.items()}
    return [_mark(field, text) for field, text in texts.items()]


def _mark(field: str, text: str) -> str:
    return digest([field, _lines(text)])[:16]


def _expected(typed: str, before: Case | None, active: Version | None) -> Any:
    if before and not isinstance(before.expected, str) and not (active and active.schema):
        return json_value(typed, Message("The expected answer"))
    return expected_value(typed, active)


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
