"""`/api/jobs`: evals and documents, from the queue to their result."""

from fastapi import Response

from control_layer._jobs.queue import Job
from control_layer._server.api import shapes
from control_layer._server.api.routing import Page, Paging, router_for
from control_layer._server.dependencies import Editor, Wiring
from control_layer._server.responses import JsonResponse

router = router_for("/api/jobs", "Jobs")


def accepted(job: Job) -> Response:
    return JsonResponse(job.to_dict(), 202, {"location": f"/api/jobs/{job.id}"})


@router.get("", response_model=Page[shapes.Job])
def list_jobs(
    app: Wiring,
    key: Editor,
    paging: Paging,
    kind: shapes.JobKind | None = None,
    status: shapes.JobStatus | None = None,
) -> Response:
    """Newest first."""
    found = app.jobs.recent(kind=kind, status=status, limit=paging.wanted, before=paging.cursor)
    return paging.page(found, lambda job: job.id)


@router.get("/{id}", response_model=shapes.Job)
def get_job(app: Wiring, key: Editor, id: str) -> Response:
    """Poll until `finished_at` is set."""
    return JsonResponse(app.jobs.get(id).to_dict())


@router.post("/{id}/cancel", response_model=shapes.Job)
def cancel_job(app: Wiring, key: Editor, id: str) -> Response:
    """A running job stops at its next step. If it has none left, it still ends as `done`."""
    return JsonResponse(app.jobs.cancel(id, key.name).to_dict())
