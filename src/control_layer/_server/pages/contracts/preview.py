"""`/contracts/import`: how a table would be read, and the choices that change that.

The file stays in the browser's form, and is sent again with each choice.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Form, Request, Response, UploadFile

from control_layer._app import App
from control_layer._language.messages import Message
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.files import with_upload
from control_layer._server.pages.fields import TypedDay
from control_layer._server.pages.rendering import Text, page_router, render
from control_layer.contracts import TableOptions, TablePreview
from control_layer.contracts._tables.headings import REGISTER, SPECIFICATION

router = page_router("/import")

_NO_COLUMN = "/none"
_SHOWN_ROWS = 200
_LABELS = {
    "name": Message("Service"),
    "quantity": Message("Quantity"),
    "unit": Message("Unit"),
    "unit_price": Message("Unit price"),
    "billing": Message("Billing"),
    "monthly_price": Message("Monthly price (MRC)"),
    "one_time_price": Message("One-time price (NRC)"),
    "amount": Message("Amount, to check"),
    "status": Message("Status"),
    "months": Message("Months in the amount"),
    "discount": Message("Discount"),
    "site": Message("Site"),
    "starts_on": Message("First day"),
    "ends_on": Message("Last day"),
    "id": Message("Row id"),
    "contract": Message("Contract"),
    "number": Message("Contract number"),
    "date": Message("Contract date"),
    "customer": Message("Customer"),
    "tax_id": Message("Tax id"),
    "currency": Message("Currency of the row"),
    "vat": Message("VAT"),
    "vat_rate": Message("VAT rate"),
}


async def _choices(request: Request) -> dict[str, str]:
    form = await request.form()
    return {name: it.strip() for name, it in form.items() if isinstance(it, str) and it.strip()}


_Choices = Annotated[dict[str, str], Depends(_choices)]


def _options(choices: dict[str, str]) -> TableOptions:
    def under(prefix: str) -> dict[str, str]:
        return {k.removeprefix(prefix): v for k, v in choices.items() if k.startswith(prefix)}

    return TableOptions(
        sheet=choices.get("sheet"),
        columns={k: "" if v == _NO_COLUMN else v for k, v in under("column_").items()},
        defaults=under("default_"),
        encoding=choices.get("encoding"),
    )


@dataclass(frozen=True)
class _TableForm:
    """What an import of a specification and one of a register both take."""

    file: UploadFile
    choices: _Choices
    date: Annotated[TypedDay, Form()] = None
    currency: Text = ""
    vat_basis: Text = ""

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "date": self.date,
            "currency": self.currency.strip() or None,
            "vat_basis": self.vat_basis or None,
            "options": _options(self.choices),
        }

    def preview(self, app: App, sent: tuple[str, bytes], *, register: bool) -> TablePreview:
        return app.ledger.preview_table(sent, register=register, options=_options(self.choices))


TableForm = Annotated[_TableForm, Depends()]


@router.get("")
def show_import(request: Request, key: Editor, register: bool = False) -> Response:
    return render(request, "contracts/import.html", register=register)


@router.post("/preview")
async def preview_table(
    request: Request,
    app: Wiring,
    key: Editor,
    form: TableForm,
    # A form's fields become a pydantic model's, which has a method of this name.
    is_register: Annotated[bool, Form(alias="register")] = False,
) -> Response:
    preview = await with_upload(form.file, partial(form.preview, app, register=is_register))
    rows = [(name, row) for name, own in preview.rows.items() for row in own]
    known = REGISTER if is_register else SPECIFICATION
    return render(
        request,
        "contracts/import_preview.html",
        preview=preview,
        rows=rows[:_SHOWN_ROWS],
        count=len(rows),
        register=is_register,
        choices=form.choices,
        # A choice may be what keeps the table from being read, and must stay there to be undone.
        is_chosen=any(it.startswith(("sheet", "column_", "default_")) for it in form.choices),
        no_column=_NO_COLUMN,
        labels={field: it for field, it in _LABELS.items() if field in known},
    )
