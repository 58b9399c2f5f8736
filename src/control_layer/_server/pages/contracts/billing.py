"""What is owed for a month, and why the charge of one day is not that of another.

Each contract is worked out anew, so of very many only those on the page are, until a person asks.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from control_layer._app import App
from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._language.messages import Message, translated
from control_layer._language.typed import day_to_edit, month_to_edit
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.files import download
from control_layer._server.http.paging import Page, Paging
from control_layer._server.pages.contracts import change_cards
from control_layer._server.pages.contracts.waiting import count_waiting
from control_layer._server.pages.fields import TypedDay, TypedMonth
from control_layer._server.pages.rendering import page_router, render
from control_layer._server.pages.zone import today_of
from control_layer.contracts import ContractChanges
from control_layer.contracts._billing.changes import changes_between
from control_layer.contracts._billing.charges import Period
from control_layer.contracts._billing.methods import each_named, no_such_customer
from control_layer.contracts._billing.statement import MENDED_BY_AN_EDIT, read_month
from control_layer.contracts._billing.statement import statement as statement_of
from control_layer.contracts._tables.writing import Format
from control_layer.contracts._values import months_later

router = page_router("")

_AT_ONCE = 200
"""Contracts, which take under a second."""


@router.get("/statement")
def show_statement(
    request: Request,
    app: Wiring,
    key: Editor,
    paging: Paging,
    month: TypedMonth = None,
    contract: str = "",
    customer: str = "",
    only: Literal["", "waiting", "left_out"] = "",
    lines: bool = False,
    whole: bool = False,
) -> Response:
    month = month or today_of(request).replace(day=1)
    form = _Form(request, app, contract, customer)
    try:
        period = read_month(month)
    except ConfigurationError:
        form.refuse("month", month_to_edit(month), Message("Write a month from 1900 to 2200."))
    if form.misread:
        return form.render("statement", month=month)
    names = None if whole or only else form.too_many
    statement = None if names else app.ledger.statement(month, **form.whose)
    entries, left_out = (statement.contracts, {*statement.left_out}) if statement else ([], set())
    undecided = [it for it in entries if it.waiting]
    shown = {
        "": entries,
        "waiting": undecided,
        "left_out": [it for it in entries if it.contract in left_out],
    }[only]
    # A contract with two currencies has two entries, and is still one contract.
    listed = paging.page(chosen := names or list(dict.fromkeys(it.contract for it in shown)))
    if names:
        with each_named(app.database, listed.items) as each:
            rates = app.settings.contracts.vat_rates
            shown = statement_of(each, period, rates, with_empty=True).contracts
    page = _with(listed, [it for it in shown if it.contract in listed.items])
    return form.render(
        "statement",
        month=month,
        period=period,
        previous=months_later(period.first, -1),
        following=months_later(period.first, 1),
        totals=statement.totals if statement else [],
        is_partial=bool(names),
        undecided=len({it.contract for it in undecided}),
        left_out=len(left_out),
        only=only,
        mended_in_details=MENDED_BY_AN_EDIT,
        count=len(chosen),
        on_page=len(listed.items),
        page=page,
        with_lines=lines or bool(form.contract),
    )


@router.get("/statement/export")
def export_statement(
    app: Wiring, key: Editor, month: str, format: Format, contract: str = "", customer: str = ""
) -> Response:
    """Unlike the API's, it is in the reader's language."""
    table = app.ledger.export_statement(month, format, contract or None, customer=customer or None)
    name = Message("statement {month}", month=read_month(month).first.isoformat()[:7])
    return download(table, f"{translated(name)}.{format}")


@router.get("/changes")
def show_changes(
    request: Request,
    app: Wiring,
    key: Editor,
    paging: Paging,
    start: Annotated[TypedDay, Query(alias="from")] = None,
    end: Annotated[TypedDay, Query(alias="to")] = None,
    contract: str = "",
    customer: str = "",
    whole: bool = False,
) -> Response:
    month, form = Period.month_of(today_of(request)), _Form(request, app, contract, customer)
    start, end = start or months_later(month.first, -1), end or month.last
    if start > end and not form.misread.keys() & {"from", "to"}:
        form.refuse("to", day_to_edit(end), Message("Write a day that is not before the first."))
    if form.misread:
        return form.render("changes", start=start, end=end)
    if names := None if whole else form.too_many:
        with each_named(app.database, (listed := paging.page(names)).items) as each:
            page = _with(listed, [it for tx in each for it in changes_between(tx, start, end)])
    else:
        page = paging.page(app.ledger.changes(start, end, **form.whose).contracts)
    # A discount has only the id of its row.
    named = {
        entry.contract
        for entry in page.items
        if any(it.provision and it.row_id for it in entry.changes)
    }
    return form.render(
        "changes",
        start=start,
        end=end,
        too_many=len(names or ()),
        page=page,
        titles={name: app.ledger.provenance(name).titles() for name in named},
        days_of=partial(_days_of, start, end),
        subject=change_cards.subject,
        sides=change_cards.of_sides,
        month_runs=change_cards.month_runs,
    )


def _days_of(start: date, end: date, entry: ContractChanges) -> tuple[date, date]:
    """Of its two figures. A new currency or VAT basis ends one entry, and opens another."""
    anew = [it for it in entry.changes if it.cause == "REPRICING"]
    if anew and anew[0].effect > 0:
        start = anew[0].date
    if anew and anew[-1].effect < 0:
        end = anew[-1].date
    return start, end


def _with(names: Page[Any], entries: Sequence[Any]) -> Page[Any]:
    return replace(names, items=entries)


class _Form:
    """Whose figures a page shows. With a mistake it shows none, and says why at the field."""

    def __init__(self, request: Request, app: App, contract: str, customer: str) -> None:
        self._request, self._app, self._status = request, app, 200
        contract, customer = contract.strip(), customer.strip()
        self._typed = {"contract": contract, "customer": customer}
        self.whose = {name: text for name, text in self._typed.items() if text}
        self.misread = dict(request.scope["state"].get("misread", {}))
        self.contract: str | None = None
        """Once it is known to exist."""
        self.too_many: list[str] | None = None
        """The chosen contracts, if they are too many to work out at once."""
        if contract and customer:
            self.refuse("contract", contract, Message("Give a contract or a customer, not both."))
        elif contract:
            try:
                self.contract = app.ledger.contract(contract).name
            except (ConfigurationError, NotFoundError) as error:
                self._status = 404
                self.refuse("contract", contract, str(error))
        else:
            names = app.ledger.contract_names(customer or None)
            self.too_many = names if len(names) > _AT_ONCE else None
            if customer and not names:
                self.refuse("customer", customer, no_such_customer(customer))

    def refuse(self, field: str, typed: str, why: str) -> None:
        self.misread[field] = typed, why

    def render(self, page: str, /, **context: Any) -> Response:
        return render(
            self._request,
            f"contracts/{page}.html",
            self._status,
            misread=self.misread,
            typed=self._typed,
            contract=self.contract,
            waiting=count_waiting(self._app, self.contract),
            **context,
        )
