"""A file comes into the ledger: a document for the model to read, or a table."""

from functools import partial

from fastapi import Request, Response, UploadFile
from starlette.concurrency import run_in_threadpool

from control_layer._jobs.queue import Job
from control_layer._server import work
from control_layer._server.api.contracts import _content, _slowly
from control_layer._server.dependencies import Editor, Wiring
from control_layer._server.pages.jobs import watch
from control_layer._server.pages.rendering import Text, page_router, redirect, url
from control_layer.contracts._provenance import refuse_namesake

router = page_router("")


@router.post("/upload")
async def upload_document(
    request: Request,
    app: Wiring,
    key: Editor,
    file: UploadFile,
    contract: Text = "",
    date: Text = "",
) -> Response:
    await run_in_threadpool(refuse_namesake, app.ledger, contract)
    sent = await _content(file)
    submit = partial(work.submit_document, app, contract, sent, date=date or None, by=key.name)
    return _follow(request, await _slowly(submit))


@router.post("/documents/{id}/read")
def read_again(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    document = app.ledger.document(id)
    sent = document.filename, app.ledger.original(id)
    job = work.submit_document(app, document.contract, sent, date=document.date, by=key.name)
    return _follow(request, job)


@router.post("/import")
async def import_table(
    request: Request,
    app: Wiring,
    key: Editor,
    file: UploadFile,
    contract: Text = "",
    date: Text = "",
    currency: Text = "",
    vat_basis: Text = "",
) -> Response:
    await run_in_threadpool(refuse_namesake, app.ledger, contract)
    take = partial(
        app.ledger.import_specification,
        contract,
        await _content(file),
        date=date or None,
        currency=currency.strip() or None,
        vat_basis=vat_basis or None,
        by=key.name,
    )
    outcome = await _slowly(take)
    said = " ".join(outcome.reasons) or "Imported."
    return redirect(request, url("contracts", "specification", contract=outcome.contract), said)


def _follow(request: Request, job: Job) -> Response:
    document = url("contracts", "documents", job.arguments["document_id"])
    if job.arguments["seen_before"]:
        return redirect(request, document, "This contract has that text already. Here it is.")
    return watch(request, job, document)
