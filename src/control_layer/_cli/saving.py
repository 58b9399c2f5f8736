"""Files that a command writes where the user says."""

from pathlib import Path
from typing import Annotated

import typer

from control_layer._core.errors import ConflictError
from control_layer._language.messages import Message
from control_layer._store.files import written_whole

ReplaceFile = Annotated[bool, typer.Option("--replace", help="Overwrite the file if it exists.")]


def save(path: Path, data: bytes, *, replace: bool) -> None:
    """What a file holds now may be somebody's work, so it is not lost unasked."""
    if not replace and path.is_file() and path.read_bytes() not in (b"", data):
        raise ConflictError(
            Message("{path} exists. Give another name, or add --replace.", path=path)
        )
    with written_whole(path) as draft:
        draft.write_bytes(data)
