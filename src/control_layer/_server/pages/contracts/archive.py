"""`/contracts/archive`: a register of contracts, or many documents at once."""

from collections import Counter
from functools import partial

from fastapi import Request, Response, UploadFile

from control_layer._language.messages import Message
from control_layer._server import background_jobs
from control_layer._server.api.archive import with_uploads
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.files import with_upload
from control_layer._server.pages.contracts.preview import TableForm
from control_layer._server.pages.rendering import Ticked, page_router, redirect, render, url
from control_layer.contracts import ImportedContract

router = page_router("/archive")

_RECENT = 10


@router.get("")
def show_archive(request: Request, app: Wiring, key: Editor) -> Response:
    recent = app.jobs.recent(kind="ingest", limit=_RECENT)
    return render(request, "contracts/archive.html", recent=recent)


@router.post("/ingest")
async def ingest_files(
    request: Request, app: Wiring, key: Editor, files: list[UploadFile], dry_run: Ticked = False
) -> Response:
    if dry_run:
        plan = await with_uploads(files, partial(app.ledger.ingest, dry_run=True))
        return render(request, "contracts/archive_plan.html", files=plan)
    job = await with_uploads(files, partial(background_jobs.submit_archive, app, by=key.name))
    return redirect(request, url("contracts", "archive", "ingests", job.id))


@router.get("/ingests/{id}")
def show_ingest(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    job = app.jobs.get(id)
    files = background_jobs.files_of(app, job)
    return render(request, "contracts/ingest.html", job=job, files=files)


@router.post("/register")
async def import_register(
    request: Request, app: Wiring, key: Editor, form: TableForm, dry_run: Ticked = False
) -> Response:
    def take(sent: tuple[str, bytes]) -> tuple[list[ImportedContract], list[str]]:
        made = app.ledger.import_register(sent, dry_run=dry_run, by=key.name, **form.arguments)
        return made, form.preview(app, sent, register=True).reasons

    made, remarks = await with_upload(form.file, take)
    counts = Counter(it.status for it in made)
    said = Message(
        "Contracts imported: {new:,}. Already here: {known:,}.",
        new=counts["applied"],
        known=counts["duplicate"],
    )
    if dry_run or remarks or any(it.reasons for it in made):
        said = Message("Nothing is stored yet.") if dry_run else said
        return render(
            request,
            "contracts/register.html",
            said=said,
            made=made,
            remarks=remarks,
            dry_run=dry_run,
        )
    return redirect(request, "/contracts", said)
