"""`/contracts/details`: what a person states of a contract."""

from functools import partial

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from control_layer._language.formats import exact
from control_layer._language.messages import Message
from control_layer._language.typed import day_to_edit, read_day
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.pages.contracts.waiting import count_waiting
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import page_router, redirect, render, url
from control_layer._server.pages.zone import today_of
from control_layer.contracts._archive.editing import checked

router = page_router("/details")

_EDITABLE = ("name", "number", "date", "customer", "tax_id", "currency", "vat_basis", "vat_rate")


@router.get("")
def show_details(request: Request, app: Wiring, key: Editor, contract: str) -> Response:
    found = app.ledger.contract(contract)
    shown = {name: getattr(found, name) or "" for name in _EDITABLE} | {
        "date": day_to_edit(found.date) if found.date else "",
        "vat_rate": "" if found.vat_rate is None else exact(found.vat_rate),
    }
    return render(
        request,
        "contracts/details.html",
        contract=found.name,
        shown=shown,
        specification=app.ledger.show(contract, as_of=today_of(request)),
        waiting=count_waiting(app, contract),
    )


@router.post("")
async def edit_details(request: Request, app: Wiring, key: Editor, contract: str) -> Response:
    """Only what was changed in the form is a person's word. The rest may have changed since."""
    form = await request.form()
    changed = {
        name: _read(name, str(form[name]))
        for name in _EDITABLE
        if name in form and form[name] != form.get(f"was_{name}")
    }
    edited = await run_in_threadpool(partial(app.ledger.edit, contract, **changed))
    said = Message("Saved.") if changed else Message("Nothing was changed.")
    return redirect(request, url("contracts", "details", contract=edited.name), said)


def _read(field: str, typed: str) -> str:
    with at_field(field):
        text = str(read_day(typed)) if field == "date" and typed.strip() else typed
        checked(field, text)
    return text
