"""`control-layer golden`: the cases that versions are tried on."""

from collections.abc import Iterator
from dataclasses import replace as changed
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

import typer

from control_layer._cli.options import AnyRole, By, Encoding, RoleArgument, Variables, pairs, wiring
from control_layer._cli.output import JsonOption, print_list, print_result
from control_layer._cli.saving import ReplaceFile, save
from control_layer._core.errors import NotFoundError
from control_layer._core.words.forms import counted

app = typer.Typer(help="The golden cases that versions are tried on.")

Replace = Annotated[bool, typer.Option("--replace", help="Overwrite cases of the same id.")]
_IF_TAKEN = "Give another id, or add --replace."


@app.command()
def add(
    role: Annotated[
        str | None, typer.Argument(metavar="[ROLE]", help="A document or a call knows its own.")
    ] = None,
    text: Annotated[
        str, typer.Argument(metavar="[TEXT]", help="The input.", show_default=False)
    ] = "",
    variables: Variables = None,
    expected: Annotated[str | None, typer.Option(help="The right answer: JSON, or text.")] = None,
    document: Annotated[
        str | None, typer.Option(metavar="ID", help="From an applied contract document.")
    ] = None,
    call: Annotated[
        str | None, typer.Option(metavar="AUDIT_ID", help="From a call whose content was kept.")
    ] = None,
    case_id: Annotated[
        str, typer.Option("--id", help="Left out, one is made.", show_default=False)
    ] = "",
    critical: Annotated[bool, typer.Option("--critical", help="It may never regress.")] = False,
    replace: Replace = False,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Add one case: typed in, or from a reviewed document or an audited call."""
    if sum(map(bool, (text or variables, document, call))) != 1:
        raise typer.BadParameter("give one of: ROLE with TEXT or --var, --document, --call.")
    from control_layer._audit.logger import AuditLogger
    from control_layer.evals import Case
    from control_layer.evals._cells import expected_value
    from control_layer.evals._from_call import case_from_call
    from control_layer.evals._golden import if_the_id_is_taken, label_warnings

    wired = wiring()
    if document:
        own_role, case = wired.case_from_document(document)
    elif call:
        *_, last_line = AuditLogger(wired.settings.audit_path, _settings=wired.settings).call(call)
        own_role, case = case_from_call(wired.prompts, last_line, use_reply=expected is None)
    elif expected is None:
        raise typer.BadParameter("give the right answer as --expected.")
    else:
        own_role, case = None, Case(input=text, variables=pairs(variables, "--var"), expected=None)
    if not (role := role or own_role):
        raise typer.BadParameter("give the ROLE that the case is for.")
    if expected is not None:
        case = changed(case, expected=expected_value(expected, wired.registry.active(role)))
    case = changed(case, id=case_id or case.id, critical=critical)
    with if_the_id_is_taken(_IF_TAKEN):
        wired.golden.add(role, [case], replace=replace, by=by)
    said = f"The golden set of {role} has the case {case.id}."
    warnings = label_warnings(wired.prompts, role, [case])
    _print_with(warnings, {"role": role, **case.to_dict()}, said, as_json)


@app.command("import")
def import_cases(
    role: RoleArgument,
    path: Annotated[
        Path, typer.Argument(exists=True, help="JSONL, CSV or a folder of contract chains.")
    ],
    encoding: Encoding = None,
    replace: Replace = False,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Add the cases of a file, all or none."""
    from control_layer.evals._golden import if_the_id_is_taken, label_warnings, read_cases

    wired = wiring()
    cases, left_out = read_cases(wired.prompts, role, path, (), encoding)
    with if_the_id_is_taken(_IF_TAKEN):
        stored = len(wired.golden.add(role, cases, replace=replace, by=by))
    counts = {"role": role, "imported": stored, "unchanged": len(cases) - stored}
    said = f"Imported {counted(stored, 'case')}; {len(cases) - stored} unchanged."
    _print_with([*left_out, *label_warnings(wired.prompts, role, cases)], counts, said, as_json)


@app.command("list")
def list_cases(role: AnyRole = None, as_json: JsonOption = False) -> None:
    """List a role's cases, or the size of each set."""
    golden, if_none = wiring().golden, "No cases. Try: control-layer golden import ROLE FILE"
    if role:
        cases = [case.to_dict() for case in golden.cases(role)]
        print_list(cases, _in_brief(cases), if_none, as_json)
    else:
        sizes = golden.sizes().items()
        rows = ({"Role": name, "Cases": size} for name, size in sizes)
        print_list([{"role": name, "cases": size} for name, size in sizes], rows, if_none, as_json)


@app.command()
def export(
    role: RoleArgument,
    file: Annotated[
        Path | None, typer.Argument(dir_okay=False, help="Left out, it is printed.")
    ] = None,
    replace: ReplaceFile = False,
    as_json: JsonOption = False,
) -> None:
    """Write a role's cases as JSONL."""
    from control_layer._audit.lines import encode_line

    if file and file.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise typer.BadParameter("cases are written as JSONL. Give a FILE that ends in .jsonl.")
    if not (cases := [case.to_dict() for case in wiring().golden.cases(role)]):
        raise NotFoundError(f"The role {role!r} has no golden cases. See `golden list`.")
    lines = b"".join(map(encode_line, cases))
    if file:
        save(file, lines, replace=replace)
    said = f"Wrote {len(cases)} cases to {file}." if file else lines.decode().rstrip()
    print_result(cases, said, as_json)


@app.command()
def remove(
    role: RoleArgument,
    case_id: Annotated[str, typer.Argument(metavar="CASE")],
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Take a case out of a set. Runs that saw it keep their copy."""
    case = wiring().remove_case(role, case_id, by=by)
    print_result({"role": role, **case.to_dict()}, f"Removed {case_id}.", as_json)


def _in_brief(cases: list[dict[str, Any]]) -> Iterator[dict[str, str]]:
    from control_layer._core.values import as_text
    from control_layer.evals._briefs import briefs

    asked = briefs(cases, 60)
    for case in cases:
        yield {
            "Id": case["id"],
            "Critical": "yes" if case.get("critical") else "",
            "Input": asked[case["id"]],
            "Expected": shorten(as_text(case["expected"]), 60, placeholder="…"),
        }


def _print_with(warnings: list[str], result: dict[str, Any], said: str, as_json: bool) -> None:
    text = "\n".join([said, *(f"Warning: {it}" for it in warnings)])
    print_result(result | {"warnings": warnings} if warnings else result, text, as_json)
