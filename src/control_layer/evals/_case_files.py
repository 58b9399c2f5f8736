"""Golden cases from JSONL or CSV. A fault anywhere refuses the file: half a set would mislead."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from control_layer._core.errors import ConfigurationError
from control_layer._documents.for_calls import paths_in
from control_layer._documents.records import Table, column_name, jsonl_records
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.evals._case import KEYS, Case, case_of, require_room
from control_layer.evals._cells import expected_value, field_value, takes, yes_or_no
from control_layer.prompts import Version

_FIELD_PREFIX = "expected."
_REMARK_LIKE = {"files", "deps"}  # `file` is a common note of where a case came from
_IN_RUSSIAN = {
    "id": ("ид", "идентификатор"),
    "input": ("вход", "ввод", "входные_данные", "входной_текст", "текст", "вопрос"),
    "files": ("файлы",),
    "expected": ("эталон", "эталонный_ответ", "ожидаемый_ответ", "правильный_ответ", "ожидаемое"),
    "critical": ("критичный", "критический", "критично", "критичен", "критичный_случай"),
}
_OURS = {heading: ours for ours, headings in _IN_RUSSIAN.items() for heading in headings}
_HEAD_CHARS = 20_000
_NAMES_SHOWN = 20


class CaseFile(NamedTuple):
    cases: list[Case]
    warnings: Sequence[str] = ()
    """What the file holds that no case took."""


def parse_cases(
    text: str, name: str, versions: Sequence[Version], folder: Path | None = None
) -> CaseFile:
    """`versions` tell which columns of a CSV are variables, and which fields are not text.

    The paths of a case's files start at `folder`.
    """
    if name.lower().endswith((".jsonl", ".ndjson", ".json")) or text.lstrip().startswith("{"):
        if text.lstrip().startswith("["):
            raise InputFileError(
                Message("{file} is a JSON array. Write one case on each line.", file=name)
            )
        records, columns = jsonl_records(text), None
    else:
        columns = _Columns(text, name, versions)
        records = columns.table.records()
    found: dict[str, tuple[Case, int]] = {}
    unknown: set[str] = set()
    unread: set[str] = set()
    for record in records:
        try:
            if record.problem:
                raise ConfigurationError(Message("{cause}.", cause=record.problem))
            known = columns.known if columns else KEYS
            given = columns.renamed(record.fields) if columns else record.fields
            for key in given.keys() - known - unknown:
                _refuse_a_misspelling(key, set(known) - given.keys() - _REMARK_LIKE)
                unknown.add(key)
            unread.update(key for key in given.keys() - known if given[key] not in ("", None))
            if columns and columns.has_two_inputs(given):
                unread.add("text")
            case = case_of(columns.read(given) if columns else given, folder)
            earlier, line = found.setdefault(case.id, (case, record.line))
            if earlier != case:
                raise ConfigurationError(
                    Message(
                        "The case on line {line} differs, but has the same id, or input and no id.",
                        line=line,
                    )
                )
            require_room(len(found))
        except ConfigurationError as error:
            said = Message("{file}, line {line}: {cause}", file=name, line=record.line, cause=error)
            raise InputFileError(said) from None
    if not found:
        raise InputFileError(Message("{file} has no cases.", file=name))
    warn = columns.left_out if columns else _key_left_out
    warnings = [warn(key) for key in sorted(unread)[:_NAMES_SHOWN]]
    if (more := len(unread) - _NAMES_SHOWN) > 0:
        warnings.append(Message("Others that are left out: {count:,}.", count=more))
    return CaseFile([case for case, _ in found.values()], warnings)


def _key_left_out(key: str) -> str:
    return Message("The key {key!r} is left out: a case has no such part.", key=key[:100])


def _refuse_a_misspelling(key: str, absent: Collection[str]) -> None:
    """Taken for a remark, `critcal` would switch the gate's guard off."""
    if meant := get_close_matches(key[:100].casefold(), absent, n=1, cutoff=0.85):
        raise ConfigurationError(
            Message("Is {given!r} meant to be {meant!r}? Rename it.", given=key, meant=meant[0])
        )


