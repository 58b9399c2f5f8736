"""A prompt's body: Markdown sections, and `{placeholders}` that are filled in one pass."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from control_layer._core.errors import MissingVariableError
from control_layer._language.messages import Message

_BRACED = re.compile(r"\{([^{}]++)\}")
_HEADING = re.compile(r" {0,3}#{1,2}[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_JINJA = re.compile(r"\{\{ (\w+) \}\}")

INPUT_VARIABLE = "input"
INPUT_TITLE = "input"
CONTRACT_TITLE = "output contract"
EXAMPLES_TITLE = "examples"
STANDARD_SECTIONS = {
    "role and context": ("role", "роль и контекст", "роль"),
    "task": ("задача",),
    "domain glossary": ("glossary", "глоссарий", "словарь предметной области", "термины"),
    "input format": ("формат входных данных", "формат входа"),
    CONTRACT_TITLE: ("output format", "формат ответа", "контракт ответа"),
    "rules": ("правила",),
    EXAMPLES_TITLE: ("примеры",),
    "edge cases": ("особые случаи", "пограничные случаи"),
}
"""In their order, each with the other titles that it goes by."""
SECTION_ORDER = [*STANDARD_SECTIONS, INPUT_TITLE]
_OTHER_TITLES = {other: title for title, others in STANDARD_SECTIONS.items() for other in others}
_OTHER_TITLES["входные данные"] = INPUT_TITLE


def split(text: str) -> list[str]:
    """Plain text and the names of placeholders in turn, with text at both ends."""
    pieces, position = [], 0
    for braced in _BRACED.finditer(text):
        if braced[1].isidentifier():
            pieces += [text[position : braced.start()], braced[1]]
            position = braced.end()
    return [*pieces, text[position:]]


def placeholders(text: str) -> list[str]:
    return list(dict.fromkeys(split(text)[1::2]))


def require(names: Iterable[str], variables: Mapping[str, str]) -> None:
    if missing := [f"{{{name}}}" for name in names if name not in variables]:
        raise MissingVariableError(
            Message("The prompt needs a value for {names}.", names=", ".join(missing))
        )


def fill(text: str, variables: Mapping[str, str]) -> str:
    """A value is never read again, so braces in it stay text."""
    pieces = split(text)
    if names := pieces[1::2]:
        require(dict.fromkeys(names), variables)
        pieces[1::2] = [variables[name] for name in names]
    return "".join(pieces)


@dataclass(frozen=True, slots=True)
class Section:
    heading: str
    """The whole line; empty for what stands before the first heading."""
    text: str

    @property
    def title(self) -> str:
        """In lower case, without a number; for a standard section, its English name."""
        words = (
            " ".join(self.heading.split()).strip("#*_:0123456789.) ").lower().replace("&", "and")
        )
        return _OTHER_TITLES.get(words, words)


def sections(body: str) -> list[Section]:
    """Split at `#` and `##` headings outside code fences. Joined again, they give the body."""
    found: list[tuple[str, list[str]]] = [("", [])]
    fence = ""
    for line in body.splitlines(keepends=True):
        if marker := _FENCE.match(line):
            fence = marker[1] if not fence else "" if marker[1].startswith(fence) else fence
        if not fence and _HEADING.match(line):
            found.append((line, []))
        else:
            found[-1][1].append(line)
    return [Section(heading, "".join(lines)) for heading, lines in found]


class Template:
    """What a body asks of a call, and how it frames the call's input."""

    def __init__(self, body: str) -> None:
        self.sections = sections(body)
        self.input = "\n\n".join(s.text.strip() for s in self.sections if s.title == INPUT_TITLE)
        self.jinja_names: list[str] = _JINJA.findall(body)
        self._input_takes_text = INPUT_VARIABLE in placeholders(self.input)
        self._variables = [name for name in placeholders(body) if name != INPUT_VARIABLE]

    def require(self, variables: Mapping[str, str]) -> None:
        """Raise if a placeholder has no value."""
        try:
            require(self._variables, variables)
        except MissingVariableError as error:
            raise MissingVariableError(
                Message(
                    "{missing} Give it in `variables` (--var NAME=…). "
                    "The text itself fills {{input}}.",
                    missing=str(error),
                )
            ) from None

    def unseen(self, variables: Mapping[str, str]) -> list[str]:
        used = (*self._variables, INPUT_VARIABLE) if self._input_takes_text else self._variables
        return [name for name in variables if name not in used]

    def asked(self, text: str, variables: Mapping[str, str]) -> str:
        """The user's input as one text."""
        return text or self.question(text, with_text(text, variables))

    def question(self, text: str, values: Mapping[str, str]) -> str:
        if not self.input:
            return text
        filled = fill(self.input, values)
        return filled if self._input_takes_text else "\n\n".join(filter(None, (filled, text)))

    def example_question(self, text: str) -> str:
        """Plain text goes through the input section only where it has just one place to go."""
        names = placeholders(self.input)
        return fill(self.input, {names[0]: text}) if len(names) == 1 else text


def with_text(text: str, variables: Mapping[str, str]) -> Mapping[str, str]:
    return {**variables, INPUT_VARIABLE: text or variables.get(INPUT_VARIABLE, "")}
