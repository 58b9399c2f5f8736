"""The editor. Lint, the playground and saving all take its whole form."""

from typing import Annotated, Any

from fastapi import Depends, Form, Request, Response
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from control_layer._app import DEFAULT_MODEL, App
from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._core.prompt.builder import Example
from control_layer._core.prompt.template import INPUT_VARIABLE, placeholders
from control_layer._core.reply import write_json
from control_layer._core.reply.repair_words import repair_words
from control_layer._core.schema.keywords import require_known_keywords
from control_layer._core.values import pretty
from control_layer._language.messages import Message, joined
from control_layer._layer import ControlLayer
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.disclosure import as_shown_to
from control_layer._server.http.errors import ApiError, as_api_error
from control_layer._server.pages.form_values import json_object, question_fields
from control_layer._server.pages.prompts.outline import outline
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import Text, page_router, redirect, render, url
from control_layer.evals._case import example_of
from control_layer.evals._cells import expected_value
from control_layer.prompts import Draft, Version
from control_layer.prompts._content import checked_draft
from control_layer.prompts._lint import lint
from control_layer.prompts._rows import require_name, require_role_name
from control_layer.prompts._starter import require_written, starter

router = page_router("/prompts")

_CASES_OFFERED = 20


class _Card(BaseModel):
    """An example as the page holds it: all text, so that no script rounds a number."""

    given: dict[str, str]
    reply: str

    @classmethod
    def of(cls, example: Example) -> "_Card":
        return cls(given=question_fields(example[0]), reply=pretty(example[1]))


_CARDS = TypeAdapter(list[_Card])
_QUESTION = TypeAdapter(dict[str, str])


class _Form:
    def __init__(
        self,
        app: Wiring,
        key: Editor,
        parent: Text = "",
        grandparent: Text = "",
        role: Text = "",
        body: Text = "",
        json_schema: Text = "",
        examples: Text = "[]",
        settings: Text = "",
    ) -> None:
        self.is_edit = bool(parent)
        # The form holds all of a version, so it outlives one that a colleague deletes.
        self.parent = _stored(app, parent)
        self.is_orphan = self.is_edit and self.parent is None
        self.parent = self.parent or _stored(app, grandparent)
        self.role = self.parent.role if self.parent else role.strip()
        self.body, self._app = body, app
        self._schema, self._examples, self._settings = json_schema, examples, settings

    def draft(self) -> Draft:
        """Part by part, so that a refusal is shown at its field."""
        with at_field("body"):
            checked_draft(self.body, None, (), None)
        with at_field("json_schema"):
            schema = json_object(self._schema, Message("The schema"))
            require_known_keywords(schema)
            bare = self._app.prompts.unsaved(self.role, Draft(body=self.body, schema=schema))
        with at_field("settings"):
            settings = json_object(self._settings, Message("The settings"))
            self._app.prompts.second_reading(
                self.role, checked_draft(self.body, schema, (), settings)
            )
        # An example that was not touched keeps its exact types.
        kept = {_Card.of(e).model_dump_json(): e for e in (self.parent or bare.version).examples}
        examples = [
            kept.get(card.model_dump_json()) or _example(number, card, bare.version)
            for number, card in enumerate(_from_script(_CARDS, self._examples), 1)
            if card.reply.strip() or any(card.given.values())
        ]
        return checked_draft(self.body, schema, examples, settings)


_Typed = Annotated[_Form, Depends()]


@router.get("/new")
def edit_starter(
    request: Request, app: Wiring, key: Editor, role: str = "", draft: bool = False
) -> Response:
    """A draft opens even if its role has got an active version since."""
    if role and not draft and (active := app.registry.active(role)):
        return redirect(request, url("prompts", active.id, "edit"))
    return _editor(request, app, role, None, "", "")


@router.get("/{id}/edit")
def edit_version(
    request: Request, app: Wiring, key: Editor, id: str, role: str = "", grandparent: str = ""
) -> Response:
    """A draft's address has the last two, by which it opens after its version was deleted."""
    if role and _stored(app, id) is None:
        return _editor(request, app, role, _stored(app, grandparent), id, grandparent)
    version = app.registry.get(id)
    return _editor(request, app, version.role, version, version.id, version.parent_id or "")


