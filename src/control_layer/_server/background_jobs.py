"""The server's jobs, for the API and the pages alike. Watch one with `app.jobs.get(job.id)`.

Each `submit_*` blocks, and refuses at once what it can. A job's `result` is what the command of
the same name prints with `--json`; that of an eval run has the figures without the cases. An ingest
has none, since `files_of` tells how its files stand, while it runs and afterwards.
"""

import datetime
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from control_layer._app import DEFAULT_MODEL, App
from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._core.reply import write_json
from control_layer._jobs.queue import Job
from control_layer._jobs.stopping import StoppedError
from control_layer._jobs.worker import Report
from control_layer._language.messages import Message, in_every_language, restored
from control_layer._store.keys import digest
from control_layer.contracts import IngestedFile
from control_layer.contracts._archive.methods import CONCURRENCY
from control_layer.contracts._archive.reasons import LeftOut
from control_layer.contracts._records import UNDECIDED, Document, outcome_of
from control_layer.evals._comparison import Promotion
from control_layer.evals._evals import Evaluator, require_inactive, require_one_role
from control_layer.evals._run import Run
from control_layer.evals._run_store import RunStore
from control_layer.evals._search import is_fork
from control_layer.evals._search.course import Aim
from control_layer.prompts import Version

JobKind = Literal[
    "document",
    "ingest",
    "eval_run",
    "eval_compare",
    "eval_promote",
    "eval_improve",
    "eval_models",
    "eval_check",
    "eval_rescore",
]

_RECENT = 200


def contract_lane(contract: str) -> str:
    """Amendments are read in the order in which they came."""
    return f"contract/{contract}"


def eval_lane(role: str) -> str:
    """One eval of a role at a time, so that each can reuse the calls of those before it."""
    return f"eval/{role}"


def submit_document(
    app: App,
    contract: str,
    file: tuple[str, bytes],
    *,
    date: datetime.date | str | None,
    encoding: str | None = None,
    by: str,
) -> Job:
    """Store the file, and queue its reading. `arguments["document_id"]` names the document."""
    document = app.ledger.receive(contract, file, date=date, encoding=encoding, by=by)
    arguments = {
        "contract": document.contract,
        "document_id": document.id,
        "_seen_before": document.status != "pending",
    }
    return app.jobs.add("document", contract_lane(document.contract), arguments, by)


def submit_reading(app: App, document: Document, *, by: str, once: str = "") -> Job:
    """Of a stored document that is pending, held or failed. `once` keeps two occasions apart."""
    arguments = {
        "contract": document.contract,
        "document_id": document.id,
        "_seen_before": document.status not in UNDECIDED,
        "_statuses": [*dict.fromkeys(("pending", document.status))]
        if document.status in UNDECIDED
        else [],
        "_once": once,
    }
    return app.jobs.add("document", contract_lane(document.contract), arguments, by)


def submit_archive(app: App, files: list[tuple[str, bytes]], *, by: str) -> Job:
    """Place and store the files, and queue the reading of them all."""
    received = [
        {
            "file": it.file,
            "status": it.status,
            "document_id": it.document_id,
            "why": [[reason.code, reason.params] for reason in it.reason_codes]
            if it.status in ("unplaced", "duplicate")
            else [],
            "causes": [
                in_every_language(why.params["cause"])
                for why in it.reason_codes
                if why.code == "unreadable"
            ],
        }
        for it in app.ledger.receive_archive(files, by=by)
    ]
    return app.jobs.add("ingest", "ingest", {"files": len(received), "_files": received}, by)


def files_of(app: App, job: Job) -> list[IngestedFile]:
    """Those of an ingest, as they stand now."""
    if job.kind != "ingest":
        raise NotFoundError(Message("The job {id} is not an ingest.", id=job.id[:8]))
    return app.ledger.as_they_stand(
        [
            IngestedFile(
                file=it["file"],
                status=it["status"],
                document_id=it["document_id"],
                reason_codes=_why_left_out(it),
            )
            for it in job.arguments["_files"]
        ]
    )


def _why_left_out(file: dict[str, Any]) -> list[Any]:
    said = {"cause": restored(causes[0])} if (causes := file.get("causes")) else {}
    return [LeftOut[code](**params | said) for code, params in file["why"]]


