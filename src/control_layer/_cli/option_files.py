"""Files that a command's options name."""

from pathlib import Path
from typing import Any

from control_layer._core.values import load_json
from control_layer._jobs.text_files import InputFileError, read_text


def read_file(path: Path) -> str:
    with path.open("rb") as file:
        return read_text(file, str(path))


def read_schema(path: Path) -> dict[str, Any]:
    schema = _parse(read_file(path), f"The schema {path}")
    if not isinstance(schema, dict):
        raise InputFileError(f'The schema {path} must be an object, such as {{"type": "object"}}.')
    return schema


def read_examples(path: Path) -> list[Any]:
    """A JSON array, or one example a line."""
    text = read_file(path)
    if path.suffix.lower() == ".json" and text.lstrip().startswith("["):
        return list(_parse(text, str(path)))
    lines = enumerate(text.split("\n"), 1)
    return [_parse(line, f"{path}, line {number},") for number, line in lines if line.strip()]


def _parse(text: str, name: str) -> Any:
    try:
        return load_json(text)
    except (ValueError, RecursionError) as error:
        raise InputFileError(f"{name} is not JSON: {error}") from None
