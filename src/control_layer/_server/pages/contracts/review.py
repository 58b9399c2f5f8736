"""One document or question beside its text, and what a person decides about it."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Annotated, Any

from fastapi import Form, Request, Response, UploadFile

from control_layer._app import App
from control_layer._core.errors import ConflictError, NotFoundError
from control_layer._jobs.queue import Job
from control_layer._language.messages import Message, joined, ngettext
from control_layer._language.typed import day_to_edit
from control_layer._server import background_jobs
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.pages.contracts import (
    billing,
    change_cards,
    change_form,
    indexation,
    paper,
)
from control_layer._server.pages.contracts.change_cards import Card
from control_layer._server.pages.contracts.scans import scans_in
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import Text, Ticked, page_router, redirect, render, url
from control_layer.contracts import Document, Row
from control_layer.contracts._base import terms_of
from control_layer.contracts._billing.past_months import of_planned
from control_layer.contracts._ops import Terms
from control_layer.contracts._provenance import Provenance, shifts
from control_layer.contracts._reasons import Why, worded
from control_layer.contracts._records import UNDECIDED
from control_layer.contracts._review import DoubtError, Plan, Side
from control_layer.contracts._terms import repriced_from
from control_layer.contracts._text.quotes import as_written
from control_layer.contracts._words import STATUS
from control_layer.evals._golden import if_the_id_is_taken
from control_layer.prompts._labels import labels

router = page_router("")
router.include_router(billing.router)

_MAX_SHIFTS = 12


@router.get("/documents/{id}")
def show_document(
    request: Request, app: Wiring, key: Editor, id: str, only: bool = False, after: str = ""
) -> Response:
    """With `only`, the next one is of the same contract. `after` is the one just decided."""
    document, outcome, text = app.ledger.document(id), app.ledger.review(id), app.ledger.text(id)
    provenance = app.ledger.provenance(document.contract, document)
    titles = provenance.titles()
    if document.status == "applied":
        asked = reversed(app.ledger.questions(document.contract, status=None))
        cards = change_cards.of_changes(outcome.changes, titles) + [
            change_cards.of_question(question, titles, text)
            for question in asked
            if question.document_id == document.id
        ]
    elif outcome.differences:
        cards = change_cards.of_differences(outcome.differences, text)
    else:
        cards = change_cards.of_proposal(outcome, titles, text)
    jobs = app.jobs.recent(lane=background_jobs.contract_lane(document.contract))
    job = next((job for job in jobs if job.arguments["document_id"] == document.id), None)
    effect = None
    if document.status == "held" and document.proposal:
        terms = Terms(outcome.currency, outcome.vat_basis)
        start = repriced_from(provenance.tx, document.proposal)
        effect = _effect(Plan(provenance.tx, outcome.changes, terms, start))
    waits = (it for it in outcome.reason_codes if it.code == Why.waits.name)
    return render(
        request,
        "contracts/review.html",
        **_beside_text(document, text, cards),
        reasons=outcome.reasons,
        differences=outcome.differences,
        titles=titles,
        past_months=change_cards.month_runs(outcome.past_months),
        effect=effect,
        versions=labels(app.registry, [document.prompt_version, document.second_prompt_version]),
        job=job,
        not_read_again=_failures_of(app, job) if document.status == "held" and job else [],
        awaited=next((it.params["document"][:8] for it in waits), None),
        waiting=app.ledger.count_waiting(document.contract if only else None)["documents"],
        only=only or None,
        previous=app.ledger.document(after) if after else None,
        as_written=partial(as_written, document_text=text),
        is_golden=_is_golden(app, document),
    )


@router.get("/documents/{id}/next")
def skip_document(
    request: Request, app: Wiring, key: Editor, id: str, only: bool = False
) -> Response:
    document = app.ledger.document(id)
    contract = document.contract if only else None
    if following := app.ledger.next_to_decide(document.id, contract):
        return redirect(request, _page_of(following.id, only=only or None))
    said = Message("No other document can be decided now.")
    return redirect(request, url("contracts", "queue", contract=contract), said)


@router.get("/documents/{id}/replies")
def show_replies(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    calls = app.ledger.calls(id)
    return render(
        request,
        "contracts/replies.html",
        document=app.ledger.document(id),
        calls=calls,
        versions=labels(app.registry, (call["prompt_version"] for call in calls)),
    )


@router.get("/documents/{id}/correct")
def show_correction(
    request: Request, app: Wiring, key: Editor, id: str, only: bool = False, draft: bool = False
) -> Response:
    """A `draft` can still be read once the document is decided."""
    document, outcome, text = app.ledger.document(id), app.ledger.review(id), app.ledger.text(id)
    closed = "" if document.status in ("held", "failed") else _not_open(document)
    if closed and not draft:
        return redirect(request, _page_of(document.id), closed, "warn")
    provenance = app.ledger.provenance(document.contract, document)
    rows = _open_rows(provenance, document)
    changes = [change_form.typed(op, index, text) for index, op in enumerate(outcome.ops)]
    blank = change_form.Typed(op="UPDATE" if rows else "ADD")
    if document.proposal is None:
        changes.append(blank)
    return render(
        request,
        "contracts/correct.html",
        **_beside_text(
            document, text, change_cards.of_proposal(outcome, provenance.titles(), text)
        ),
        reasons=outcome.reasons,
        mode=outcome.mode or "patch",
        closed=closed,
        only=only or None,
        rows=_with_states(provenance, rows),
        changes=[change.model_dump() for change in changes],
        blank=blank.model_dump(),
    )


@router.post("/documents/{id}/preview")
def preview_correction(
    request: Request,
    app: Wiring,
    key: Editor,
    id: str,
    changes: UploadFile,
    mode: Text = "patch",
    currency: Text = "",
    vat_basis: Text = "",
) -> Response:
    document, terms = app.ledger.document(id), _terms(currency, vat_basis)
    plan = app.ledger.plan(document, _correction(app, document, changes, mode, currency), terms)
    return render(
        request,
        "contracts/preview.html",
        cards=change_cards.of_changes(plan.changes, Provenance(plan.tx).titles()),
        effect=_effect(plan),
        past_months=change_cards.month_runs(of_planned(*plan)),
    )


@router.post("/documents/{id}/approve")
def approve_document(
    request: Request,
    app: Wiring,
    key: Editor,
    id: str,
    changes: UploadFile | None = None,
    mode: Text = "patch",
    currency: Text = "",
    vat_basis: Text = "",
    expect: Text = "",
    take: Annotated[Side | None, Form()] = None,
    note: Text = "",
    force: Ticked = False,
    only: bool = False,
) -> Response:
    document, terms = _undecided(app, id), _terms(currency, vat_basis)
    correction = None if changes is None else _correction(app, document, changes, mode, currency)
    if correction and not correction["ops"] and not force:
        doubt = Message("No change is entered, so the document would count as changing no service.")
        return _offer_to_force(request, [doubt])
    try:
        outcome = app.ledger.approve(
            document.id,
            correction,
            take=take,
            expect=expect or None,
            currency=terms.currency,
            vat_basis=terms.vat_basis,
            force=force,
            note=note,
            by=key.name,
        )
    except DoubtError as error:
        return _offer_to_force(request, worded(error.doubts))
    said = [
        Message("Approved: {file}. The specification is updated.", file=document.filename)
        if outcome.changes
        else Message("Approved: {file}. No service has changed.", file=document.filename)
    ]
    if asked := sum(it.document_id == document.id for it in app.ledger.questions(outcome.contract)):
        said.append(
            ngettext("It leaves {count} open question.", "It leaves {count} open questions.", asked)
        )
    return _on_to_the_next(request, app, document, only, joined([*said, *outcome.reasons], " "))


@router.post("/documents/{id}/reject")
def reject_document(
    request: Request, app: Wiring, key: Editor, id: str, note: Text = "", only: bool = False
) -> Response:
    document = _undecided(app, id)
    app.ledger.reject(document.id, note=note, by=key.name)
    said = Message("Rejected: {file}. The specification is as it was.", file=document.filename)
    return _on_to_the_next(request, app, document, only, said)


@router.post("/documents/{id}/undo")
def undo_document(request: Request, app: Wiring, key: Editor, id: str, note: Text = "") -> Response:
    app.ledger.undo(id, note=note, by=key.name)
    return redirect(request, _page_of(id), Message("Undone. The history keeps both."))


@router.post("/documents/{id}/golden")
def add_to_golden_set(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    role, case = app.case_from_document(id)
    assert role is not None
    with if_the_id_is_taken(Message("It was made from this document. Edit it in the golden set.")):
        app.golden.add(role, [case], by=key.name)
    return redirect(request, _page_of(id), Message("Added to the golden set of {role}.", role=role))


@router.get("/questions/{id}")
def show_question(
    request: Request,
    app: Wiring,
    key: Editor,
    id: str,
    percent: str | None = None,
    rates: bool = False,
    draft: bool = False,
) -> Response:
    question = app.ledger.question(id)
    closed = ""
    if question.status != "open":
        closed = Message("This question is {status}.", status=STATUS[question.status])
    if closed and not draft:
        return redirect(request, _page_of(question.document_id), closed, "warn")
    document, text = (
        app.ledger.document(question.document_id),
        app.ledger.text(question.document_id),
    )
    provenance = app.ledger.provenance(document.contract)
    rows = _open_rows(provenance, document)
    offer = indexation.offer(app, provenance, question, percent, with_rates=rates)
    blank = change_form.Typed(
        op="UPDATE" if rows else "ADD",
        target_id=question.candidates[0] if len(question.candidates) == 1 else "",
        source_quote=question.source_quote,
        effective_date=day_to_edit(offer.day) if offer else "",
    ).model_dump()
    return render(
        request,
        "contracts/question.html",
        400 if offer and offer.problem else 200,
        **_beside_text(
            document, text, [change_cards.of_question(question, provenance.titles(), text)]
        ),
        offer=offer,
        question=question,
        closed=closed,
        rows=_with_states(provenance, rows),
        changes=[] if offer else [blank],
        blank=blank,
    )


@router.post("/questions/{id}/resolve")
def resolve_question(
    request: Request,
    app: Wiring,
    key: Editor,
    id: str,
    changes: UploadFile,
    note: Text = "",
    force: Ticked = False,
) -> Response:
    ops = _read_ops(app, app.ledger.document(app.ledger.question(id).document_id), changes)
    try:
        outcome = app.ledger.resolve(id, ops, force=force, note=note, by=key.name)
    except DoubtError as error:
        return _offer_to_force(request, worded(error.doubts))
    return redirect(
        request,
        _page_of(outcome.document_id),
        joined([Message("The question is resolved."), *outcome.reasons], " "),
    )


@router.post("/questions/{id}/dismiss")
def dismiss_question(
    request: Request, app: Wiring, key: Editor, id: str, note: Text = ""
) -> Response:
    outcome = app.ledger.dismiss(id, note=note, by=key.name)
    return redirect(request, _page_of(outcome.document_id), Message("The question is dismissed."))


@router.post("/questions/{id}/undo")
def undo_answer(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    outcome = app.ledger.undo(app.ledger.question(id).id, by=key.name)
    return redirect(request, _page_of(outcome.document_id), Message("The question is open again."))


def _open_rows(provenance: Provenance, document: Document) -> list[Row]:
    """Those that a person may change: one that ends after the document's date is among them."""
    day = min(document.signed_on or document.date, document.date)
    return provenance.tx.timeline.standing_from(day)


