"""`control-layer golden`: the cases that versions are tried on."""

from dataclasses import replace as changed
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_layer._cli.output import JsonOption, print_json, print_note, print_table, print_text
from control_layer._cli.prompt import RoleArgument

if TYPE_CHECKING:
    from control_layer._app import App
    from control_layer.evals import Case

app = typer.Typer(help="The golden cases that versions are tried on.")

Replace = Annotated[bool, typer.Option("--replace", help="Overwrite cases of the same id.")]


@app.command()
def add(
    role: Annotated[
        str | None, typer.Argument(metavar="[ROLE]", help="A document or a call knows its own.")
    ] = None,
    text: Annotated[
        str, typer.Option("--input", help="The case's input.", show_default=False)
    ] = "",
    assignments: Annotated[list[str] | None, typer.Option("--var", metavar="K=V")] = None,
    expected: Annotated[str | None, typer.Option(help="The right answer: JSON, or text.")] = None,
    document: Annotated[
        str | None, typer.Option(metavar="ID", help="From an applied contract document.")
    ] = None,
    call: Annotated[
        str | None, typer.Option(metavar="AUDIT_ID", help="From a call whose content was kept.")
    ] = None,
    case_id: Annotated[str, typer.Option("--id", show_default=False)] = "",
    critical: Annotated[bool, typer.Option("--critical", help="It may never regress.")] = False,
    replace: Replace = False,
    as_json: JsonOption = False,
) -> None:
    """Add one case: typed in, or from a reviewed document or an audited call."""
    if sum(map(bool, (text or assignments, document, call))) != 1:
        raise typer.BadParameter("give one of: --input or --var, --document, --call.")
    from control_layer._app import App
    from control_layer._cli.run import parse_variables
    from control_layer.evals import Case

    wiring = App()
    golden = wiring.evals().golden
    if document:
        own_role, case = wiring.case_from_document(document)
    elif call:
        own_role, case = golden.from_call(call, use_reply=expected is None)
    elif expected is None:
        raise typer.BadParameter("give the right answer as --expected.")
    else:
        own_role, case = (
            None,
            Case(input=text, variables=parse_variables(assignments or []), expected=None),
        )
    if not (role := role or own_role):
        raise typer.BadParameter("give the ROLE that the case is for.")
    value = case.expected if expected is None else _value(wiring, role, expected)
    case = changed(case, id=case_id or case.id, expected=value, critical=critical)
    golden.add(role, [case], replace=replace)
    if as_json:
        print_json({"role": role, **case.to_dict()})
    else:
        print_text(f"The golden set of {role} has the case {case.id}.")


@app.command("import")
def import_cases(
    role: RoleArgument,
    path: Annotated[
        Path, typer.Argument(exists=True, help="JSONL, CSV or a folder of contract chains.")
    ],
    replace: Replace = False,
    as_json: JsonOption = False,
) -> None:
    """Add the cases of a file, all or none."""
    from control_layer._app import App
    from control_layer.evals._comparison import counted

    wiring = App()
    golden = wiring.evals().golden
    cases = golden.read(role, path)
    stored = golden.add(role, cases, replace=replace)
    if wiring.registry.active(role) is None:
        print_note(f"The role {role} has no prompt yet. Is it spelt right?")
    if as_json:
        print_json({"role": role, "imported": len(stored), "unchanged": len(cases) - len(stored)})
    else:
        print_text(
            f"Imported {counted(len(stored), 'case')}; {len(cases) - len(stored)} unchanged."
        )


@app.command("list")
def list_cases(
    role: Annotated[str | None, typer.Argument(metavar="[ROLE]")] = None,
    as_json: JsonOption = False,
) -> None:
    """List a role's cases, or the size of each set."""
    from control_layer._app import App

    golden = App().evals().golden
    cases = golden.cases(role) if role else []
    sizes = {} if role else golden.sizes()
    if as_json:
        print_json(
            [case.to_dict() for case in cases]
            or [{"role": r, "cases": n} for r, n in sizes.items()]
        )
    elif cases:
        print_table(["Id", "Critical", "Input", "Expected"], map(_in_brief, cases))
    elif sizes:
        print_table(["Role", "Cases"], sizes.items())
    else:
        print_note("No cases. Try: control-layer golden import ROLE FILE")


@app.command()
def export(
    role: RoleArgument,
    file: Annotated[
        Path | None, typer.Argument(dir_okay=False, help="Left out, it is printed.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a role's cases as JSONL."""
    from control_layer._app import App
    from control_layer._core.errors import NotFoundError
    from control_layer._core.reply import write_json

    if not (cases := [case.to_dict() for case in App().evals().golden.cases(role)]):
        raise NotFoundError(f"The role {role!r} has no golden cases.")
    lines = "\n".join(map(write_json, cases))
    if file:
        file.write_text(f"{lines}\n", "utf-8")
    if as_json:
        print_json(cases)
    else:
        print_text(f"Wrote {len(cases)} cases to {file}." if file else lines)


@app.command()
def remove(
    role: RoleArgument,
    case_id: Annotated[str, typer.Argument(metavar="CASE")],
    as_json: JsonOption = False,
) -> None:
    """Take a case out of a set. Runs that saw it keep their copy."""
    from control_layer._app import App

    App().evals().golden.remove(role, case_id)
    if as_json:
        print_json({"role": role, "removed": case_id})
    else:
        print_text(f"Removed {case_id}.")


def _value(wiring: "App", role: str, written: str) -> Any:
    from control_layer.evals._cells import expected_value

    return expected_value(written, wiring.registry.active(role))


def _in_brief(case: "Case") -> list[str]:
    from textwrap import shorten

    from control_layer._core.values import as_text

    shown = (
        shorten(as_text(value), 60, placeholder="…")
        for value in (case.input or case.variables, case.expected)
    )
    return [case.id, "yes" if case.critical else "", *shown]