def submit_due(app: App) -> None:
    """Documents whose turn has come, and those to try again after an outage."""
    app.ledger.hand_over_due(
        lambda it, due: submit_reading(app, it, by=it.received_by, once=due.isoformat())
    )


def submit_run(
    app: App,
    version: str,
    *,
    model: str = DEFAULT_MODEL,
    repeats: int = 1,
    fresh: bool = False,
    by: str,
) -> Job:
    found = app.registry.get(version)
    arguments = {"version": found.id, "repeats": repeats, "fresh": fresh}
    return _submit_eval(app, "eval_run", found.role, model, arguments, by)


def submit_comparison(
    app: App,
    old: str,
    new: str,
    *,
    model: str = DEFAULT_MODEL,
    repeats: int = 1,
    fresh: bool = False,
    by: str,
) -> Job:
    first, second = app.registry.get(old), app.registry.get(new)
    require_one_role(first, second)
    arguments = {"old": first.id, "new": second.id, "repeats": repeats, "fresh": fresh}
    return _submit_eval(app, "eval_compare", first.role, model, arguments, by)


def submit_models(
    app: App, version: str, models: list[str], *, repeats: int = 1, fresh: bool = False, by: str
) -> Job:
    found = app.registry.get(version)
    if len(set(map(app.model_named, models))) != 2:
        raise ConfigurationError(Message("Choose two different models."))
    arguments = {"version": found.id, "models": models, "repeats": repeats, "fresh": fresh}
    return _submit_eval(app, "eval_models", found.role, models[0], arguments, by)


def submit_check(
    app: App, role: str, *, model: str = DEFAULT_MODEL, by: str, **draft_and_options: Any
) -> Job:
    """The arguments are those of `Evals.check`."""
    return _submit_eval(app, "eval_check", role, model, draft_and_options, by)


def submit_rescoring(app: App, run: str, *, fresh: bool = False, by: str) -> Job:
    found = app.runs.summary(run)
    arguments = {"run_id": found["id"], "fresh": fresh}
    return _submit_eval(app, "eval_rescore", found["role"], DEFAULT_MODEL, arguments, by)


def submit_promotion(
    app: App,
    version: str,
    *,
    model: str = DEFAULT_MODEL,
    repeats: int = 1,
    fresh: bool = False,
    accept_unclear: bool = False,
    expect: str | int | None = None,
    by: str,
) -> Job:
    """It may activate the version, so it is for admins."""
    found = app.registry.get(version)
    require_inactive(found, app.registry.active(found.role))
    arguments = {
        "version": found.id,
        "repeats": repeats,
        "fresh": fresh,
        "accept_unclear": accept_unclear,
        "_expect": app.prompts.latest_activation(found.role, expect),
    }
    return _submit_eval(app, "eval_promote", found.role, model, arguments, by)


def submit_improvement(
    app: App,
    role: str,
    *,
    model: str = DEFAULT_MODEL,
    budget: int = 200,
    max_examples: int = 8,
    instructions: bool = False,
    keep_examples: bool = False,
    rewriter: str | None = None,
    fresh: bool = False,
    by: str,
) -> Job:
    aim = Aim(budget, max_examples, instructions, keep_examples, rewriter is not None)
    aim.require_budget(app.settings.config.max_attempts)
    if rewriter is not None:
        app.model_named(rewriter)
    arguments = {
        "budget": budget,
        "max_examples": max_examples,
        "instructions": instructions,
        "keep_examples": keep_examples,
        "rewriter": rewriter,
        "fresh": fresh,
    }
    return _submit_eval(app, "eval_improve", role, model, arguments, by)


def perform(app: App, job: Job, report: Report) -> Any:
    """Safe to call again for a job whose worker died at any point."""
    if job.kind == "document":
        return _read_document(app, job, report)
    if job.kind == "ingest":
        app.ledger.read_archive(files_of(app, job), CONCURRENCY, report)
        return None
    arguments = dict(job.arguments)
    del arguments["role"], arguments["_basis"]
    model = app.model_named(arguments.pop("model"))
    # Any editor may read a job, whoever started it.
    evals = app.evaluator(model, on_progress=report, by=job.created_by, discreet=True)
    return _EVALS[job.kind](app, job, evals, arguments)


