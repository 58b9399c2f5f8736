"""`/contracts`: the list, what waits, and one contract's specification, history and documents.

A contract's name often has a slash, so it is in the query.
"""

import datetime
from collections.abc import Sequence
from functools import partial
from typing import Literal

from fastapi import Request, Response

from control_layer._language import formats
from control_layer._language.messages import Message, joined, translated
from control_layer._server.api.contracts import newest_events
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.files import download
from control_layer._server.http.paging import Paging
from control_layer._server.pages.contracts import archive, change_cards, review, scans, uploads
from control_layer._server.pages.contracts.waiting import count_waiting
from control_layer._server.pages.fields import TypedDay
from control_layer._server.pages.plots import Series, TimePlot
from control_layer._server.pages.rendering import page_router, redirect, render
from control_layer._server.pages.zone import today_of
from control_layer.contracts._base import day_of
from control_layer.contracts._provenance import Charge
from control_layer.contracts._tables.writing import Format
from control_layer.contracts._words import VAT_BASIS
from control_layer.prompts._labels import labels

router = page_router("/contracts")
router.include_router(uploads.router)
router.include_router(review.router)
router.include_router(archive.router)
router.include_router(scans.router)

_LEAD = datetime.timedelta(days=30)


@router.get("")
def list_contracts(
    request: Request, app: Wiring, key: Editor, paging: Paging, search: str = ""
) -> Response:
    page = paging.page(partial(app.ledger.contracts, search=search), "name")
    today = today_of(request)
    return render(
        request,
        "contracts/list.html",
        page=page,
        search=search.strip(),
        today=today,
        specifications=app.ledger.show_each([it.name for it in page.items], today),
        waiting=count_waiting(app),
    )


@router.get("/queue")
def show_queue(
    request: Request, app: Wiring, key: Editor, paging: Paging, contract: str = ""
) -> Response:
    return render(
        request,
        "contracts/queue.html",
        page=paging.page(partial(app.ledger.queue, contract or None), "id"),
        contract=contract,
        waiting=count_waiting(app),
    )


@router.get("/questions")
def list_questions(
    request: Request, app: Wiring, key: Editor, paging: Paging, contract: str = ""
) -> Response:
    return render(
        request,
        "contracts/questions.html",
        page=paging.page(partial(app.ledger.questions, contract or None), "id"),
        contract=contract,
        waiting=count_waiting(app),
    )


@router.get("/specification")
def show_specification(
    request: Request, app: Wiring, key: Editor, contract: str, as_of: TypedDay = None
) -> Response:
    today = today_of(request)
    day = as_of or today
    provenance = app.ledger.provenance(contract)
    specification = provenance.tx.specification(day)
    charges, titles = provenance.charges(), provenance.titles()
    return render(
        request,
        "contracts/specification.html",
        contract=specification.contract,
        specification=specification,
        sources=provenance.sources(day),
        to_come=provenance.to_come(day),
        card_of=lambda change: change_cards.of_changes([change], titles)[0],
        ended=provenance.tx.timeline.provisions.ended_by(day),
        charges=charges,
        plot=charges and _plot(charges, day, today),
        today=today,
        waiting=count_waiting(app, contract),
    )


@router.get("/history")
def show_history(
    request: Request, app: Wiring, key: Editor, contract: str, paging: Paging
) -> Response:
    page = newest_events(app, contract, paging)
    return render(
        request,
        "contracts/history.html",
        contract=contract,
        waiting=count_waiting(app, contract),
        page=page,
        cards=change_cards.of_changes(page.items, app.ledger.provenance(contract).titles()),
        versions=labels(app.registry, (event.prompt_version for event in page.items)),
    )


@router.get("/documents")
def list_documents(
    request: Request, app: Wiring, key: Editor, contract: str, paging: Paging
) -> Response:
    page = paging.page(partial(app.ledger.documents, contract), "id")
    waiting = count_waiting(app, contract)
    return render(
        request, "contracts/documents.html", contract=contract, page=page, waiting=waiting
    )


@router.post("/remove")
def remove_contract(request: Request, app: Wiring, key: Editor, contract: str) -> Response:
    app.ledger.remove(contract)
    return redirect(request, "/contracts", Message("The contract is removed from the list."))


@router.get("/export")
def export_contract(
    request: Request,
    app: Wiring,
    key: Editor,
    contract: str,
    format: Format,
    table: Literal["specification", "history"] = "specification",
    as_of: str = "",
) -> Response:
    day = day_of(as_of or None)
    if table == "history":
        name = translated(Message("{contract} history", contract=contract))
        return download(app.ledger.export_history(contract, format), f"{name}.{format}")
    today = today_of(request)
    if not day and today != datetime.date.today():  # The ledger's default is the server's day.
        day = today
    content = app.ledger.export(contract, format, as_of=day)
    return download(content, f"{contract} {day or today}.{format}")


def _plot(charges: Sequence[Charge], chosen: datetime.date, today: datetime.date) -> TimePlot:
    """One line for each currency and VAT basis, since their amounts do not compare."""
    dated = [charge.day for charge in charges if charge.day > datetime.date.min] or [today]
    opening = max(dated[0], datetime.date.min + _LEAD) - _LEAD
    days = [max(charge.day, opening) for charge in charges]
    days.append(max(today, min(dated[-1], datetime.date.max - _LEAD) + _LEAD))
    lines: dict[str, list[tuple[datetime.datetime, float | None]]] = {}
    for index, (_, amount, terms) in enumerate(charges):
        basis = terms.vat_basis and Message("VAT {basis}", basis=VAT_BASIS[terms.vat_basis])
        name = joined(filter(None, (terms.currency, basis)))
        points = lines.setdefault(name or Message("Monthly charge"), [])
        points.append((_midnight(days[index]), float(amount)))
        if index + 1 == len(charges) or charges[index + 1].terms != terms:
            end = _midnight(days[index + 1])
            points += [(end, float(amount)), (end, None)]
    return TimePlot(
        [Series(name, points, "steps") for name, points in lines.items()],
        show=lambda amount: formats.localized(f"{amount:,.2f}".removesuffix(".00")),
        marks=[(_midnight(chosen), Message("Today") if chosen == today else formats.day(chosen))],
    )


def _midnight(day: datetime.date) -> datetime.datetime:
    return datetime.datetime.combine(day, datetime.time())
