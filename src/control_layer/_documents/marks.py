"""What was not read, or not surely, is marked in the text, where a model and a person see it."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from control_layer._core.records import Record
from control_layer._documents.layout import PICTURE
from control_layer._language.messages import Message, joined

Kind = Literal[
    "figures missing", "page not read", "page recognised", "struck through", "part not read"
]

_MARK = re.compile(rf"\[({'|'.join(get_args(Kind))}): ([^\]\n]*)\]")


# A mark is stored with the text, in the English that a model reads. So a detail is known again by
# its words, with `{it}` for what varies.
_DETAILS = (
    Message("a picture has more than {it} pixels"),
    Message("an attached file"),
    Message("an insertion"),
    Message("an XFA form; print it to PDF"),
    Message("attached files"),
    Message("chart"),
    Message("chart or embedded file"),
    Message("check box"),
    Message("diagram"),
    Message("drop-down field"),
    Message("embedded file"),
    Message("form control"),
    Message("form field: {it}"),
    Message("formula"),
    Message("handwriting"),
    Message("hidden rows {it}"),
    Message("its picture is damaged or too large"),
    Message("linked file"),
    Message("markup nested too deeply"),
    Message("number of: {it}"),
    Message("numbers of the clauses after {it}"),
    Message("only {it} pages of a file are recognised"),
    Message("picture"),
    Message("picture of a page"),
    Message("table inside a table"),
    Message("Tesseract failed on it"),
    Message("text after a broken field"),
    Message("text marked for removal"),
    Message("text that is covered with white"),
    Message("the formula in {it} has not been calculated"),
    Message("the time for recognition ran out"),
    Message("to read scans, install {it}"),
    Message("{it} holds the error {error}"),
)


@dataclass(frozen=True)
class Unread(Record):
    """`detail` is data, such as a page's number or the figures. A page's mark follows its text."""

    kind: Kind
    detail: str

    def __str__(self) -> str:
        detail = " ".join(self.detail.replace("]", ")").split())
        return f"[{self.kind}: {detail[:300]}]"


EMBEDDED = Unread("part not read", "embedded file")
UNREAD_PICTURE = Unread("part not read", "picture")


def marks_in(text: str) -> list[tuple[int, Unread]]:
    """Each with its position."""
    return [(it.start(), Unread(*it.groups())) for it in _MARK.finditer(text)]  # type: ignore[arg-type]


def without_marks(text: str) -> str:
    """The document's own words. Positions do not move."""
    pieces, done = [], 0
    for start, _ in marks_in(text):
        end = text.index("]", start) + 1
        pieces += [text[done:start], " " * (end - start)]
        done = end
    return "".join([*pieces, text[done:]])


def is_unread(text: str) -> bool:
    """Whether it has marks and nothing else."""
    return bool(marks_in(text)) and not without_marks(text).replace(PICTURE, "").strip()


def in_words(detail: str) -> str:
    """Why a part or a page was not read, as a message with the same English."""
    if on_a_page := re.fullmatch(r"(\d+), (\D.*)", detail):
        return joined([on_a_page[1], in_words(on_a_page[2])])
    if "; " in detail and detail not in _DETAILS:
        return joined(map(in_words, detail.split("; ")), "; ")
    for known in _DETAILS:
        if found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>.+)", known), detail):
            return Message(known.template, **found.groupdict())
    return detail