def _submit_eval(
    app: App, kind: JobKind, role: str, model: str, arguments: dict[str, Any], by: str
) -> Job:
    app.model_named(model)
    if not (cases := app.golden.cases(role)) and kind != "eval_rescore":
        raise ConflictError(
            Message("The role {role!r} has no golden cases. Add or import some first.", role=role)
        )
    # A running job has read these. Once they change, it cannot stand in for a new request.
    active = app.registry.active(role)
    basis = digest(write_json([active and active.id, *(case.to_dict() for case in cases)]))[:16]
    given = {"role": role, "model": model, **arguments, "_basis": basis}
    return app.jobs.add(kind, eval_lane(role), given, by)


def _read_document(app: App, job: Job, report: Report) -> dict[str, Any]:
    document_id = job.arguments["document_id"]
    report(Message("Reading the document"), 0, 1)
    # Only as it was when the job was asked for, and not once more after a worker's death.
    statuses = job.arguments.get("_statuses") if job.starts == 1 else None
    outcome = app.ledger.read(document_id, statuses or ["pending"])
    if outcome.status == "duplicate" and not job.arguments["_seen_before"]:
        # An earlier start of this job settled it, and died before it could say so.
        document = app.ledger.document(document_id)
        if document.status == "held":
            return app.ledger.review(document_id).to_dict()
        events = [e for e in app.ledger.history(document.contract) if e.document_id == document_id]
        outcome = replace(outcome_of(document, []), changes=list(events))
    return outcome.to_dict()


def _run(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    return _figures_of(app, evals.run(**arguments))


def _rescore(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    return _figures_of(app, evals.rescore(**arguments))


def _figures_of(app: App, run: Run) -> dict[str, Any]:
    return dict(RunStore(app.prompts, discreet=True).summary(run.id))


def _models(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    models = list(map(app.model_named, arguments.pop("models")))
    return evals.compare_models(**arguments, models=models).to_dict()


def _check(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    return evals.check(job.arguments["role"], **arguments).to_dict()


def _compare(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    return evals.compare(**arguments).to_dict()


def _promote(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    assert job.started_at is not None
    # If an earlier start activated it, a second one must not undo a rollback made since.
    for line in app.registry.history(job.arguments["role"], limit=_RECENT):
        ours = (line.kind, line.version_id) == ("promotion", arguments["version"])
        if ours and line.evidence and line.activated_at >= job.started_at:
            return Promotion(app.runs.compare(*line.evidence["runs"]), "").to_dict()
    # A job that does not say what it was decided against is refused.
    expect = arguments.pop("_expect", 0)
    return evals.promote(**arguments, expect=expect).to_dict()


def _improve(app: App, job: Job, evals: Evaluator, arguments: dict[str, Any]) -> dict[str, Any]:
    role = job.arguments["role"]
    if job.starts > 1:
        _discard_forks(app, job)
    if arguments.get("rewriter"):
        arguments["rewriter"] = app.model_named(arguments["rewriter"])
    try:
        return evals.improve(role, **arguments).to_dict()
    except StoppedError:
        _discard_forks(app, job)
        raise


def _discard_forks(app: App, job: Job) -> None:
    for version in app.registry.list(job.arguments["role"], limit=_RECENT):
        if _left_by(job, version):
            _discard(app, version)


def _left_by(job: Job, version: Version) -> bool:
    assert job.started_at is not None
    is_its = version.created_by == job.created_by and version.created_at > job.started_at
    return is_its and is_fork(version.name, version.notes)


def _discard(app: App, version: Version) -> None:
    try:
        app.registry.delete(version.id)
    except ConflictError:
        said = Message("The search had made {version}, which is now in use.", version=version.label)
        raise ConflictError(said) from None


_EVALS: dict[str, Callable[[App, Job, Evaluator, dict[str, Any]], dict[str, Any]]] = {
    "eval_run": _run,
    "eval_compare": _compare,
    "eval_promote": _promote,
    "eval_improve": _improve,
    "eval_models": _models,
    "eval_check": _check,
    "eval_rescore": _rescore,
}