def _page_of(document_id: str | None, **query: object) -> str:
    return url("contracts", "documents", document_id, **query)


def _with_states(provenance: Provenance, rows: Sequence[Row]) -> list[tuple[Row, list[Any]]]:
    """For the form's hints, which are of the day that is typed."""
    return [
        (
            row,
            [
                (str(day), it, it and change_cards.texts_of(it))
                for day, it in provenance.states(row.id)
            ],
        )
        for row in rows
    ]


def _terms(currency: str, vat_basis: str) -> Terms:
    with at_field("currency"):
        return terms_of(currency.strip() or None, vat_basis or None)


def _undecided(app: App, id: str) -> Document:
    if (document := app.ledger.document(id)).status not in UNDECIDED:
        raise ConflictError(Message("Nothing was done. {why}", why=_not_open(document)))
    return document


def _not_open(document: Document) -> str:
    status, name = STATUS[document.status], document.decided_by
    if name and document.status != "pending":
        return Message("This document is already {status}, by {name}.", status=status, name=name)
    return Message("This document is {status}.", status=status)


def _on_to_the_next(
    request: Request, app: App, decided: Document, only: bool, said: str
) -> Response:
    if following := app.ledger.next_to_decide(decided.id, decided.contract if only else None):
        return redirect(request, _page_of(following.id, only=only or None, after=decided.id), said)
    last = Message("No other document can be decided now.")
    return redirect(request, _page_of(decided.id), joined([said, last], " "))


