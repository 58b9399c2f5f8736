"""`control-layer prompt`: versions of prompts, and which one is active."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_layer._cli.options import (
    AnyRole,
    By,
    Encoding,
    Limit,
    Note,
    RoleArgument,
    SchemaFile,
    VersionArgument,
    pairs,
    wiring,
    with_group,
)
from control_layer._cli.output import (
    JsonOption,
    print_json,
    print_list,
    print_note,
    print_result,
    print_table,
    print_text,
)

if TYPE_CHECKING:
    from control_layer._app import App
    from control_layer.prompts import Version

app = typer.Typer(help="Versions of prompts, and which one is active for each role.")

Notes = Annotated[str, typer.Option(help="What this version is for.", show_default=False)]


@dataclass(frozen=True)
class Parts:
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The body, in Markdown.")
    ] = None
    schema: SchemaFile = None
    examples: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help='JSONL of {"input", "expected"}.'),
    ] = None
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="K=V", help="A setting, such as grounded=true. May repeat."),
    ] = None
    encoding: Encoding = None

    def read(self) -> dict[str, Any]:
        """The parts that were given, as the registry takes them."""
        from control_layer._cli.option_files import read_examples, read_schema
        from control_layer._documents.text_files import read_file

        parts = {
            "body": self.file and read_file(self.file, self.encoding),
            "schema": self.schema and read_schema(self.schema, self.encoding),
            "examples": self.examples and read_examples(self.examples, self.encoding),
            "settings": {k: _setting(v) for k, v in pairs(self.settings, "--set").items()} or None,
        }
        return {name: part for name, part in parts.items() if part is not None}


@dataclass(frozen=True)
class Content(Parts):
    notes: Notes = ""
    by: By = None


@dataclass(frozen=True)
class Switch:
    expect: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Refuse unless this one is still active.")
    ] = None
    force: Annotated[bool, typer.Option("--force", help="Allow new placeholders.")] = False
    note: Note = ""
    by: By = None


@app.command()
@with_group
def new(
    role: RoleArgument,
    content: Content,
    name: Annotated[str, typer.Option(help="The version's name.")] = "default",
    as_json: JsonOption = False,
) -> None:
    """Create a version, from a file or the starter. A role's first from a file is active."""
    from control_layer.prompts._starter import starter

    wired = wiring()
    registry, defined = wired.registry, wired.prompts.role(role)
    parts = {"body": starter(defined.variables or ()), **content.read()}
    version = registry.create(role, name, **parts, notes=content.notes, by=content.by)
    _report_new(wired, version, as_json)
    if defined.default:
        print_note(
            f"Warning: the role {role} is defined in code, with its own variables and checks."
        )
    if not version.is_active and sum(it.name == name for it in registry.list(role)) > 1:
        print_note(
            f"Warning: {role}/{name} was in use, and now means this version, which takes nothing "
            "from the earlier one. `prompt edit` makes one that does."
        )


@app.command()
@with_group
def edit(version: VersionArgument, content: Content, as_json: JsonOption = False) -> None:
    """Make a child of a version. With no option that changes it, opens $EDITOR."""
    from control_layer._cli.editor import edited

    wired = wiring()
    parent = wired.registry.get(version)

    def save(**parts: Any) -> None:
        child = wired.registry.edit(parent.id, **parts, notes=content.notes, by=content.by)
        _report_new(wired, child, as_json)

    if parts := content.read():
        return save(**parts)
    with edited(parent.body) as body:
        if body == parent.body:
            return _report("Nothing changed in", parent, as_json)
        return save(body=body)