class _Columns:
    """What each column of a CSV means."""

    def __init__(self, text: str, name: str, versions: Sequence[Version]) -> None:
        if not versions:
            raise InputFileError(
                Message(
                    "To read {file} as CSV, the role needs an active version, whose schema and "
                    "placeholders say what the columns are. "
                    "Make one with `prompt new`, or use JSONL.",
                    file=name,
                )
            )
        self._version = versions[-1]
        self._variables = {column_name(v): v for version in versions for v in version.variables}
        # Of two versions, the later one's schema wins.
        self._fields = {
            _FIELD_PREFIX + column_name(field): (field, version.schema)
            for version in versions
            if version.schema
            for field in version.schema.get("properties", {})
        }
        known = [
            "id",
            "input",
            "text",
            "files",
            "expected",
            "critical",
            *self._variables,
            *self._fields,
        ]
        # Only those that it may have, since a refusal lists the headings that were looked for.
        head = column_name(text[:_HEAD_CHARS])
        russian = [heading for heading in _OURS if heading in head]
        self.table, self.known = Table(text, name, [*known, *russian]), known
        self._names = self._names_of(self.table.columns)
        given = [column for column in self._names.values() if column.startswith(_FIELD_PREFIX)]
        if ("expected" in self._names.values()) == bool(given):
            raise InputFileError(
                Message(
                    "{file} needs either a column 'expected', or one such as 'expected.item' "
                    "for each field.",
                    file=name,
                )
            )
        if unknown := [column for column in given if column not in self._fields]:
            raise InputFileError(
                Message(
                    "{file}: the column {column!r} is not a top-level field of the schema. "
                    "Rename it, or write each whole answer as JSON in a column 'expected'.",
                    file=name,
                    column=unknown[0],
                )
            )

    def _names_of(self, columns: Sequence[str]) -> dict[str, str]:
        """Ours for each column. A placeholder, or a column that has our name, comes first."""
        names = {column: column for column in columns}
        for column in columns:
            first, dot, field = column.partition(".")
            ours = _OURS.get(first, first) + dot + field
            is_ours = ours in self.known or ours.startswith(_FIELD_PREFIX)
            is_taken = ours in (*names.values(), *self._variables) or (
                ours == "input" and "text" in columns and "text" not in self._variables
            )
            if is_ours and not is_taken and column not in self._variables:
                names[column] = ours
        return names

    def renamed(self, row: dict[str, str]) -> dict[str, str]:
        return {self._names[column]: cell for column, cell in row.items()}

    def has_two_inputs(self, row: dict[str, str]) -> bool:
        return bool(row.get("input") and row.get("text")) and "text" not in self._variables

    def left_out(self, column: str) -> str:
        meant = _FIELD_PREFIX + column
        if meant in self._fields and meant not in self._names.values():
            return Message(
                "The column {column!r} is left out. If it is part of the expected answer, "
                "name it {meant!r}.",
                column=column,
                meant=meant,
            )
        return Message(
            "The column {column!r} is left out: it is not the input, a placeholder or a field of "
            "the answer.",
            column=column[:100],
        )

    def read(self, row: dict[str, str]) -> dict[str, Any]:
        """Any other column is taken for remarks."""
        for column, (field, schema) in self._fields.items():
            needed = field in schema.get("required", ()) and not takes("null", field, schema)
            if needed and row.get(column) == "":
                raise ConfigurationError(
                    Message("{column} is empty, but the schema requires it.", column=column)
                )
        expected = {
            field: field_value(row[column], field, schema)
            for column, (field, schema) in self._fields.items()
            if row.get(column)
        }
        text = "" if "text" in self._variables else row.get("text", "")
        return {
            "id": row.get("id"),
            "input": row.get("input") or text,
            "variables": {name: row[c] for c, name in self._variables.items() if c in row},
            "files": [] if "files" in self._variables else paths_in(row.get("files", "")),
            "critical": yes_or_no(row.get("critical") or "no", "critical"),
            "expected": expected_value(row["expected"], self._version)
            if "expected" in row
            else expected,
        }
