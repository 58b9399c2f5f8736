"""`control-layer key`: who may use the server."""

import re
from typing import Annotated, Literal

import typer

from control_layer._cli.options import By, wiring
from control_layer._cli.output import JsonOption, print_list, print_note, print_result

app = typer.Typer(help="The keys that the server accepts.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Changes and calls are recorded by it.")]
Access = Annotated[Literal["caller", "editor", "admin"], typer.Option(help="What the key may do.")]
_LIMIT = "Requests a minute to the gateway and the API."
Limit = Annotated[int | None, typer.Option(metavar="N", help=_LIMIT)]


@app.command()
def create(
    name: Name,
    role: Access = "caller",
    limit: Limit = None,
    by: By = None,
    as_json: JsonOption = False,
) -> None:
    """Make a key, and show it this once."""
    key, secret = wiring().keys.create(name, role, requests_per_minute=limit, by=by)
    if not as_json:
        print_note(f"The {role} key {name!r}. Keep it now: it cannot be shown again.")
    print_result(key.to_dict() | {"key": secret}, secret, as_json)


@app.command("list")
def list_keys(as_json: JsonOption = False) -> None:
    """List the keys, without their secrets."""
    keys = wiring().keys.all()
    rows = (
        {
            "Name": it.name,
            "Role": it.role,
            "Created (UTC)": f"{it.created_at:%Y-%m-%d %H:%M}",
            "By": it.created_by,
            "Last use": f"{it.last_used_at:%Y-%m-%d %H:%M}" if it.last_used_at else "",
            "Limit": f"{it.requests_per_minute:,}/min" if it.requests_per_minute else "",
            "Revoked": f"{at:%Y-%m-%d %H:%M} by {it.revoked_by}" if (at := it.revoked_at) else "",
        }
        for it in keys
    )
    if_none = "There are no keys. Make one: control-layer key create NAME --role admin"
    print_list([key.to_dict() for key in keys], rows, if_none, as_json)


@app.command("limit")
def limit_key(
    name: Name,
    limit: Annotated[str, typer.Argument(metavar="N|none", help=_LIMIT)],
    as_json: JsonOption = False,
) -> None:
    """Set or lift a key's own limit. Running servers apply it within two seconds."""
    if limit != "none" and not re.fullmatch("[0-9]{1,20}", limit):
        raise typer.BadParameter("Give a whole number, or none.", param_hint="N")
    key = wiring().keys.limit(name, None if limit == "none" else int(limit))
    said = f"a limit of {most:,} a minute" if (most := key.requests_per_minute) else "no limit"
    print_result(key.to_dict(), f"The key {key.name!r} has {said}.", as_json)


@app.command()
def revoke(name: Name, by: By = None, as_json: JsonOption = False) -> None:
    """End a key and its browser sessions. Running servers refuse it within two seconds."""
    # Whoever has this command can make a new admin, and a leaked key must not have to wait.
    wired = wiring()
    key = wired.revoke_key(name, by=by, even_the_last_admin=True)
    has_admin = any(it.may("admin") and not it.revoked_at for it in wired.keys.all())
    if key.may("admin") and not (has_admin or as_json):
        print_note("No admin's key is left. Make one: control-layer key create NAME --role admin")
    print_result(key.to_dict(), f"Revoked the {key.role} key {key.name!r}.", as_json)
