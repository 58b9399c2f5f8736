"""A `Message` is English text that can also say itself in another language.

It is a `str`, so an exception, a log, JSON and the database get the English. A template prints it
in the reader's language, and other code asks for that with `translated`. Whatever else is done to
it, such as `+` or `join`, gives plain English: build a sentence from placeholders, or use `joined`.
"""

import datetime
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache
from io import BytesIO
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING, Any, Self

from control_layer._language.choice import ENGLISH, LANGUAGES, current, speaking
from control_layer._language.formats import day, localized

if TYPE_CHECKING:
    from gettext import NullTranslations


class Message(str):
    """`Message("There is no role {role!r}.", role=role)`. With no values, braces are only text."""

    template: str
    values: Mapping[str, Any]
    context: str | None = None
    forms: tuple[str, str] | None = None
    kept: Mapping[str, str] | None = None

    def __new__(cls, template: str, /, **values: Any) -> Self:
        message = super().__new__(cls, template.format_map(values) if values else template)
        message.template, message.values = template, values
        return message

    # So that `str(error)` can still be translated.
    def __str__(self) -> str:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self[:],)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __html__(self) -> str:
        """A value that is markup, such as a link, stays so. All else is text."""
        return self.said(as_html=True)

    def said(self, *, as_html: bool = False) -> str:
        text = self._looked_up(current())
        text = _escaped(text) if as_html else text
        return _Filler(as_html).vformat(text, (), self.values) if self.values else text[:]

    def _looked_up(self, language: str) -> str:
        if self.kept:
            return self.kept.get(language, self.template)
        if self.forms:
            return _catalog(language).ngettext(*self.forms, self.values["count"])
        if self.context:
            return _catalog(language).pgettext(self.context, self.template)
        # To gettext, the empty text names the catalog's header.
        return self.template and _catalog(language).gettext(self.template)


def ngettext(one: str, many: str, count: int, /, **values: Any) -> Message:
    """`ngettext("{count:,} row", "{count:,} rows", 3)`."""
    message = Message(one if count == 1 else many, count=count, **values)
    message.forms = one, many
    return message


def pgettext(context: str, template: str, /, **values: Any) -> Message:
    """For English that has two meanings: `pgettext("a sum", "Change")`."""
    message = Message(template, **values)
    message.context = context
    return message


def joined(parts: Iterable[object], separator: str = ", ") -> Message:
    values = {f"part{number}": part for number, part in enumerate(parts)}
    return Message(separator.join(f"{{{name}}}" for name in values), **values)


def translated(text: object) -> str:
    """In the current language, if it is a `Message` or an exception that was raised with one."""
    said = str(text)
    return said.said() if isinstance(said, Message) else said


def in_every_language(text: object) -> dict[str, str]:
    """What to store of a message that a page will show later. `restored` reads it."""
    said = {}
    for language in LANGUAGES:
        with speaking(language):
            said[language] = translated(text)
    return said


def restored(said: Mapping[str, str]) -> Message:
    message = Message(said[ENGLISH])
    message.kept = said
    return message


class _Filler(Formatter):
    def __init__(self, as_html: bool) -> None:
        self._as_html = as_html

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, BaseException):
            value = str(value)
        if self._as_html and hasattr(value, "__html__"):
            return str(value.__html__())
        if isinstance(value, int | float | Decimal):
            text = localized(format(value, format_spec))
        elif type(value) is datetime.date and current() != ENGLISH:
            text = day(value)
        else:
            text = format(value, format_spec) if format_spec else translated(value)
        return _escaped(text) if self._as_html else text


@cache
def _catalog(language: str) -> "NullTranslations":
    """Compiled as it is loaded, so that no build step can leave it stale."""
    from gettext import GNUTranslations, NullTranslations

    if language == ENGLISH:
        return NullTranslations()
    from babel.messages import mofile, pofile

    source, compiled = Path(__file__).with_name(f"{language}.po").read_bytes(), BytesIO()
    mofile.write_mo(compiled, pofile.read_po(BytesIO(source)))
    return GNUTranslations(BytesIO(compiled.getvalue()))


def _escaped(text: str) -> str:
    import html  # 2 ms, which only a page needs

    return html.escape(text)
