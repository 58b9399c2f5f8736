"""`/api/contracts`: documents in, a specification and its history out.

A contract's name often has a slash, so it is a `path` parameter, and a fixed word ends each route.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, TypeVar

import anyio
from fastapi import Form, Query, Response, UploadFile

from control_layer._server import work
from control_layer._server.api import shapes
from control_layer._server.api.jobs import accepted
from control_layer._server.api.routing import FILE, Page, Paging, download, router_for
from control_layer._server.dependencies import Editor, Wiring
from control_layer._server.responses import JsonResponse

T = TypeVar("T")

router = router_for("/api/contracts", "Contracts")

_DATE = "YYYY-MM-DD or DD.MM.YYYY."
AsOf = Annotated[str | None, Query(description=f"{_DATE} Left out, after all events.")]
Day = Annotated[str | None, Form(description=_DATE)]
DryRun = Annotated[bool, Form(description="Show what would change, and store nothing.")]

# Apart from the threads of other routes, which slow files and dry runs would use up.
_readers = anyio.CapacityLimiter(4)


@router.get("", response_model=Page[shapes.Contract])
def list_contracts(app: Wiring, key: Editor, paging: Paging) -> Response:
    """Newest first."""
    found = app.ledger.contracts(limit=paging.wanted, before=paging.cursor)
    return paging.page(found, lambda contract: contract.name)


@router.post(
    "/{contract:path}/documents",
    status_code=202,
    response_model=shapes.Job,
    responses={200: {"model": shapes.Outcome, "description": "A dry run"}},
)
async def send_document(
    app: Wiring,
    key: Editor,
    contract: str,
    file: UploadFile,
    date: Day = None,
    dry_run: DryRun = False,
) -> Response:
    """A contract or an amendment. A new name starts a contract. The job's result is an `Outcome`.

    It is stored before the answer, and is safe to send again.
    """
    sent = await _content(file)
    if dry_run:
        outcome = await _slowly(
            lambda: app.ledger.apply(contract, sent, date=date, dry_run=True, by=key.name)
        )
        return JsonResponse(outcome.to_dict())
    submit = partial(work.submit_document, app, contract, sent, date=date, by=key.name)
    return accepted(await _slowly(submit))


@router.post("/{contract:path}/import", response_model=shapes.Outcome)
async def import_specification(
    app: Wiring,
    key: Editor,
    contract: str,
    file: UploadFile,
    date: Day = None,
    currency: Annotated[str | None, Form()] = None,
    vat_basis: Annotated[Literal["included", "excluded"] | None, Form()] = None,
    dry_run: DryRun = False,
) -> Response:
    """Take a CSV or XLSX table as the opening state. No model reads it."""
    sent = await _content(file)
    outcome = await _slowly(
        lambda: app.ledger.import_specification(
            contract,
            sent,
            date=date,
            currency=currency,
            vat_basis=vat_basis,
            dry_run=dry_run,
            by=key.name,
        )
    )
    return JsonResponse(outcome.to_dict())


@router.get("/{contract:path}/specification", response_model=shapes.Specification)
def get_specification(app: Wiring, key: Editor, contract: str, as_of: AsOf = None) -> Response:
    return JsonResponse(app.ledger.show(contract, as_of=as_of).to_dict())


@router.get("/{contract:path}/history", response_model=Page[shapes.Event])
def list_events(app: Wiring, key: Editor, paging: Paging, contract: str) -> Response:
    """Newest first."""
    found = app.ledger.history(contract, limit=paging.wanted, before=paging.number)
    return paging.page(found[::-1], lambda event: event.number)


@router.get("/{contract:path}/export", response_class=Response, responses=FILE)
def export_contract(
    app: Wiring,
    key: Editor,
    contract: str,
    format: Literal["csv", "xlsx"] = "csv",
    table: Literal["specification", "history"] = "specification",
    as_of: AsOf = None,
) -> Response:
    if table == "history":
        return download(app.ledger.export_history(contract, format), f"history.{format}")
    return download(app.ledger.export(contract, format, as_of=as_of), f"specification.{format}")


async def _content(file: UploadFile) -> tuple[str, bytes]:
    return file.filename or "document", await file.read()


async def _slowly(task: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(task, limiter=_readers)