def _failures_of(app: App, job: Job) -> list[str]:
    """A held document whose new reading fails keeps the earlier one, so only its job can tell."""
    result = app.jobs.get(job.id).result if job.status == "done" else None
    if not result or result["status"] != "failed":
        return []
    failures = (it["params"].get("failure") for it in result["reason_codes"])
    return worded(Why.bad_reply(failure=it) for it in dict.fromkeys(failures) if it)


def _correction(
    app: App, document: Document, changes: UploadFile, mode: str, currency: str
) -> dict[str, Any]:
    return {"mode": mode, "ops": _read_ops(app, document, changes, mode, currency)}


def _read_ops(
    app: App, document: Document, changes: UploadFile, mode: str = "patch", currency: str = ""
) -> list[dict[str, Any]]:
    # A restatement may bring a currency of its own.
    kept = app.ledger.show(document.contract).currency if mode == "patch" else None
    proposed = document.proposal.ops if document.proposal else ()
    rows = _open_rows(app.ledger.provenance(document.contract, document), document)
    text = app.ledger.text(document.id)
    return change_form.read_ops(changes, currency.strip().upper() or kept, rows, proposed, text)


def _beside_text(document: Document, text: str, cards: Sequence[Card]) -> dict[str, Any]:
    blocks = paper.blocks(text, [it.span for it in cards])
    return {"document": document, "cards": cards, "blocks": blocks, "scans": scans_in(text)}


def _effect(plan: Plan) -> dict[str, Any]:
    found = list(islice(shifts(plan), _MAX_SHIFTS + 1))
    return {"shifts": found[:_MAX_SHIFTS], "has_more": len(found) > _MAX_SHIFTS}


def _offer_to_force(request: Request, doubts: Sequence[str]) -> Response:
    return render(request, "contracts/doubts.html", doubts=doubts)


def _is_golden(app: App, document: Document) -> bool:
    if document.status != "applied" or document.role is None:
        return False
    try:
        app.golden.get(document.role, document.id)
    except NotFoundError:
        return False
    return True
