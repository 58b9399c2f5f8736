"""`control-layer contract`: documents in, a specification and its history out."""

import datetime
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from control_layer._cli import contract_report as report
from control_layer._cli.options import By, Limit, Model, Note, pairs
from control_layer._cli.output import JsonOption, print_json, print_note, print_text
from control_layer._cli.saving import ReplaceFile, save
from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message, ngettext
from control_layer._language.typed import read_number

if TYPE_CHECKING:
    from control_layer.contracts import Ledger, Outcome

app = typer.Typer(help="Contracts and their amendments in, a traceable specification out.")


def _date(written: str) -> datetime.date | None:
    from control_layer.contracts._base import day_of

    try:
        return day_of(written)
    except ConfigurationError as error:
        raise typer.BadParameter(str(error)) from None


def date_option(meaning: str, *names: str) -> Any:
    return typer.Option(*names, parser=_date, metavar="DATE", help=meaning)


Day = datetime.date | None
ContractName = Annotated[str, typer.Argument(metavar="CONTRACT")]
DocumentId = Annotated[str, typer.Argument(metavar="DOCUMENT_ID", help="An id or its start.")]
InputFile = Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False)]
AsOf = Annotated[Day, date_option("The specification on this day. Left out, after all events.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the change, and store nothing.")]
OpsFile = Annotated[
    Path | None, typer.Option("--ops", exists=True, dir_okay=False, help="Your own ops, in JSON.")
]
Currency = Annotated[str | None, typer.Option(metavar="CODE", help="The currency, such as RUB.")]
Vat = Annotated[str | None, typer.Option(help="Whether prices have VAT 'included' or 'excluded'.")]
NextModel = Annotated[
    str | None, typer.Option("--model", help="Reads the documents that waited for this one.")
]
TextEncoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of plain text or CSV, such as koi8-r.")
]
Force = Annotated[bool, typer.Option("--force", help="Go on in spite of new doubts.")]


@app.command()
def apply(
    contract: ContractName,
    file: InputFile,
    date: Annotated[Day, date_option("The document's date, for a text that gives none.")] = None,
    encoding: TextEncoding = None,
    dry_run: DryRun = False,
    model: Model = None,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Read a contract or an amendment, and apply it or hold it. A new name starts a contract."""
    outcome = open_ledger(model).apply(
        contract, file, date=date, encoding=encoding, dry_run=dry_run, by=by
    )
    _report(outcome, as_json)
    if outcome.status == "failed":
        raise typer.Exit(1)


@app.command("import")
def import_specification(
    contract: Annotated[str | None, typer.Argument(metavar="[CONTRACT]")] = None,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", exists=True, dir_okay=False)
    ] = None,
    register: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="One table of many contracts."
        ),
    ] = None,
    date: Annotated[Day, date_option("The day it starts. Left out, it has always held.")] = None,
    currency: Currency = None,
    vat: Vat = None,
    sheet: Annotated[str | None, typer.Option(metavar="TITLE", help="The sheet to take.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=TITLE", help="Such as name=Тариф. No title means no column."),
    ] = None,
    default: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="The unit, billing or quantity, where none is."),
    ] = None,
    encoding: TextEncoding = None,
    dry_run: DryRun = False,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Take a table as the opening state of one contract, or of many: CSV, XLSX, XLS or ODS."""
    from control_layer.contracts import TableOptions

    options: dict[str, Any] = {"date": date, "currency": currency, "vat_basis": vat, "by": by}
    options["options"] = TableOptions(
        sheet=sheet,
        columns=pairs(column, "--column"),
        defaults=pairs(default, "--default"),
        encoding=encoding,
    )
    if register and contract is None:
        made = open_ledger().import_register(register, dry_run=dry_run, **options)
        _present(made, report.imported, as_json)
    elif contract is not None and file and not register:
        outcome = open_ledger().import_specification(contract, file, dry_run=dry_run, **options)
        _report(outcome, as_json)
    else:
        raise typer.BadParameter(Message("give CONTRACT and FILE, or else --register FILE."))


@app.command()
def show(contract: ContractName, as_of: AsOf = None, as_json: JsonOption = False) -> None:
    """Show the specification, with its monthly and one-time totals."""
    ledger = open_ledger()
    specification = ledger.show(contract, as_of=as_of)
    if as_json:
        print_json(specification.to_dict())
    else:
        report.specification(specification)
    _warn_of_what_waits(ledger, contract)


@app.command()
def history(contract: ContractName, limit: Limit = None, as_json: JsonOption = False) -> None:
    """List the events, oldest first, each with the words that it rests on."""
    ledger = open_ledger()
    _present(ledger.history(contract, limit=limit), report.events, as_json)
    _warn_of_what_waits(ledger, contract)


@app.command("list")
def list_contracts(
    contract: Annotated[str | None, typer.Argument(metavar="[CONTRACT]")] = None,
    search: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Words of the name, number, date, customer or tax id."),
    ] = None,
    limit: Limit = None,
    as_json: JsonOption = False,
) -> None:
    """List the contracts, or one contract's documents, newest first."""
    if contract is not None and search is not None:
        raise typer.BadParameter(Message("--search does not go with CONTRACT."))
    ledger = open_ledger()
    if contract is None:
        found = ledger.contracts(search=search, limit=limit)
        _present(found, partial(report.contracts, searched=bool(search)), as_json)
    else:
        _present(ledger.documents(contract, limit=limit), report.documents, as_json)


