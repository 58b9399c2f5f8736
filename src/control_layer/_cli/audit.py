"""`control-layer audit`: read the audit log."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from control_layer._cli.output import JsonOption, print_json, print_note, print_table, print_text

if TYPE_CHECKING:
    from control_layer._audit.logger import AuditLogger

app = typer.Typer(help="Read the audit log.")

LogOption = Annotated[
    Path | None,
    typer.Option(
        "--file", exists=True, dir_okay=False, help="A log other than the one in the settings."
    ),
]


@app.command()
def stats(file: LogOption = None, as_json: JsonOption = False) -> None:
    """Pass rate, failures by mode, latency and cost of all logged calls."""
    audit = _open(file)
    figures = audit.stats()
    if as_json:
        print_json(asdict(figures))
        return
    if not figures.records and not figures.damaged_lines:
        print_text(f"No calls in {audit.path} yet.")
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
    count: Annotated[int, typer.Option("--lines", "-n", min=1, max=10**6, help="How many.")] = 20,
    file: LogOption = None,
    as_json: JsonOption = False,
) -> None:
    """The latest steps, oldest first."""
    audit = _open(file)
    records = audit.tail(count)
    if as_json:
        print_json(records)
    elif records:
        header = ("Time (UTC)", "Call", "Step", "Model", "Result", "ms")
        print_table(header, map(_brief, records))
    else:
        print_note(f"No calls in {audit.path} yet.")


def _open(file: Path | None) -> "AuditLogger":
    from control_layer._audit.logger import AuditLogger
    from control_layer._settings import load_settings

    return AuditLogger(file or load_settings().audit_path)


def _percent(share: float) -> str:
    """Only a perfect record reads as 100%."""
    return f"{share if share == 1 else min(share, 0.999):.1%}"


def _brief(record: Mapping[str, Any]) -> Sequence[object]:
    return (
        str(record.get("timestamp", ""))[:19].replace("T", " "),
        str(record.get("audit_id", ""))[:12],
        f"{record.get('event', '')} {record.get('attempt', '')}",
        record.get("model", ""),
        "passed" if record.get("passed") else record.get("failure_mode", ""),
        record.get("latency_ms", ""),
    )


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_in_words, value))
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_in_words(part)}" for name, part in value.items())
    return str(value)
