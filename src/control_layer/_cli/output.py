"""What all commands share: `--json`, and printing that keeps other people's text inert."""

import datetime
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Annotated

import typer

from control_layer._language import formats
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import translated

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey. Tabs and newlines stay."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def shown(value: object) -> str:
    """In the command's language. English has the plain numbers and dates that scripts read."""
    if current() != ENGLISH:
        if isinstance(value, Decimal):
            return formats.localized(f"{value:,f}")
        if isinstance(value, datetime.date):
            return formats.day(value)
    return f"{value:f}" if isinstance(value, Decimal) else translated(value)


def print_text(text: str) -> None:
    print(printable(translated(text)))


def print_note(text: str) -> None:
    """One line for the person, on standard error, out of the way of a pipe."""
    print(printable(" ".join(translated(text).split())), file=sys.stderr)


def print_json(document: object) -> None:
    from control_layer._core.reply import write_json

    # What `printable` writes for a control character is also its JSON escape.
    print_text(write_json(document, indent=2))


def print_result(document: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        print_text(text)


def print_list(
    documents: Sequence[object], rows: Iterable[Mapping[str, object]], if_none: str, as_json: bool
) -> None:
    """Each row has its cells by the titles of their columns."""
    if as_json:
        print_json(documents)
    elif listed := list(rows):
        print_table(list(listed[0]), (list(row.values()) for row in listed))
    else:
        print_note(if_none)


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(translated(title), overflow="fold") for title in header or ()]
    table = Table(*columns, show_header=bool(header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(shown(cell))) for cell in row))
    # A pipe has no width, and ids that are folded cannot be searched for.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
