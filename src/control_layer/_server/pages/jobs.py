"""Watching a job. A page may also show one itself, with the `job` macro."""

from fastapi import Request, Response

from control_layer._jobs.queue import Job
from control_layer._language.messages import Message, translated
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.responses import JsonResponse
from control_layer._server.pages.rendering import (
    Text,
    on_this_site,
    page_router,
    redirect,
    render,
    url,
)

router = page_router("/jobs")

_WAITING = {"queued": Message("Waiting for its turn"), "cancelling": Message("Stopping")}


def watch(request: Request, job: Job, then: str) -> Response:
    """The answer to a form that queued a job: its progress, and when it is done, `then`."""
    return redirect(request, url("jobs", job.id, next=then))


@router.get("/{id}")
def show_job(request: Request, app: Wiring, key: Editor, id: str, next: str = "") -> Response:
    job = app.jobs.get(id)
    if job.status == "done":
        return redirect(request, on_this_site(next))
    section = "evals" if job.kind.startswith("eval_") else "contracts"
    return render(request, "job.html", job=job, section=section)


@router.get("/{id}/progress")
def show_progress(app: Wiring, key: Editor, id: str) -> Response:
    """What `site.js` polls."""
    job = app.jobs.get(id)
    text = job.step or Message("Starting")
    if job.total > 1:
        text = Message("{step}: {done:,} of {total:,}", step=text, done=job.done, total=job.total)
    said = translated(_WAITING.get(job.status, text))
    return JsonResponse(
        {"finished": job.finished, "text": said, "done": job.done, "total": job.total}
    )


@router.post("/{id}/cancel")
def cancel_job(request: Request, app: Wiring, key: Editor, id: str, back: Text = "") -> Response:
    app.jobs.cancel(id, key.name)
    return redirect(request, on_this_site(back))
