"""A file comes into the ledger: a document for the model to read, or a table."""

from functools import partial
from typing import Annotated

from fastapi import Form, Request, Response, UploadFile

from control_layer._jobs.queue import Job
from control_layer._language.messages import Message, joined
from control_layer._server import background_jobs
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.files import with_upload
from control_layer._server.pages.contracts import details, preview
from control_layer._server.pages.fields import TypedDay
from control_layer._server.pages.jobs import watch
from control_layer._server.pages.rendering import Text, page_router, redirect, render, url
from control_layer.contracts import Outcome
from control_layer.contracts._records import UNDECIDED

router = page_router("")
router.include_router(preview.router)
router.include_router(details.router)


@router.post("/upload")
async def upload_document(
    request: Request,
    app: Wiring,
    key: Editor,
    file: UploadFile,
    contract: Text = "",
    date: Annotated[TypedDay, Form()] = None,
    encoding: Text = "",
) -> Response:
    submit = partial(
        background_jobs.submit_document,
        app,
        contract,
        date=date,
        encoding=encoding.strip() or None,
        by=key.name,
    )
    return follow(request, await with_upload(file, submit))


@router.post("/documents/{id}/read")
def read_again(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    document = app.ledger.document(id)
    if document.status in UNDECIDED:
        return follow(request, background_jobs.submit_reading(app, document, by=key.name))
    sent, day = (
        (document.filename, app.ledger.original(id)),
        document.date if document.date_given else None,
    )
    return follow(
        request,
        background_jobs.submit_document(app, document.contract, sent, date=day, by=key.name),
    )


@router.post("/import")
async def import_table(
    request: Request, app: Wiring, key: Editor, form: preview.TableForm, contract: Text = ""
) -> Response:
    def take(sent: tuple[str, bytes]) -> tuple[Outcome, list[str]]:
        outcome = app.ledger.import_specification(contract, sent, by=key.name, **form.arguments)
        # An outcome names only what bears on the sums. The page names all that was left out.
        left_out = form.preview(app, sent, register=False).reasons
        return outcome, list(dict.fromkeys([*outcome.reasons, *left_out]))

    outcome, remarks = await with_upload(form.file, take)
    shown = url("contracts", "specification", contract=outcome.contract)
    if outcome.status != "applied":
        said = joined([Message("Nothing was imported."), *outcome.reasons[:1]], " ")
        return redirect(request, shown, said, tone="warn")
    if remarks:
        return render(request, "contracts/imported.html", shown=shown, remarks=remarks)
    return redirect(request, shown, Message("Imported."))


def follow(request: Request, job: Job) -> Response:
    document = url("contracts", "documents", job.arguments["document_id"])
    if job.arguments["_seen_before"]:
        said = Message("This contract has that text already. Here it is.")
        return redirect(request, document, said)
    return watch(request, job, document)
