"""`control-layer contract ingest` and `contract edit`: many files at once, and whose each is."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from control_layer._cli import contract_report as report
from control_layer._cli.commands.contract import ContractName, TextEncoding, open_ledger
from control_layer._cli.options import By, Model
from control_layer._cli.output import JsonOption, print_json, print_note
from control_layer._language.messages import Message, translated

app = typer.Typer()

_NOTE_SECONDS = 10


def _stated(meaning: str, *names: str, metavar: str = "TEXT") -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


@app.command()
def edit(
    contract: ContractName,
    name: Annotated[str | None, _stated("Rename it. Its history goes with it.")] = None,
    number: Annotated[str | None, _stated("The contract's number.")] = None,
    date: Annotated[str | None, _stated("The day of signing.", metavar="DATE")] = None,
    customer: Annotated[str | None, _stated("The customer's name.")] = None,
    tax_id: Annotated[str | None, _stated("The customer's ИНН, or another tax id.")] = None,
    currency: Annotated[str | None, _stated("Where no document names it.", metavar="CODE")] = None,
    vat: Annotated[str | None, _stated("'included' or 'excluded', where none says.")] = None,
    vat_rate: Annotated[str | None, _stated("Where none gives it.", metavar="PERCENT")] = None,
    as_json: JsonOption = False,
) -> None:
    """Rename a contract, or state what its documents do not. An empty value clears one."""
    if {name, number, date, customer, tax_id, currency, vat, vat_rate} == {None}:
        raise typer.BadParameter(Message("give something to change, such as --customer."))
    edited = open_ledger().edit(
        contract,
        name=name,
        number=number,
        date=date,
        customer=customer,
        tax_id=tax_id,
        currency=currency,
        vat_basis=vat,
        vat_rate=vat_rate,
    )
    if as_json:
        print_json(edited.to_dict())
    else:
        report.contract(edited)


@app.command()
def ingest(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", exists=True, file_okay=False)],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan. Ask no model, and store nothing.")
    ] = False,
    concurrency: Annotated[int, typer.Option(min=1, help="Contracts read at a time.")] = 4,
    encoding: TextEncoding = None,
    model: Model = None,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Find each file's contract, and read them all in order. To resume, run it again."""
    with _progress() as on_progress:
        files = open_ledger(model).ingest(
            folder,
            dry_run=dry_run,
            concurrency=concurrency,
            encoding=encoding,
            by=by,
            on_progress=on_progress,
        )
    statuses = {it.status for it in files}
    if as_json:
        print_json([it.to_dict() for it in files])
    else:
        report.ingested(files)
    if dry_run:
        print_note(Message("Dry run, nothing stored."))
    elif statuses & {"held", "failed"}:
        print_note(Message("Next: control-layer contract {step}", step="review"))
    if "failed" in statuses and not dry_run:
        raise typer.Exit(1)


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. A log gets a line now and then, since this may run for hours."""
    from control_layer._cli.progress import progress_bar

    noted_at, noted = time.monotonic(), ""

    def note(step: str, done: int, total: int) -> None:
        nonlocal noted_at, noted
        if step != noted or time.monotonic() - noted_at >= _NOTE_SECONDS:
            noted_at, noted = time.monotonic(), step
            print_note(Message("{step}: {done} of {total}", step=step, done=done, total=total))

    with progress_bar() as bar:
        show = bar if sys.stderr.isatty() else note
        yield lambda step, done, total: show(translated(step), done, total)
