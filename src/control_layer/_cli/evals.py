"""`control-layer eval`: try versions on a golden set, and activate only a better one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_layer._cli.output import JsonOption, print_json, print_note, print_table, print_text
from control_layer._cli.prompt import RoleArgument, VersionArgument

if TYPE_CHECKING:
    from control_layer.evals import Evals

app = typer.Typer(help="Try prompt versions on a golden set, and activate only a better one.")

Golden = Annotated[
    Path | None,
    typer.Option(
        exists=True, help="JSONL, CSV or a folder of contract chains, not the stored set."
    ),
]
Model = Annotated[str | None, typer.Option(help="The model to try it on.")]
Repeats = Annotated[int, typer.Option(min=1, max=100, help="Samples of each case.")]
Concurrency = Annotated[int, typer.Option(min=1, max=1000, help="Calls at a time.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Reuse no earlier samples.")]


def _writable(path: Path | None) -> Path | None:
    """Found out now, and not after a version was activated."""
    if path:
        path.open("a").close()
    return path


Markdown = Annotated[
    Path | None,
    typer.Option(dir_okay=False, callback=_writable, help="Also append the summary to this file."),
]


@app.command()
def run(
    version: VersionArgument,
    golden: Golden = None,
    model: Model = None,
    repeats: Repeats = 1,
    concurrency: Concurrency = 8,
    fresh: Fresh = False,
    markdown: Markdown = None,
    as_json: JsonOption = False,
) -> None:
    """Score one version. Exits 1 if the run is incomplete; running it again resumes."""
    from control_layer._cli.eval_report import run_report

    with _evals(model, concurrency) as evals:
        result = evals.run(version, golden, repeats=repeats, fresh=fresh).to_dict()
    _finish(result, run_report(result), markdown, as_json, succeeded=result["complete"])


@app.command()
def compare(
    old: VersionArgument,
    new: VersionArgument,
    golden: Golden = None,
    model: Model = None,
    repeats: Repeats = 1,
    concurrency: Concurrency = 8,
    fresh: Fresh = False,
    markdown: Markdown = None,
    as_json: JsonOption = False,
) -> None:
    """Is the second version better than the first? Exits 1 only if a run is incomplete."""
    from control_layer._cli.eval_report import comparison_report

    with _evals(model, concurrency) as evals:
        result = evals.compare(old, new, golden, repeats=repeats, fresh=fresh).to_dict()
    _finish(result, comparison_report(result), markdown, as_json, succeeded=result["complete"])


@app.command()
def promote(
    version: VersionArgument,
    accept_unclear: Annotated[
        bool, typer.Option("--accept-unclear", help="Allow a higher score that is not proved.")
    ] = False,
    golden: Golden = None,
    model: Model = None,
    repeats: Repeats = 1,
    concurrency: Concurrency = 8,
    fresh: Fresh = False,
    markdown: Markdown = None,
    as_json: JsonOption = False,
) -> None:
    """Activate a version if it beats the active one. Exits 0 only if it was activated."""
    from control_layer._cli.eval_report import comparison_report

    with _evals(model, concurrency) as evals:
        promotion = evals.promote(
            version, golden, repeats=repeats, fresh=fresh, accept_unclear=accept_unclear
        )
    result = promotion.to_dict()
    outcome = "Activated." if promotion.activated else f"Not activated. {promotion.refusal}"
    _finish(
        result, comparison_report(result, outcome), markdown, as_json, succeeded=promotion.activated
    )


@app.command()
def improve(
    role: RoleArgument,
    budget: Annotated[int, typer.Option(min=1, help="Calls to spend on the search.")] = 200,
    examples: Annotated[int, typer.Option(min=1, max=100, help="At most this many.")] = 8,
    golden: Golden = None,
    model: Model = None,
    concurrency: Concurrency = 8,
    markdown: Markdown = None,
    as_json: JsonOption = False,
) -> None:
    """Search the golden set for good examples, and save them as a fork. Activates nothing."""
    from control_layer._cli.eval_report import comparison_report

    with _evals(model, concurrency) as evals:
        improvement = evals.improve(role, golden, budget=budget, examples=examples)
    result, fork = improvement.to_dict(), improvement.version
    outcome = f"Saved as {fork.label}, and judged on cases that the search never saw."
    _finish(
        result, comparison_report(result, outcome), markdown, as_json, succeeded=result["complete"]
    )


@app.command("list")
def list_runs(
    role: Annotated[str | None, typer.Argument(metavar="[ROLE]")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6)] = 50,
    as_json: JsonOption = False,
) -> None:
    """List stored runs, newest first."""
    with _evals() as evals:
        runs = evals.runs(role, limit=limit)
    if as_json:
        print_json(runs)
    elif not runs:
        print_note("No runs yet. Try: control-layer eval run VERSION")
    else:
        print_table(
            ["Run", "Started (UTC)", "Role", "Version", "Model", "Cases", "F1"],
            (
                [
                    run["id"][:8],
                    run["started_at"][:16].replace("T", " "),
                    run["role"],
                    run["version_id"][:8],
                    run["setup"]["model"],
                    run.get("cases", ""),
                    f"{run['f1']:.3f}"
                    if run["complete"]
                    else f"incomplete, {run['done']} of {run['total']}",
                ]
                for run in runs
            ),
        )


@app.command()
def show(
    run_id: Annotated[str, typer.Argument(metavar="RUN")], as_json: JsonOption = False
) -> None:
    """Show a stored run."""
    from control_layer._cli.eval_report import run_report

    with _evals() as evals:
        result = evals.get(run_id).to_dict()
    _finish(result, run_report(result), None, as_json, succeeded=True)


@contextmanager
def _evals(model: str | None = None, concurrency: int = 8) -> Iterator["Evals"]:
    from control_layer._app import App
    from control_layer._cli.progress import progress_bar

    with progress_bar() as advance:
        yield App().evals(model, concurrency=concurrency, on_progress=advance)


def _finish(
    result: dict[str, Any], report: str, markdown: Path | None, as_json: bool, *, succeeded: bool
) -> None:
    if markdown:
        with markdown.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{report}\n\n")
    if as_json:
        print_json(result)
    else:
        print_text(report)
    raise typer.Exit(0 if succeeded else 1)