@app.command()
def review(
    subject: Annotated[str | None, typer.Argument(metavar="[CONTRACT or DOCUMENT_ID]")] = None,
    as_json: JsonOption = False,
) -> None:
    """List what waits for a person, or show what approving one document would do today."""
    from control_layer._app import App

    ledger = App().ledger
    try:
        documents = ledger.queue(subject, limit=None, before=None)
    except NotFoundError:
        assert subject is not None
        return _report(ledger.review(subject), as_json)
    questions = ledger.questions(subject)[::-1]
    if not as_json:
        return report.queue(documents, questions)
    return print_json(
        {
            "documents": [document.to_dict() for document in documents],
            "questions": [question.to_dict() for question in questions],
        }
    )


@app.command()
def document(
    document_id: DocumentId,
    original: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Save the file as it was sent, to here.")
    ] = None,
    replace: ReplaceFile = False,
    as_json: JsonOption = False,
) -> None:
    """Show a stored document. --json adds every request and raw reply."""
    ledger = open_ledger()
    found, text = ledger.document(document_id), ledger.text(document_id)
    if original:
        save(original, ledger.original(found.id), replace=replace)
    if as_json:
        print_json(found.to_dict() | {"text": text, "calls": ledger.calls(found.id)})
    else:
        report.document(found, text)


