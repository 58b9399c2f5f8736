"""`control-layer prompt`: versions of prompts, and which one is active."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_layer._cli.output import JsonOption, print_json, print_note, print_table, print_text

if TYPE_CHECKING:
    from control_layer.prompts import Registry, Version

app = typer.Typer(help="Versions of prompts, and which one is active for each role.")

RoleArgument = Annotated[str, typer.Argument(metavar="ROLE")]
VersionArgument = Annotated[
    str, typer.Argument(metavar="VERSION", help="An id or its start, ROLE/NAME, or ROLE (active).")
]
BodyFile = Annotated[
    Path | None, typer.Option("--file", exists=True, dir_okay=False, help="The body, in Markdown.")
]
SchemaFile = Annotated[
    Path | None,
    typer.Option("--schema", exists=True, dir_okay=False, help="A JSON Schema for the reply."),
]
ExamplesFile = Annotated[
    Path | None,
    typer.Option("--examples", exists=True, dir_okay=False, help='JSONL of {"input", "expected"}.'),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="K=V", help="A setting, such as grounded=true. May repeat."),
]
Notes = Annotated[str, typer.Option(help="What this version is for.", show_default=False)]
Reason = Annotated[str, typer.Option(help="Why; kept in the history.", show_default=False)]
Expect = Annotated[
    str | None, typer.Option(metavar="VERSION", help="Refuse unless this one is still active.")
]
Force = Annotated[bool, typer.Option("--force", help="Allow new placeholders.")]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, help="At most this many, the newest.")]


@app.command()
def new(
    role: RoleArgument,
    name: Annotated[str, typer.Option(help="The version's name.")] = "default",
    file: BodyFile = None,
    schema: SchemaFile = None,
    examples: ExamplesFile = None,
    assignments: Settings = None,
    notes: Notes = "",
    as_json: JsonOption = False,
) -> None:
    """Create a version, from a file or the starter. A role's first one becomes active."""
    from control_layer._cli.option_files import read_examples, read_file, read_schema
    from control_layer.prompts._starter import starter

    registry = _registry()
    version = registry.create(
        role,
        name,
        read_file(file) if file else starter(registry.role(role).variables or ()),
        schema=read_schema(schema) if schema else None,
        examples=read_examples(examples) if examples else (),
        settings=_settings(assignments),
        notes=notes,
    )
    _report("Created", version, as_json)
    if not file and not as_json:
        print_note(f"Fill in the starter with: control-layer prompt edit {version.id[:8]}")


@app.command()
def edit(
    version: VersionArgument,
    file: BodyFile = None,
    schema: SchemaFile = None,
    examples: ExamplesFile = None,
    assignments: Settings = None,
    notes: Notes = "",
    as_json: JsonOption = False,
) -> None:
    """Make a child of a version. With no option that changes it, opens $EDITOR."""
    from control_layer._cli.editor import edited
    from control_layer._cli.option_files import read_examples, read_file, read_schema

    registry = _registry()
    parent = registry.get(version)
    with ExitStack() as stack:
        body = read_file(file) if file else None
        if not (file or schema or examples or assignments):
            body = stack.enter_context(edited(parent.body))
            if body == parent.body:
                return _report("Nothing changed in", parent, as_json)
        child = registry.edit(
            parent.id,
            body,
            schema=read_schema(schema) if schema else parent.schema,
            examples=read_examples(examples) if examples else None,
            settings=_settings(assignments),
            notes=notes,
        )
    return _report("Created", child, as_json)


@app.command()
def fork(
    version: VersionArgument,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Or give it as --name.")
    ] = None,
    named: Annotated[str | None, typer.Option("--name", hidden=True)] = None,
    notes: Notes = "",
    as_json: JsonOption = False,
) -> None:
    """Copy a version under a new name, to experiment on."""
    if not (name := name or named):
        raise typer.BadParameter("give the fork a NAME.")
    _report("Created", _registry().fork(version, name, notes=notes), as_json)


@app.command("list")
def list_versions(
    role: Annotated[str | None, typer.Argument(metavar="[ROLE]")] = None,
    limit: Limit = None,
    as_json: JsonOption = False,
) -> None:
    """List versions, newest first."""
    _list(
        _registry().list(role, limit=limit),
        "No versions. Try: control-layer prompt new ROLE",
        as_json,
    )


