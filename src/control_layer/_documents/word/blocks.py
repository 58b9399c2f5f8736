"""A document as every format has it: paragraphs and tables, and what hangs on them."""

from dataclasses import dataclass, field
from typing import Literal

from control_layer._documents.marks import UNREAD_PICTURE, Unread
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

MAX_PARAGRAPHS = 100_000
MAX_COLUMNS = 64

_PAGE_POINTS = 595 * 842
_STRIP_WIDTH, _STRIP_HEIGHT = 300, 20  # A few rows of a table, pasted as a picture

State = Literal["live", "struck", "unseen"]


@dataclass(slots=True)
class Span:
    text: str
    state: State = "live"
    """Unseen is what is left out on purpose: deleted, hidden, or a page's number."""
    raised: bool = False


@dataclass(slots=True)
class Aside:
    """A text box follows its paragraph, and a note follows the document."""

    kind: Literal["box", "note", "unseen"]
    blocks: "list[Block]"


Inline = Span | Aside | Unread


@dataclass(slots=True)
class Paragraph:
    inlines: list[Inline]
    label: str = ""


@dataclass(slots=True)
class Cell:
    blocks: "list[Block]"
    columns: int = 1
    rows: int = 1
    """For formats that leave out the cells under a merged one."""
    continues: bool = False
    """For formats that keep them."""


@dataclass(slots=True)
class Table:
    rows: list[list[Cell]]


Block = Paragraph | Table


@dataclass
class Document:
    body: list[Block] = field(default_factory=list)
    headers: list[Block] = field(default_factory=list)
    footers: list[Block] = field(default_factory=list)
    unseen: list[Block] = field(default_factory=list)
    plain: str = ""
    """What a second reader finds, which knows nothing of the layout."""


def picture(width: float, height: float) -> list[Inline]:
    """Of a size in points. Logos and stamps are passed over."""
    share = width * height / _PAGE_POINTS
    if share > 0.45:
        return [Unread("part not read", "picture of a page")]
    is_strip = width > _STRIP_WIDTH and height > _STRIP_HEIGHT
    return [UNREAD_PICTURE] if share >= 0.1 or is_strip else []


def checkbox(is_checked: bool) -> Span:
    return Span("☒" if is_checked else "☐")


def check_paragraphs(count: int, name: str) -> None:
    if count > MAX_PARAGRAPHS:
        raise InputFileError(
            Message(
                "{name} has more than the limit of {limit:,} paragraphs and cells.",
                name=name,
                limit=MAX_PARAGRAPHS,
            )
        )
