"""Shows a batch: a progress bar while it runs, a summary when it ends."""

import asyncio
import sys
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from control_layer._cli.output import print_json, print_note, print_text
from control_layer._jobs.batch import Batch, BatchSummary


def run_batch(batch: Batch, output: Path, *, concurrency: int, as_json: bool) -> bool:
    """True if every row has a value."""
    with Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[failed]} failed"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        disable=not sys.stderr.isatty(),
        transient=True,
    ) as progress:
        bar = progress.add_task("", total=len(batch.rows), failed=0)

        def advance(so_far: BatchSummary) -> None:
            progress.update(bar, completed=so_far.ok + so_far.failed, failed=so_far.failed)

        summary = asyncio.run(batch.run(output, concurrency=concurrency, on_progress=advance))
    if as_json:
        print_json(asdict(summary))
    else:
        reused = f", {summary.reused} from an earlier run" if summary.reused else ""
        print_text(
            f"{summary.ok} of {summary.total} rows ok, {summary.failed} failed{reused}. "
            f"Results are in {summary.output}."
        )
    for mode, count in summary.failures.items():
        print_note(f"{count} failed with {mode}. The first: {summary.first_messages[mode]}")
    if summary.retryable:
        print_note("Run the same command again to retry the rows that the provider failed.")
    return not summary.failed