@app.command()
def show(
    version: VersionArgument,
    raw: Annotated[bool, typer.Option("--raw", help="Only the body, as stored.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show a version as the model sees it, with its placeholders left in."""
    line = _registry().lineage(version)
    found, messages = line[0], line[0].messages()
    if as_json:
        print_json(found.to_dict() | {"messages": messages, "lineage": [v.id for v in line]})
    elif raw:
        print_text(found.body.removesuffix("\n"))
    else:
        facts = {
            "Version": f"{found.role}/{found.name} {found.id}",
            "Active": "yes" if found.is_active else "no",
            "Created": f"{found.created_at:%Y-%m-%d %H:%M} UTC by {found.created_by}",
            "Made from": " < ".join(parent.id[:8] for parent in line[1:]),
            "Settings": ", ".join(f"{key}={value}" for key, value in found.settings.items()),
            "Notes": found.notes,
        }
        print_table(None, [fact for fact in facts.items() if fact[1]])
        for turn in messages:
            print_text(f"\n[{turn['role']}]\n{turn['content']}")


@app.command()
def diff(old: VersionArgument, new: VersionArgument, as_json: JsonOption = False) -> None:
    """Show what differs in body, schema, examples and settings."""
    registry = _registry()
    before, after = registry.get(old), registry.get(new)
    changes = registry.diff(before.id, after.id)
    if as_json:
        print_json({"old": before.id, "new": after.id, "diff": changes})
    else:
        print_text(changes or "They have the same content.")


@app.command()
def lint(version: VersionArgument, as_json: JsonOption = False) -> None:
    """Warn of weak spots, and count tokens by section."""
    report = _registry().lint(version)
    if as_json:
        return print_json(vars(report))
    print_table(
        ["Section", "Tokens"], [*report.tokens.items(), ("all", sum(report.tokens.values()))]
    )
    return print_text("".join(f"\nWarning: {text}" for text in report.warnings) or "\nNo warnings.")


@app.command()
def activate(
    version: VersionArgument,
    expect: Expect = None,
    force: Force = False,
    reason: Reason = "",
    as_json: JsonOption = False,
) -> None:
    """Make a version the active one of its role."""
    _report(
        "Activated",
        _registry().activate(version, expect=expect, force=force, reason=reason),
        as_json,
    )


@app.command()
def rollback(
    role: RoleArgument,
    expect: Expect = None,
    force: Force = False,
    reason: Reason = "",
    as_json: JsonOption = False,
) -> None:
    """Go back to the version that was active before. Again, one further."""
    _report(
        "Went back to",
        _registry().rollback(role, expect=expect, force=force, reason=reason),
        as_json,
    )


@app.command()
def history(role: RoleArgument, limit: Limit = None, as_json: JsonOption = False) -> None:
    """List a role's activations, newest first."""
    lines = _registry().history(role, limit=limit)
    if as_json:
        print_json([line.to_dict() for line in lines])
    elif not lines:
        print_note(f"Nothing was ever activated for {role!r}.")
    else:
        print_table(
            ["When (UTC)", "Version", "From", "How", "Gate", "By", "Why"],
            (
                [
                    f"{line.activated_at:%Y-%m-%d %H:%M}",
                    line.version_id[:8],
                    (line.previous_id or "")[:8],
                    line.kind + (", forced" if line.forced else ""),
                    line.gate,
                    line.activated_by,
                    line.reason,
                ]
                for line in lines
            ),
        )


@app.command()
def delete(version: VersionArgument, as_json: JsonOption = False) -> None:
    """Remove an experiment that was never active and has no children."""
    _report("Deleted", _registry().delete(version), as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(file_okay=False)],
    role: Annotated[str | None, typer.Option(help="Only this role.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write versions as files, for git."""
    _list(_registry().export_to(folder, role), "There is nothing to export.", as_json)


@app.command("import")
def import_versions(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    as_json: JsonOption = False,
) -> None:
    """Add the exported versions that are missing here."""
    _list(_registry().import_from(folder), "All of them are here already.", as_json)


def _registry() -> "Registry":
    from control_layer._app import App

    return App().registry


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    """A value is JSON or else a word. `null` takes the setting away."""
    from control_layer._core.values import load_json

    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        key, equals, written = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"{assignment!r} is not NAME=VALUE.", param_hint="--set")
        try:
            settings[key] = load_json(written)
        except ValueError:
            settings[key] = written
    return settings


def _report(done: str, version: "Version", as_json: bool) -> None:
    if as_json:
        print_json(version.to_dict())
    else:
        print_text(f"{done} {version.label}{', now active' if version.is_active else ''}.")


def _list(versions: Sequence["Version"], if_none: str, as_json: bool) -> None:
    if as_json:
        print_json([version.to_dict() for version in versions])
    elif not versions:
        print_note(if_none)
    else:
        print_table(
            ["Id", "Version", "Active", "Parent", "Created (UTC)", "By", "Notes"],
            (
                [
                    version.id[:8],
                    f"{version.role}/{version.name}",
                    "yes" if version.is_active else "",
                    (version.parent_id or "")[:8],
                    f"{version.created_at:%Y-%m-%d %H:%M}",
                    version.created_by,
                    version.notes.partition("\n")[0][:60],
                ]
                for version in versions
            ),
        )