@router.post("/lint")
def lint_draft(request: Request, app: Wiring, form: _Typed) -> Response:
    report, problem = None, ""
    try:
        report = lint(form.draft(), app.prompts.role(form.role))
    except (ConfigurationError, ApiError) as error:
        problem = as_api_error(error).message
    return render(
        request,
        "prompts/lint.html",
        outline=outline(form.body),
        fields=placeholders(form.body) or [INPUT_VARIABLE],
        report=report,
        problem=problem,
    )


@router.post("/try")
async def try_draft(
    request: Request,
    app: Wiring,
    key: Editor,
    form: _Typed,
    question: Text = "{}",
    model: Annotated[str, Form()] = DEFAULT_MODEL,
) -> Response:
    def layer() -> ControlLayer[Any]:
        prompt = app.prompts.unsaved(form.role, form.draft())
        return ControlLayer(app.model_named(model), prompt=prompt, _settings=app.settings)

    given = _from_script(_QUESTION, question)
    variables = dict(given)
    text = variables.pop(INPUT_VARIABLE, "")
    packet = await (await run_in_threadpool(layer)).arun(text, variables=variables, user=key.name)
    # The answer carries its own question, so that no other can be kept with it.
    pair = _Card(given=given, reply=pretty(packet.to_dict()["value"]))
    return render(
        request,
        "prompts/trial.html",
        packet=as_shown_to(key, packet),
        pair=pair,
        repair_words=repair_words,
    )


@router.post("/save")
def save_draft(
    request: Request, app: Wiring, key: Editor, form: _Typed, name: Text = "", notes: Text = ""
) -> Response:
    with at_field("role"):
        require_role_name(form.role)
        if not form.is_edit and app.registry.active(form.role):
            raise ConflictError(
                Message(
                    "The role “{role}” exists already. Give this one another name, or choose "
                    "Edit beside that one in Prompts.",
                    role=form.role,
                )
            )
    with at_field("name"):
        require_name(name.strip())
    draft = form.draft()
    if not (form.is_edit and app.registry.active(form.role)):
        require_written(draft.body)
    parent_id = form.parent.id if form.parent else None
    saved = app.prompts.add(form.role, name.strip(), draft, parent_id, notes, key.name)
    said = [
        Message("Saved as a new version. It is active, as the role's first.")
        if saved.is_active
        else Message("Saved as a new version. It is not active yet.")
    ]
    if form.is_orphan:
        said.append(Message("The version that you were editing has been deleted."))
    return redirect(request, url("prompts", saved.id), joined(said, " "))


def _stored(app: App, id: str) -> Version | None:
    try:
        return app.registry.get(id) if id else None
    except NotFoundError:
        return None


def _editor(
    request: Request, app: App, role: str, shown: Version | None, parent: str, grandparent: str
) -> Response:
    draft = shown or Draft(body=starter(app.prompts.role(role).variables or ()))
    return render(
        request,
        "prompts/editor.html",
        role=role,
        draft=draft,
        parent=shown if shown and shown.id == parent else None,
        parent_id=parent,
        grandparent_id=grandparent,
        examples=write_json([_Card.of(example).model_dump() for example in draft.examples]),
        cases=[
            (write_json(question_fields(example_of(case)[0])), case.id)
            for case in app.golden.cases(role, limit=_CASES_OFFERED)
            # A trial would go without these.
            if not (case.history or case.files) and case.deps is None
        ],
    )


def _example(number: int, card: _Card, version: Version) -> Example:
    only_text = set(card.given) <= {INPUT_VARIABLE}
    try:
        reply = expected_value(card.reply, version)
    except ConfigurationError as error:
        raise ConfigurationError(
            Message("Example {number}: {why}", number=number, why=str(error))
        ) from None
    return card.given.get(INPUT_VARIABLE, "") if only_text else card.given, reply


def _from_script(shape: TypeAdapter[Any], text: str) -> Any:
    try:
        return shape.validate_json(text)
    except ValidationError as error:
        said = Message("The form cannot be read: {why}.", why=error.errors()[0]["msg"])
        raise ConfigurationError(said) from None