@app.command()
def fork(
    version: VersionArgument,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    notes: Notes = "",
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a version under a new name, to experiment on."""
    wired = wiring()
    _report_new(wired, wired.registry.fork(version, name, notes=notes, by=by), as_json)


@app.command("list")
def list_versions(role: AnyRole = None, limit: Limit = None, as_json: JsonOption = False) -> None:
    """List versions, newest first."""
    wired = wiring()
    newer = wired.prompts.newer_defaults(role)
    versions = wired.registry.list(role, limit=limit)
    _list(versions, "No versions. Try: control-layer prompt new ROLE", as_json)
    for default in newer:
        print_note(
            f"{default.role} has a newer default. Your own version is active, so it was left "
            f"alone. See: control-layer prompt diff {default.role} {default.id[:8]}"
        )


@app.command()
def show(
    version: VersionArgument,
    raw: Annotated[bool, typer.Option("--raw", help="Only the body, as stored.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show a version as the model sees it, with its placeholders left in."""
    from control_layer.prompts._version import VersionWithLineage

    found = VersionWithLineage.of(wiring().registry.lineage(version))
    if as_json:
        print_json(found.to_dict())
    elif raw:
        print_text(found.body.removesuffix("\n"))
    else:
        facts = {
            "Version": f"{found.role}/{found.name} {found.id}",
            "Active": "yes" if found.is_active else "no",
            "Created": f"{found.created_at:%Y-%m-%d %H:%M} UTC by {found.created_by}",
            "Made from": " < ".join(parent[:8] for parent in found.lineage[1:]),
            "Settings": ", ".join(f"{key}={value}" for key, value in found.settings.items()),
            "Notes": found.notes,
        }
        print_table(None, [fact for fact in facts.items() if fact[1]])
        for turn in found.rendered:
            print_text(f"\n[{turn['role']}]\n{turn['content']}")


@app.command()
def diff(old: VersionArgument, new: VersionArgument, as_json: JsonOption = False) -> None:
    """Show what differs in body, schema, examples and settings."""
    registry = wiring().registry
    before, after = registry.get(old), registry.get(new)
    changes = registry.diff(before.id, after.id)
    result = {"old": before.id, "new": after.id, "diff": changes}
    print_result(result, changes or "They have the same content.", as_json)


@app.command()
def lint(version: VersionArgument, as_json: JsonOption = False) -> None:
    """Warn of weak spots, and count tokens by section."""
    report = wiring().registry.lint(version)
    if as_json:
        return print_json(vars(report))
    print_table(
        ["Section", "Tokens"], [*report.tokens.items(), ("all", sum(report.tokens.values()))]
    )
    return print_text("".join(f"\nWarning: {text}" for text in report.warnings) or "\nNo warnings.")


@app.command()
@with_group
def activate(version: VersionArgument, switch: Switch, as_json: JsonOption = False) -> None:
    """Make a version the active one of its role."""
    _report("Activated", wiring().registry.activate(version, **vars(switch)), as_json)


@app.command()
@with_group
def rollback(role: RoleArgument, switch: Switch, as_json: JsonOption = False) -> None:
    """Go back to the version that was active before. Again, one further."""
    _report("Went back to", wiring().registry.rollback(role, **vars(switch)), as_json)


@app.command()
def history(role: RoleArgument, limit: Limit = None, as_json: JsonOption = False) -> None:
    """List a role's activations, newest first."""
    lines = wiring().registry.history(role, limit=limit)
    rows = (
        {
            "When (UTC)": f"{line.activated_at:%Y-%m-%d %H:%M}",
            "Version": line.version_id[:8],
            "From": (line.previous_id or "")[:8],
            "How": line.kind + (", forced" if line.forced else ""),
            "Gate": line.gate,
            "By": line.activated_by,
            "Why": line.note,
        }
        for line in lines
    )
    if_none = f"Nothing was ever activated for {role!r}."
    print_list([line.to_dict() for line in lines], rows, if_none, as_json)


@app.command()
def delete(version: VersionArgument, by: By = None, as_json: JsonOption = False) -> None:
    """Remove an experiment that was never active and has no children."""
    _report("Deleted", wiring().delete_version(version, by=by), as_json)


@app.command("remove-role")
def remove_role(role: RoleArgument, by: By = None, as_json: JsonOption = False) -> None:
    """Remove a role that nothing has used."""
    versions = wiring().registry.remove_role(role, by=by)
    print_result({"role": role, "versions": len(versions)}, f"Removed the role {role}.", as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(file_okay=False)],
    role: AnyRole = None,
    as_json: JsonOption = False,
) -> None:
    """Write versions as files, for git."""
    _list(wiring().registry.export_to(folder, role), "There is nothing to export.", as_json)


@app.command("import")
def import_versions(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Add the exported versions that are missing here."""
    _list(wiring().registry.import_from(folder, by=by), "All of them are here already.", as_json)


def _setting(written: str) -> Any:
    """JSON or else a word. `null` takes the setting away."""
    from control_layer._core.values import load_json

    try:
        return load_json(written)
    except ValueError:
        return written


def _report_new(wired: "App", version: "Version", as_json: bool) -> None:
    from control_layer.prompts._lint import example_faults
    from control_layer.prompts._starter import unwritten

    _report("Created", version, as_json)
    if unwritten(version.body):
        print_note(
            "It still has the starter's hints. Fill them in with: "
            f"control-layer prompt edit {version.id[:8]}"
        )
    if not (version.is_active or as_json):
        print_note(f"It is not active. To use it: control-layer prompt activate {version.id[:8]}")
    for fault in example_faults(version, wired.prompts.role(version.role)):
        print_note(f"Warning: {fault}")


def _report(done: str, version: "Version", as_json: bool) -> None:
    said = f"{done} {version.label}{', now active' if version.is_active else ''}."
    print_result(version.to_dict(), said, as_json)


def _list(versions: Sequence["Version"], if_none: str, as_json: bool) -> None:
    rows = (
        {
            "Id": version.id[:8],
            "Version": f"{version.role}/{version.name}",
            "Active": "yes" if version.is_active else "",
            "Parent": (version.parent_id or "")[:8],
            "Created (UTC)": f"{version.created_at:%Y-%m-%d %H:%M}",
            "By": version.created_by,
            "Notes": version.notes.partition("\n")[0][:60],
        }
        for version in versions
    )
    print_list([version.to_dict() for version in versions], rows, if_none, as_json)
