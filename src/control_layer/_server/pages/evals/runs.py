"""`/evals`: start a run, watch it, read it, and promote on a comparison."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Form, Query, Request, Response

from control_layer._app import DEFAULT_MODEL, App
from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._jobs.queue import Job
from control_layer._language.messages import Message
from control_layer._server import background_jobs
from control_layer._server.http.dependencies import Admin, Editor, Wiring
from control_layer._server.http.disclosure import runs_shown_to
from control_layer._server.http.paging import Paging
from control_layer._server.pages.evals.golden import BRIEF_CHARS
from control_layer._server.pages.formats import named
from control_layer._server.pages.prompts.versions import versions_of
from control_layer._server.pages.refusals import at_field
from control_layer._server.pages.rendering import (
    Number,
    Text,
    Ticked,
    page_router,
    redirect,
    render,
    url,
)
from control_layer._server.pages.verdict import Verdict
from control_layer.evals._briefs import briefs
from control_layer.evals._run import what_is_missing
from control_layer.evals._runner import MAX_REPEATS
from control_layer.evals._scoring.wording import judge_in_words, set_aside
from control_layer.evals._search import is_fork
from control_layer.evals._search.store import SearchStore
from control_layer.prompts._starter import require_written

router = page_router("/evals")

_Repeats = Annotated[int, Form(ge=1, le=MAX_REPEATS)]

_RECENT_JOBS = 8
_RECENT_RUNS = 10
_JOB_TITLES: dict[str, Callable[[str], str]] = {
    "eval_run": lambda it: Message("Running {version}", version=it),
    "eval_compare": lambda it: Message("Comparing {version}", version=it),
    "eval_models": lambda it: Message("Comparing models on {version}", version=it),
    "eval_check": lambda _: Message("Checking a draft"),
    "eval_rescore": lambda _: Message("Scoring a run again"),
    "eval_promote": lambda it: Message("Promoting {version}", version=it),
    "eval_improve": lambda _: Message("Searching for a better version"),
}


@router.get("")
def overview(request: Request, app: Wiring, key: Editor, paging: Paging) -> Response:
    sizes = {row["role"]: 0 for row in app.prompts.overview()} | app.golden.sizes()
    runs = app.runs.page(limit=_RECENT_RUNS)
    running = [job for job in app.jobs.recent(status="running") if job.kind in _JOB_TITLES]
    return render(
        request,
        "evals/overview.html",
        page=paging.page(sorted(sizes.items())),
        runs=runs,
        versions=versions_of(app, (run["version_id"] for run in runs)),
        jobs=[(job, _title(app, job)) for job in running],
    )


@router.get("/roles/{role}")
def list_runs(request: Request, app: Wiring, key: Editor, role: str, paging: Paging) -> Response:
    app.prompts.require_role(role)
    page = paging.page(partial(app.runs.page, role))
    jobs = app.jobs.recent(lane=background_jobs.eval_lane(role), limit=_RECENT_JOBS)
    return render(
        request,
        "evals/runs.html",
        role=role,
        page=page,
        versions=versions_of(app, (run["version_id"] for run in page.items)),
        jobs=[(job, _title(app, job)) for job in jobs if job is jobs[0] or not job.finished],
        active=app.registry.active(role),
        has_cases=bool(app.golden.cases(role, limit=1)),
    )


@router.post("")
def start(
    request: Request,
    app: Wiring,
    key: Editor,
    version: Text,
    against: Text = "",
    model: Text = DEFAULT_MODEL,
    repeats: _Repeats = 1,
    fresh: Ticked = False,
) -> Response:
    options: dict[str, Any] = {"model": model, "repeats": repeats, "fresh": fresh, "by": key.name}
    if against:
        return _watch(request, background_jobs.submit_comparison(app, against, version, **options))
    return _watch(request, background_jobs.submit_run(app, version, **options))


@router.post("/models")
def compare_models(
    request: Request,
    app: Wiring,
    key: Editor,
    version: Text,
    first: Text,
    second: Text,
    repeats: _Repeats = 1,
) -> Response:
    if first == second:
        with at_field("second"):
            raise ConfigurationError(Message("Choose two different models."))
    job = background_jobs.submit_models(app, version, [first, second], repeats=repeats, by=key.name)
    return _watch(request, job)


@router.post("/runs/{id}/rescore")
def rescore(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    return _watch(request, background_jobs.submit_rescoring(app, id, by=key.name))


@router.post("/promote")
def promote(
    request: Request,
    app: Wiring,
    key: Admin,
    version: Text,
    expect: Number,
    model: Text = DEFAULT_MODEL,
    repeats: _Repeats = 1,
    accept_unclear: Ticked = False,
) -> Response:
    require_written(app.registry.get(version).body)
    job = background_jobs.submit_promotion(
        app,
        version,
        model=model,
        repeats=repeats,
        accept_unclear=accept_unclear,
        expect=expect,
        by=key.name,
    )
    return _watch(request, job)


@router.post("/roles/{role}/improve")
def improve(
    request: Request,
    app: Wiring,
    key: Editor,
    role: str,
    budget: Annotated[int, Form(ge=1, le=100_000)],
    model: Text = DEFAULT_MODEL,
    change: Annotated[Literal["examples", "wording", "both"], Form()] = "examples",
    rewriter: Text = "",
    fresh: Ticked = False,
) -> Response:
    app.prompts.require_role(role)
    job = background_jobs.submit_improvement(
        app,
        role,
        model=model,
        budget=budget,
        instructions=change != "examples",
        keep_examples=change == "wording",
        rewriter=rewriter if rewriter and change != "examples" else None,
        fresh=fresh,
        by=key.name,
    )
    return _watch(request, job)


@router.get("/jobs/{id}")
def follow(request: Request, app: Wiring, key: Editor, id: str) -> Response:
    """Its progress, and then what it made."""
    job = app.jobs.get(id)
    if job.kind not in _JOB_TITLES:
        raise NotFoundError(Message("That job is not an eval."))
    if job.status != "done":
        return render(request, "evals/job.html", job=job, title=_title(app, job))
    if job.kind in ("eval_run", "eval_rescore"):
        return redirect(request, url("evals", "runs", job.result["id"]))
    old, new = job.result["runs"]
    promotion = job.id if job.kind == "eval_promote" else None
    return redirect(request, url("evals", "compare", old=old, new=new, promotion=promotion))


@router.get("/runs/{id}")
def show_run(request: Request, app: Wiring, key: Editor, id: str, paging: Paging) -> Response:
    run = runs_shown_to(key, app).get(id)
    worst_first = sorted(run.results, key=lambda result: (result.f1, not result.case.critical))
    page = paging.page(worst_first)
    return render(
        request,
        "evals/run.html",
        run=run,
        lacks=what_is_missing(run.missing, run.unscored),
        notes=[set_aside(vars(run)), judge_in_words(run.summary)],
        version=app.registry.get(run.version_id),
        active=app.registry.active(run.role),
        page=page,
        briefs=briefs([result.case.to_dict() for result in page.items], BRIEF_CHARS),
        model=_name_of(app, run.setup["model"]),
    )


@router.get("/pair")
def pair_runs(
    request: Request, key: Editor, v: Annotated[list[str], Query(default_factory=list)]
) -> Response:
    """From the ticked rows of a list."""
    if len(v) != 2:
        raise ConfigurationError(Message("Choose exactly two runs to compare."))
    return redirect(request, url("evals", "compare", old=v[0], new=v[1]))


@router.get("/compare")
def compare(
    request: Request,
    app: Wiring,
    key: Editor,
    old: str,
    new: str,
    paging: Paging,
    promotion: str = "",
) -> Response:
    comparison = runs_shown_to(key, app).compare(old, new)
    verdict, candidate = Verdict(comparison), app.registry.get(comparison.new.version_id)
    outcome = (app.jobs.get(promotion).result or {}) if promotion else {}
    if promotion and not ("refusal" in outcome and outcome["runs"] == [old, new]):
        raise ConflictError(Message("That promotion was not decided on these runs."))
    page = paging.page([*verdict.report["regressed"], *verdict.report["improved"]])
    is_searched = is_fork(candidate.name, candidate.notes)
    return render(
        request,
        "evals/comparison.html",
        verdict=verdict,
        latest_activation=app.prompts.latest_activation(comparison.new.role),
        old=app.registry.get(comparison.old.version_id),
        new=candidate,
        active=app.registry.active(comparison.new.role),
        outcome=outcome,
        partial=app.runs.summary(comparison.new.id)["partial"],
        search_notes=SearchStore(app.prompts.database).notes(candidate) if is_searched else "",
        page=page,
        briefs=briefs(page.items, BRIEF_CHARS),
        model=_name_of(app, comparison.new.setup["model"]),
    )


def _watch(request: Request, job: Job) -> Response:
    return redirect(request, url("evals", "jobs", job.id))


def _title(app: App, job: Job) -> str:
    wanted = job.arguments.get("version") or job.arguments.get("new")
    try:
        name = named(app.registry.get(wanted)) if wanted else ""
    except NotFoundError:
        name = Message("a deleted version")
    return _JOB_TITLES[job.kind](name)


def _name_of(app: App, model: str) -> str:
    """What a request calls the model of a stored run. Empty if the server has no such model."""
    return next((n for n in app.model_names if app.layer_now(None, n).model.name == model), "")
