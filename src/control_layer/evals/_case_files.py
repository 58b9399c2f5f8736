"""Golden cases from JSONL or CSV. A fault anywhere refuses the file: half a set would mislead."""

from collections.abc import Iterator
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.values import load_json
from control_layer._jobs.records import Record, Table, column_name, jsonl_records
from control_layer._jobs.text_files import InputFileError
from control_layer.evals._case import Case, case_of, with_unique_ids
from control_layer.prompts import Version

_FIELD_PREFIX = "expected."
_YES, _NO = ("1", "true", "yes", "да", "истина"), ("", "0", "false", "no", "нет", "ложь")


def parse_cases(text: str, name: str, version: Version | None) -> list[Case]:
    """`version` tells how a CSV's columns are spelt and which of its fields are not text."""
    is_json = name.lower().endswith((".jsonl", ".ndjson", ".json")) or text.lstrip().startswith(
        '{"'
    )
    cases = []
    for record in _json_records(text, name) if is_json else _csv_records(text, name, version):
        try:
            if record.problem:
                raise ConfigurationError(f"{record.problem}.")
            cases.append(case_of(record.fields if is_json else _from_cells(record.fields, version)))
        except ConfigurationError as error:
            raise InputFileError(f"{name}, line {record.line}: {error}") from None
    if not cases:
        raise InputFileError(f"{name} has no cases.")
    return with_unique_ids(cases)


def _json_records(text: str, name: str) -> Iterator[Record]:
    if text.lstrip().startswith("["):
        raise InputFileError(f"{name} is a JSON array. Write one case on each line.")
    return jsonl_records(text)


def _csv_records(text: str, name: str, version: Version | None) -> Iterator[Record]:
    variables = map(column_name, version.variables if version else ())
    table = Table(text, name, ["id", "input", "text", "expected", "critical", *variables])
    if not any(c == "expected" or c.startswith(_FIELD_PREFIX) for c in table.columns):
        raise InputFileError(
            f"{name} needs a column 'expected', or one such as 'expected.item' for each field."
        )
    return table.records()


def _from_cells(row: dict[str, str], version: Version | None) -> dict[str, Any]:
    cells = dict(row)
    variables = {column_name(name): name for name in (version.variables if version else ())}
    schema = version.schema if version else None
    critical = cells.pop("critical", "").strip().casefold()
    case: dict[str, Any] = {
        "id": cells.pop("id", ""),
        "input": cells.pop("input", "") or ("" if "text" in variables else cells.pop("text", "")),
        "critical": True if critical in _YES else False if critical in _NO else critical,
    }
    fields = {c: cells.pop(c).strip() for c in list(cells) if c.startswith(_FIELD_PREFIX)}
    if "expected" not in cells:
        case["expected"] = _fields(fields, schema or {})
    else:
        case["expected"] = expected_value(cells.pop("expected"), version)
    # With a version to ask, a column of remarks is not taken for a variable.
    case["variables"] = {
        variables.get(c, c): cell for c, cell in cells.items() if version is None or c in variables
    }
    return case


def expected_value(written: str, version: Version | None) -> Any:
    """An answer as a person typed it: JSON if the version has a schema, else text."""
    if not (written := written.strip()):
        raise ConfigurationError("The expected answer is empty.")
    wants_json = written.startswith(("{", "[")) if version is None else version.schema is not None
    return _json(written, "The expected answer") if wants_json else written


def _fields(cells: dict[str, str], schema: dict[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties", {})
    spelling = {column_name(name): name for name in properties}
    value = {}
    for column, cell in cells.items():
        name = spelling.get(key := column.removeprefix(_FIELD_PREFIX), key)
        if cell:
            value[name] = cell if _takes_text(properties.get(name)) else _json(cell, column)
    return value


def _takes_text(schema: Any) -> bool:
    if isinstance(schema, dict) and "anyOf" in schema:
        return any(map(_takes_text, schema["anyOf"]))
    return not isinstance(schema, dict) or "string" in schema.get("type", "string")


def _json(written: str, column: str) -> Any:
    try:
        return load_json(written.lower() if written.lower() in ("true", "false") else written)
    except (ValueError, RecursionError):
        raise ConfigurationError(
            f"{column} must be JSON, and a number must have a decimal point and no spaces."
        ) from None