@app.command()
def approve(
    document_id: DocumentId,
    ops: OpsFile = None,
    edit: Annotated[bool, typer.Option("--edit", help="Correct the ops in $EDITOR.")] = False,
    take: Annotated[
        Literal["first", "second"] | None, typer.Option(help="Which reading, where they differ.")
    ] = None,
    expect: Annotated[
        str | None, typer.Option(metavar="AUDIT_ID", help="Refuse if it was read again since this.")
    ] = None,
    currency: Currency = None,
    vat: Vat = None,
    force: Force = False,
    model: NextModel = None,
    note: Note = "",
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Apply a held document, as proposed or with your corrections."""
    from control_layer._cli.editor import edited
    from control_layer._core.reply import write_json
    from control_layer._documents.text_files import read_file
    from control_layer.contracts._review import taking

    ledger = open_ledger(model)
    reviewed = ledger.document(document_id)
    proposed = taking(reviewed, take).proposal
    data = proposed.to_dict() if proposed else {"mode": "patch", "ops": []}
    written = read_file(ops) if ops else None
    with ExitStack() as stack:
        if edit:
            written = stack.enter_context(edited(written or write_json(data, indent=2)))
        outcome = ledger.approve(
            document_id,
            None
            if written is None
            else _json(written, Message("The edited text") if edit else str(ops)),
            take=take,
            expect=expect or (reviewed.audit_id if edit else None),
            currency=currency,
            vat_basis=vat,
            force=force,
            note=note,
            by=by,
        )
    _report(outcome, as_json)
    _warn_of_what_waits(ledger, outcome.contract)


@app.command()
def reread(document_id: DocumentId, model: Model = None, as_json: JsonOption = False) -> None:
    """Read a waiting document again, with the prompts that are active now."""
    outcome = open_ledger(model).reread(document_id)
    _report(outcome, as_json)
    if outcome.status == "failed":
        raise typer.Exit(1)


@app.command()
def reject(
    document_id: DocumentId,
    model: NextModel = None,
    note: Note = "",
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Turn down a document that is not applied. It may be sent again."""
    ledger = open_ledger(model)
    _report(outcome := ledger.reject(document_id, note=note, by=by), as_json)
    _warn_of_what_waits(ledger, outcome.contract)


@app.command()
def undo(
    document_id: DocumentId, note: Note = "", by: By = None, as_json: JsonOption = False
) -> None:
    """Reverse an applied document or, given a question's id, its answer."""
    _report(open_ledger().undo(document_id, note=note, by=by), as_json)


@app.command()
def remove(contract: ContractName, as_json: JsonOption = False) -> None:
    """Take a mistyped name off the list, once its documents are undone or rejected."""
    open_ledger().remove(contract)
    if as_json:
        print_json({"contract": contract, "removed": True})
    else:
        print_text(Message("Removed {contract}.", contract=contract))


@app.command()
def measure(
    folder: Annotated[
        Path | None,
        typer.Argument(
            exists=True, file_okay=False, help="Labelled chains. Left out, the samples."
        ),
    ] = None,
    model: Model = None,
    second_model: Model = None,
    as_json: JsonOption = False,
) -> None:
    """Run labelled chains through a scratch ledger, and count the outcomes."""
    ledger = open_ledger(model, second_model)
    measurement = ledger.measure(folder, on_result=None if as_json else report.measured)
    if as_json:
        print_json(measurement.to_dict())
    else:
        report.measurement(measurement)


@app.command()
def resolve(
    question_id: Annotated[str, typer.Argument(metavar="QUESTION_ID", help="An id or its start.")],
    row: Annotated[
        str | None, typer.Option(help="The row meant. Left out, --set adds one.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="Such as quantity=4. May repeat."),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="End the row.")] = False,
    date: Annotated[Day, date_option("The day that the change takes effect.")] = None,
    ops: OpsFile = None,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Close it with no change.")] = False,
    force: Force = False,
    note: Note = "",
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Answer an open question with a change, or dismiss it."""
    from control_layer._documents.text_files import read_file

    if sum(map(bool, (assignments, delete, ops, dismiss))) != 1:
        raise typer.BadParameter(Message("give one of --set, --delete, --ops and --dismiss."))
    if (ops or dismiss) and (row or date):
        raise typer.BadParameter(Message("--row and --date go with --set or --delete."))
    if dismiss:
        return _report(open_ledger().dismiss(question_id, note=note, by=by), as_json)
    answer = _json(read_file(ops), str(ops)) if ops else [_op(row, assignments, date)]
    listed = answer.get("ops", [answer]) if isinstance(answer, dict) else answer
    return _report(
        open_ledger().resolve(question_id, listed, force=force, note=note, by=by), as_json
    )


@app.command()
def export(
    contract: ContractName,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", dir_okay=False, help="Ends in .csv or .xlsx.")
    ],
    as_of: Annotated[Day, date_option("The specification on this day. Left out, today.")] = None,
    events: Annotated[bool, typer.Option("--history", help="The events, not the rows.")] = False,
    replace: ReplaceFile = False,
    as_json: JsonOption = False,
) -> None:
    """Write the specification, or its history, for a spreadsheet."""
    format = table_format(file)
    if events and as_of:
        raise typer.BadParameter(Message("--as-of does not go with --history."))
    ledger = open_ledger()
    if events:
        table = ledger.export_history(contract, format)
    else:
        table = ledger.export(contract, format, as_of=as_of)
    save(file, table, replace=replace)
    if as_json:
        print_json({"contract": contract, "file": str(file)})
    elif events:
        print_text(Message("Wrote {file}.", file=file))
    else:
        day = as_of or datetime.date.today()
        print_text(Message("Wrote {file}, as of {day}.", file=file, day=day))
    _warn_of_what_waits(ledger, contract)


def open_ledger(model: str | None = None, second_model: str | None = None) -> "Ledger":
    from control_layer._app import App
    from control_layer.contracts import Ledger

    return Ledger(model, second_model=second_model, registry=App().registry)


def table_format(file: Path) -> Literal["csv", "xlsx"]:
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise typer.BadParameter(Message("give a FILE that ends in .csv or .xlsx."))
    return "csv" if file.suffix.lower() == ".csv" else "xlsx"


def _warn_of_what_waits(ledger: "Ledger", contract: str) -> None:
    found = ledger.show(contract)
    if found.waiting or found.open_questions:
        print_note(
            Message(
                "Not counted here: {documents} and {questions}. See: control-layer contract review",
                documents=ngettext(
                    "{count} waiting document", "{count} waiting documents", found.waiting
                ),
                questions=ngettext(
                    "{count} open question", "{count} open questions", found.open_questions
                ),
            )
        )


def _op(row: str | None, assignments: list[str] | None, day: Day) -> dict[str, Any]:
    if day is None or not (row or assignments):
        raise typer.BadParameter(Message("a change needs --date, and --delete needs --row."))
    fields = pairs(assignments, "--set")
    for name in fields.keys() & {"quantity", "unit_price"} if current() != ENGLISH else ():
        try:
            fields[name] = f"{read_number(fields[name]):f}"
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
    kind = "DELETE" if not fields else "UPDATE" if row else "ADD"
    op = {"op": kind, "target_id": row, "effective_date": day.isoformat()}
    return op | {"new_name": row and fields.pop("name", None), "fields": fields}


def _json(text: str, name: str) -> Any:
    from control_layer._core.values import load_json

    try:
        data = load_json(text)
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(
            Message(
                "{name} is not JSON: {error}. "
                "It takes no comments, code fences or trailing commas.",
                name=name,
                error=error,
            )
        ) from None
    if not isinstance(data, dict | list):
        raise ConfigurationError(
            Message("{name} must hold {shape}.", name=name, shape='{"mode": …, "ops": […]}')
        )
    return data


def _report(outcome: "Outcome", as_json: bool) -> None:
    if as_json:
        print_json(outcome.to_dict())
    else:
        report.outcome(outcome)
        if outcome.document_id and (step := _next_step(outcome, outcome.document_id[:8])):
            print_note(Message("Next: control-layer contract {step}", step=step))


def _next_step(outcome: "Outcome", id: str) -> str | None:
    approve = f"approve {id} --expect {(outcome.audit_id or '')[:8]}"
    if outcome.status not in ("pending", "held", "failed"):
        return None
    if any(it.code == "nothing_read" for it in outcome.reason_codes):
        return Message("reread {id}, or approve {id} --edit", id=id)
    if outcome.differences:
        return f"{approve} --take first|second"
    if outcome.status == "held":
        return Message("{approve} [--edit], or reject {id}", approve=approve, id=id)
    if outcome.status == "failed":
        return Message(
            "document {id} --json shows the replies. Send it again, or approve {id} --edit", id=id
        )
    return "review"


def _present(records: Sequence[Any], show: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print_json([record.to_dict() for record in records])
    else:
        show(records)
