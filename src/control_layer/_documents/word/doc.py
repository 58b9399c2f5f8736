"""A Word 97 .doc, through office-oxide, which gives its text with tracked changes accepted."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from control_layer._documents.capped import run_capped
from control_layer._documents.kinds import MAX_DOCUMENT_CHARS, damaged, locked, too_long
from control_layer._documents.marks import EMBEDDED, Unread
from control_layer._documents.text_files import InputFileError
from control_layer._documents.word.blocks import (
    Block,
    Cell,
    Document,
    Inline,
    Paragraph,
    Span,
    Table,
    check_paragraphs,
    picture,
)
from control_layer._documents.word.doc_lists import ClauseNumbers
from control_layer._language.messages import Message

# Neither library reads these, so they are looked for by name in the file's bytes.
_UNREAD = {
    "FORMDROPDOWN": Unread("part not read", "drop-down field"),
    "FORMCHECKBOX": Unread("part not read", "check box"),
    "EMBED Excel": EMBEDDED,
    "EMBED Word": EMBEDDED,
    "EMBED Equation": EMBEDDED,
    "EMBED Acro": EMBEDDED,
    "EMBED Package": EMBEDDED,
}
_POINTS_PER_PIXEL = 72 / 150  # The size on the page is not given. Scans have 150 dpi or more.


def read_doc(data: bytes, name: str) -> Document:
    if _is_cut_short(data):
        raise damaged(name)
    try:
        parsed = run_capped("doc", data, name)
    except ValueError as error:
        if re.search("(?i)encrypt|password", str(error)):
            raise locked(name) from None
        if re.search(r"(?i)word (6|95)|unsupported.*version", str(error)):
            raise InputFileError(
                Message("{name} is from Word 95 or earlier. Save it as .docx.", name=name)
            ) from None
        raise
    check_paragraphs(parsed["plain"].rstrip().count("\n") + 1, name)
    if len(parsed["plain"]) > 2 * MAX_DOCUMENT_CHARS:
        raise too_long(name)
    numbers = ClauseNumbers(data, name)
    reader = _Reader(numbers)
    document = Document(unseen=reader.comments, plain=parsed["plain"])
    for section in parsed["tree"]["sections"]:
        document.body += reader.blocks(section["elements"])
        for key, margin in section.items():
            if margin and key.endswith(("header", "footer")):
                blocks = document.headers if key.endswith("header") else document.footers
                blocks += reader.blocks(margin["content"])
    marks = [
        mark
        for word, mark in _UNREAD.items()
        if word.encode() in data or word.encode("utf-16-le") in data
    ]
    warnings = parsed["tree"]["metadata"].get("warnings") or ()
    causes = ("table inside a table" if "nested table" in it else it for it in warnings)
    if marks := [*marks, *numbers.doubts(), *(Unread("part not read", it) for it in causes)]:
        document.body.append(Paragraph([*marks]))
    return document


def _is_cut_short(data: bytes) -> bool:
    """Whether the file lacks a sector that it lists as used. The library would read the rest."""
    size = 1 << struct.unpack_from("<H", data, 30)[0]
    for number, sector in enumerate(struct.unpack_from("<109i", data, 76)):
        table = data[(sector + 1) * size : (sector + 2) * size]
        used = (len(table.rstrip(b"\xff\0")) + 3) // 4
        if sector >= 0 and (
            not table or (used and (number * size // 4 + used) * size >= len(data))
        ):
            return True
    return False


class _Reader:
    def __init__(self, numbers: ClauseNumbers) -> None:
        self._numbers = numbers
        self.comments: list[Block] = []

    def blocks(self, nodes: list[Any], *, is_numbered: bool | None = None) -> Iterator[Block]:
        """`is_numbered` is None outside a list."""
        for node in nodes:
            kind = node["type"]
            if kind == "table":
                yield Table([[self._cell(it) for it in row["cells"]] for row in node["rows"]])
            elif kind == "list":
                yield from self._list(node)
            elif kind in ("paragraph", "heading"):
                inlines = [inline for it in node["content"] for inline in _inlines(it)]
                text = "".join(it.text for it in inlines if isinstance(it, Span))
                yield Paragraph(inlines, self._numbers.label(text, is_numbered))
            elif kind == "image":
                shown = picture(*(side * _POINTS_PER_PIXEL for side in node["pixels"]))
                yield from [Paragraph(shown)] if shown else []
            elif node.get("marker") == "comment":
                self.comments += self.blocks(node["content"])
            elif kind in ("footnote", "endnote"):
                note = list(self.blocks(node["content"]))
                if note and isinstance(note[0], Paragraph):
                    note[0].label = "[note] "  # Its place in the text is not given.
                yield from note
            else:
                yield from self.blocks(node.get("content") or [])
            is_numbered = None

    def _cell(self, cell: Any) -> Cell:
        return Cell(list(self.blocks(cell["content"])), cell["col_span"], cell["row_span"])

    def _list(self, node: Any) -> Iterator[Block]:
        for item in node["items"]:
            yield from self.blocks(item["content"], is_numbered=node["ordered"])
            yield from self._list(item["nested"]) if item.get("nested") else ()


def _inlines(node: Any) -> list[Inline]:
    if node["type"] == "text":
        raised = node.get("vertical_align") == "superscript"
        return [Span(node["text"], "struck" if node.get("strikethrough") else "live", raised)]
    return [Span("\n")] if node["type"] == "line_break" else []
