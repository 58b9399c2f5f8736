"""A golden case: a question, and the answer that is wanted."""

import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from control_layer._core.call.attachments import File
from control_layer._core.call.chat import files_of, turns_of
from control_layer._core.errors import ConfigurationError
from control_layer._core.prompt.builder import Example
from control_layer._core.prompt.template import INPUT_VARIABLE
from control_layer._core.reply import write_json
from control_layer._core.schema.fields import reply_data
from control_layer._core.values import as_text, fold, leaves, load_json, plain
from control_layer._documents.for_calls import name_and_bytes, path_under
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.evals import _reports
from control_layer.prompts import Draft

MAX_CASES = 100_000
_MAX_ID_CHARS = 200
KEYS = ("id", "input", "variables", "history", "files", "deps", "expected", "critical")
MAX_FILES_BYTES = 10 * 2**20
_IS_AN_EXAMPLE = Message("it is one of the version's examples")
_IS_IN_THE_BODY = Message("it stands in the version's body, with its answer")
_REPEATS = re.compile("it repeats the case (.+?)(, and their labels disagree)?")


def digest(data: object) -> str:
    return hashlib.sha256(write_json(plain(data)).encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class Case:
    id: str = ""
    """Left empty, it is made from the question."""
    input: str = ""
    variables: Mapping[str, Any] = field(default_factory=dict)
    history: Sequence[Any] = ()
    files: Sequence[File] = field(default=(), repr=False)
    """Read at once, and kept as pairs of a name and bytes, so that the case never changes."""
    deps: Any = None
    expected: Any
    critical: bool = False
    """A version that does worse on this case is never promoted."""

    def __post_init__(self) -> None:
        if not isinstance(self.input, str) or not isinstance(self.variables, Mapping):
            raise ConfigurationError(
                Message("A case's input is text, and its variables are an object.")
            )
        if not isinstance(self.critical, bool):
            raise ConfigurationError(Message("A case's critical is true or false."))
        try:
            # As they come back from the database, so that equal cases compare equal.
            given = {"expected": reply_data(self.expected), "variables": plain(self.variables)}
            if self.deps is not None:
                given["deps"] = plain(self.deps)
            for name, data in given.items():
                object.__setattr__(self, name, load_json(write_json(data)))
        except (ValueError, ArithmeticError, RuntimeError) as error:
            raise ConfigurationError(
                Message("A case holds only JSON data: {cause}", cause=error)
            ) from None
        try:
            object.__setattr__(self, "history", tuple(turns_of(self.history or ())))
            object.__setattr__(self, "files", _kept(files_of(self.files or ())))
        except ValueError as error:
            raise ConfigurationError(str(error)) from None
        texts = (self.input, *self.variables.values())
        if not (self.encloses_its_question or any(as_text(value).strip() for value in texts)):
            raise ConfigurationError(
                Message("A case needs an input or variables that are not empty.")
            )
        object.__setattr__(self, "id", str(self.id).strip() or digest(question_of(self))[:12])
        if len(self.id) > _MAX_ID_CHARS or not self.id.isprintable():
            raise ConfigurationError(
                Message("A case's id is one line of up to {most} characters.", most=_MAX_ID_CHARS)
            )

    @property
    def encloses_its_question(self) -> bool:
        """Then it needs no input."""
        return bool(self.files or (self.history and self.history[-1]["role"] == "user"))

    def to_dict(self) -> dict[str, Any]:
        return dict(report_of(self))


def _kept(files: Sequence[File]) -> tuple[tuple[str, bytes], ...]:
    try:
        kept = tuple(map(name_and_bytes, files))
    except OSError as error:
        raise ValueError(
            Message("{file} cannot be opened: {cause}.", file=error.filename, cause=error.strerror)
        ) from None
    if sum(len(data) for _, data in kept) > MAX_FILES_BYTES:
        raise ValueError(
            Message("A case's files hold at most {most} MB together.", most=MAX_FILES_BYTES >> 20)
        )
    return kept


def arguments_of(case: Case) -> dict[str, Any]:
    """For its call, beside the input. A check may write to its deps, so it gets a copy."""
    given = {name: getattr(case, name) for name in ("variables", "history", "files")}
    return given | {"deps": deepcopy(case.deps)}


def _enclosed(case: Case, written: Callable[[bytes], str]) -> dict[str, Any]:
    """Empty for a plain case, whose digests are thus those that are stored."""
    pairs = map(name_and_bytes, case.files)
    files = [{"name": name, "data": written(data)} for name, data in pairs]
    given = {"history": list(case.history) or None, "files": files or None, "deps": case.deps}
    return {name: value for name, value in given.items() if value is not None}


def report_of(case: Case) -> _reports.Case:
    """Stored, and digested with its keys in this order."""
    optional = {"input": case.input, "variables": plain(case.variables), "critical": case.critical}
    given = {name: value for name, value in optional.items() if value}
    given |= _enclosed(case, lambda data: b64encode(data).decode())
    return cast(_reports.Case, {"id": case.id, **given, "expected": case.expected})


def edition_of(case: Case) -> str:
    """Changes with any part of the case."""
    return digest(case.to_dict())


def question_of(case: Case) -> list[Any]:
    enclosed = _enclosed(case, lambda data: hashlib.sha256(data).hexdigest())
    return [case.input, sorted(case.variables.items()), *enclosed.items()]


def example_of(case: Case) -> Example:
    text = {INPUT_VARIABLE: case.input} if case.input else {}
    return {**case.variables, **text} if case.variables else case.input, case.expected


def case_of(data: object, folder: Path | None = None) -> Case:
    """Only with a `folder` may it name files by path: an upload must not read the server's."""
    if not isinstance(data, Mapping) or "expected" not in data:
        raise ConfigurationError(Message('A case is {"id", "input" or "variables", "expected"}.'))
    given = {key: data[key] for key in KEYS if data.get(key) is not None}
    if not isinstance(files := given.pop("files", []), list):
        raise ConfigurationError(Message("A case's files are a list."))
    listed = [_file_of(file, folder) for file in files]
    return Case(expected=given.pop("expected", None), files=listed, **given)


def _file_of(written: object, folder: Path | None) -> File:
    try:
        match written:
            case {"name": str(name), "data": str(data)}:
                return name, b64decode(data, validate=True)
            case str() if folder is not None:
                return path_under(folder, written)
    except InputFileError as error:
        raise ConfigurationError(Message("{cause}.", cause=error)) from None
    except ValueError:
        raise ConfigurationError(Message("A file's data must be Base64.")) from None
    if folder:
        raise ConfigurationError(Message('A file is {"name": …, "data": BASE64}, or a path.'))
    raise ConfigurationError(
        Message(
            'A file is {"name": …, "data": BASE64}. '
            "A path works only in a file that the command reads."
        )
    )


def _folded_question(example: Example) -> tuple[object, ...]:
    """Equal for questions that differ only in case or spacing. A lone value's name is ignored."""
    given = example[0] if isinstance(example[0], Mapping) else {INPUT_VARIABLE: example[0]}
    folded = {name: text for name, value in given.items() if (text := fold(as_text(value)))}
    return tuple(folded.values() if len(folded) == 1 else sorted(folded.items()))


def _as_the_model_sees(case: Case) -> tuple[object, ...]:
    """With another history or file, the same words are another question. `deps` never reach it."""
    files = [hashlib.sha256(data).hexdigest() for _, data in map(name_and_bytes, case.files)]
    enclosed = [digest([case.history, files])] if case.history or files else []
    return (*_folded_question(example_of(case)), *enclosed)


def question_key(case: Case) -> str:
    """Stored. It knows a case again under another id, or with a mended label."""
    return digest(_as_the_model_sees(case))[:16]


def require_room(cases: int) -> None:
    if cases > MAX_CASES:
        raise ConfigurationError(
            Message("A golden set holds at most {most:,} cases.", most=MAX_CASES)
        )


def with_unique_ids(cases: Iterable[Case]) -> list[Case]:
    by_id: dict[str, Case] = {}
    for case in cases:
        if by_id.setdefault(case.id, case) != case:
            raise ConfigurationError(
                Message(
                    "Two cases differ, but have the id {id!r}, or no id and the same input.",
                    id=case.id,
                )
            )
        require_room(len(by_id))
    return list(by_id.values())


def fair_cases(cases: Sequence[Case], version: Draft) -> tuple[list[Case], dict[str, str]]:
    """The cases that prove something, and by id why each of the others does not."""
    examples, body = set(map(_folded_question, version.examples)), fold(version.body)
    first: dict[tuple[object, ...], Case] = {}
    left_out: dict[str, str] = {}
    # A critical case goes first, so that it is never the one left out as a repeat.
    for case in sorted(cases, key=lambda case: not case.critical):
        asked = _as_the_model_sees(case)
        key = asked, digest(question_of(case)[2:])
        if asked in examples:
            left_out[case.id] = _IS_AN_EXAMPLE
        elif not (case.history or case.files) and _is_answered_in(body, case):
            left_out[case.id] = _IS_IN_THE_BODY
        elif (earlier := first.setdefault(key, case)) is not case:
            left_out[case.id] = _repeats(earlier.id, disagrees=earlier.expected != case.expected)
    return [case for case in cases if case.id not in left_out], left_out


def _repeats(case_id: str, *, disagrees: bool) -> Message:
    if disagrees:
        return Message("it repeats the case {id}, and their labels disagree", id=case_id)
    return Message("it repeats the case {id}", id=case_id)


def left_out_because(stored: str) -> str:
    """A reason of `fair_cases` as a page can say it. A run stores only its English."""
    if found := _REPEATS.fullmatch(stored):
        return _repeats(found[1], disagrees=bool(found[2]))
    return next((it for it in (_IS_AN_EXAMPLE, _IS_IN_THE_BODY) if it == stored), stored)


def _is_answered_in(body: str, case: Case) -> bool:
    def stands(value: object) -> bool:
        text = fold(as_text(value))
        return text in body and bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", body))

    question = max(map(as_text, (case.input, *case.variables.values())), key=len)
    answer = [leaf for _, leaf in leaves(case.expected) if leaf is not None] or [case.expected]
    return stands(question) and all(map(stands, answer))
