"""`control-layer audit`: read the audit log, and copy it elsewhere."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_layer._cli.options import wiring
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
    from control_layer._audit.logger import AuditLogger

app = typer.Typer(help="Read the audit log, and copy it elsewhere.")

LogOption = Annotated[
    Path | None,
    typer.Option(
        "--file", exists=True, dir_okay=False, help="A log other than the one in the settings."
    ),
]


_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def _moment(text: str) -> datetime:
    from control_layer._audit.steps import with_zone

    try:
        if ago := re.fullmatch(r"([0-9]+)([mhd])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return with_zone(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "Write a time like 2026-03-01 or 2026-03-01T09:30+03:00, or an age like 30m, 12h or 7d."
        ) from None


def _time_option(meaning: str) -> Any:
    return typer.Option(parser=_moment, metavar="TIME", help=meaning)


@app.command()
def stats(
    since: Annotated[
        datetime | None, _time_option("From this time (UTC unless it says), or age: 30m, 12h, 7d.")
    ] = None,
    until: Annotated[datetime | None, _time_option("Before this time, or age.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model, as the log names it.")] = None,
    prompt_version: Annotated[
        str | None, typer.Option(help="Only this version: its id, or the id's start.")
    ] = None,
    file: LogOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pass rate, failures by mode, latency and cost, over the live and the rotated files."""
    if since and until and since >= until:
        raise typer.BadParameter("--since must come before --until.")
    audit = _open(file)
    figures = audit.stats(since=since, until=until, model=model, prompt_version=prompt_version)
    if as_json:
        print_json(asdict(figures))
        return
    if not (figures.records or figures.calls or figures.damaged_lines):
        is_filtered = any((since, until, model, prompt_version))
        print_text(f"No calls in {audit.path} {'match' if is_filtered else 'yet'}.")
        return
    latency = (f"{name} {figures.latency_ms[name]:,g} ms" for name in ("p50", "p90", "p99"))
    rows: list[tuple[str, object]] = [
        ("Calls", figures.calls),
        ("Pass rate", f"{_percent(figures.pass_rate)} ({figures.passed} of {figures.calls})"),
        ("Without fallbacks", _percent(figures.pass_rate_without_fallbacks)),
        ("Latency", ", ".join(latency)),
        ("Tokens", f"{figures.input_tokens:,} in, {figures.output_tokens:,} out"),
    ]
    if figures.cost is not None:
        rows.append(("Cost", f"${figures.cost:f}"))
    rows += [(f"Cost in {code}", f"{cost:f}") for code, cost in figures.other_costs.items()]
    rows += [(f"Failed steps: {mode}", n) for mode, n in figures.failure_distribution.items()]
    if figures.damaged_lines:
        rows.append(("Damaged lines, skipped", figures.damaged_lines))
    print_table(None, rows)


@app.command()
def show(
    audit_id: Annotated[str, typer.Argument(metavar="ID", help="A call's id, or its start.")],
    file: LogOption = None,
    as_json: JsonOption = False,
) -> None:
    """Every step of one call."""
    records = _open(file).call(audit_id)
    if as_json:
        print_json(records)
        return
    for place, record in enumerate(records):
        if place:
            print_text("")
        fields = {name: value for name, value in record.items() if name != "content"}
        content = record.get("content")
        fields |= content if isinstance(content, dict) else {"content": content}
        print_table(None, [(k, _in_words(v)) for k, v in fields.items() if v not in (None, "", [])])


@app.command()
def tail(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10**6, help="How many.")] = 20,
    file: LogOption = None,
    as_json: JsonOption = False,
) -> None:
    """The latest steps, oldest first."""
    audit = _open(file)
    records = audit.tail(limit)
    print_list(records, map(_brief, records), f"No calls in {audit.path} yet.", as_json)


@app.command()
def ship(
    destination: Annotated[
        str | None,
        typer.Argument(
            metavar="[s3://BUCKET/FOLDER]", help="By default the setting audit.ship_to."
        ),
    ] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete each file here once its copy is confirmed.")
    ] = False,
    file: LogOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rotate the log and copy its files to S3-compatible storage. Safe to repeat."""
    from control_layer._audit.files.bucket import Bucket
    from control_layer._audit.files.shipping import ship_files
    from control_layer._settings import load_settings

    settings = load_settings()
    destination = destination or settings.audit.ship_to
    if not destination:
        raise typer.BadParameter("Name an s3://bucket/folder, here or as audit.ship_to.")
    live = (file or settings.audit_path).expanduser().absolute()
    done = ship_files(live, Bucket(destination), settings.audit, delete=delete)
    said = (
        f"Files copied: {len(done.copied)}. There already: {len(done.already_there)}. "
        f"Deleted here: {len(done.deleted)}."
    )
    print_result(asdict(done), said, as_json)
    if done.awaiting_database and not as_json:
        print_note(
            f"Kept until their lines are in the database: {len(done.awaiting_database)}. "
            "`control-layer audit sync` puts them there."
        )


@app.command()
def sync(file: LogOption = None, as_json: JsonOption = False) -> None:
    """Put the lines that the database lacks into it, and apply keep_days. Safe to repeat."""
    from control_layer._audit.database.calls import Calls

    wired = wiring()
    calls = Calls(wired.settings, wired.database, file)
    added = calls.catch_up()
    calls.expire()
    print_result({"added": added}, f"Lines added to the database: {added}.", as_json)


def _open(file: Path | None) -> "AuditLogger":
    from control_layer._audit.logger import AuditLogger
    from control_layer._settings import load_settings

    settings = load_settings()
    return AuditLogger(file or settings.audit_path, _settings=settings)


def _percent(share: float) -> str:
    """Only a perfect record reads as 100%."""
    return f"{share if share == 1 else min(share, 0.999):.1%}"


def _brief(record: Mapping[str, Any]) -> dict[str, object]:
    passed = "begun" if record.get("event") == "stream" else "passed"
    return {
        "Time (UTC)": str(record.get("timestamp", ""))[:19].replace("T", " "),
        "Call": str(record.get("audit_id", ""))[:12],
        "Step": f"{record.get('event', '')} {record.get('attempt', '')}",
        "Model": record.get("model", ""),
        "Result": passed if record.get("passed") else record.get("failure_mode", ""),
        "ms": record.get("latency_ms", ""),
    }


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_in_words, value))
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_in_words(part)}" for name, part in value.items())
    return str(value)
