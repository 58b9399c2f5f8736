"""`control-layer contract statement` and `contract changes`: what is owed, and why."""

import datetime
from pathlib import Path
from typing import Annotated

import typer

from control_layer._cli import billing_report as report
from control_layer._cli.commands.contract import date_option, open_ledger, table_format
from control_layer._cli.output import JsonOption, print_json, print_note
from control_layer._cli.saving import ReplaceFile, save
from control_layer._language.messages import Message

app = typer.Typer()

OneOrAll = Annotated[str | None, typer.Argument(metavar="[CONTRACT]", help="Left out, all.")]
Customer = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Words of the customer's name, or a tax id.")
]


@app.command()
def statement(
    month: Annotated[str, typer.Argument(metavar="YYYY-MM")],
    contract: OneOrAll = None,
    customer: Customer = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Ends in .csv or .xlsx.")
    ] = None,
    replace: ReplaceFile = False,
    as_json: JsonOption = False,
) -> None:
    """Show what is owed for a month: net, VAT and gross, line by line."""
    from control_layer.contracts._tables.exporting import statement_table

    format = table_format(output) if output else None
    found = open_ledger().statement(month, contract, customer=customer)
    if output and format:
        save(output, statement_table(found, format), replace=replace)
        print_note(Message("Wrote {file}.", file=output))
    if as_json:
        print_json(found.to_dict())
    else:
        report.statement(found, with_lines=output is None)


@app.command()
def changes(
    start: Annotated[datetime.date, date_option("The earlier day.", "--from")],
    end: Annotated[datetime.date, date_option("The later day.", "--to")],
    contract: OneOrAll = None,
    customer: Customer = None,
    as_json: JsonOption = False,
) -> None:
    """Explain the difference in the monthly charge between two days, change by change."""
    found = open_ledger().changes(start, end, contract, customer=customer)
    if as_json:
        print_json(found.to_dict())
    else:
        report.changes(found)
