"""The text of a PDF or a picture, page by page, with a mark for whatever was not surely read."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice
from typing import Any

from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
from pdfminer.pdfinterp import PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import resolve1
from PIL import Image

from control_layer._documents.kinds import damaged, locked
from control_layer._documents.layout import PICTURE
from control_layer._documents.marks import Unread
from control_layer._documents.pdf import annotations, draw, limits
from control_layer._documents.pdf.cancelled import take_out_cancelled
from control_layer._documents.pdf.columns import page_lines
from control_layer._documents.pdf.figures import missing_figures, plain_texts
from control_layer._documents.pdf.flow import flowing_text
from control_layer._documents.pdf.printed import Letter, Printed, Recorder
from control_layer._documents.pdf.ruled_tables import tables_of
from control_layer._documents.pdf.scans import A4, MIN_WORDS, Layers, Scanner
from control_layer._documents.pdf.shapes import Box, Fragment, Line, Page
from control_layer._documents.pdf.tesseract import NotRead
from control_layer._documents.pdf.words import words_of
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

# Shares of a page.
_PICTURE_SHARE = 0.1
_SCAN_SHARE = 0.45

_MIN_OUTLINES = 300
"""Fewer are a logo, on a page that has text."""
_EXCERPT_CHARS = 40

# Without a handler, its remarks on fonts and colours go to standard error.
logging.getLogger("pdfminer").addHandler(logging.NullHandler())


def pdf_text(data: bytes, name: str) -> str:
    # Padding or a signature may follow the end, but not the start of a later revision.
    _, end, rest = data.rpartition(b"%%EOF")
    if not end or re.search(rb"\d \d+ obj\b", rest):
        raise damaged(name)
    try:
        count = limits.checked_page_count(data, name)
    except PDFEncryptionError:
        raise locked(name) from None
    document = PDFDocument(PDFParser(BytesIO(data)))
    sources = list(islice(PDFPage.create_pages(document), count + 1))
    if len(sources) != count:
        raise damaged(name)
    places = [Message("{name}, page {page},", name=name, page=it) for it in range(1, count + 1)]
    form = resolve1(document.catalog.get("AcroForm")) or {}
    for source, where in zip(sources, places, strict=True):
        looks = filter(None, map(annotations.appearance, annotations.shown(source)))
        limits.check_content(source, looks, where)
    plain = plain_texts(data)
    if len(plain) != count:
        raise damaged(name)
    fonts, scanner, pages, letters = PDFResourceManager(), Scanner(data), [], 0
    for number, (source, where) in enumerate(zip(sources, places, strict=True), 1):
        recorder = Recorder(fonts, source, where)
        unread = dict.fromkeys(annotations.add_annotations(recorder, source, form))
        if (letters := letters + len(recorder.printed.letters)) > limits.MAX_LETTERS:
            raise InputFileError(
                Message(
                    "{name} has more than the limit of {limit:,} letters.",
                    name=name,
                    limit=limits.MAX_LETTERS,
                )
            )
        page = _page(recorder.printed, plain[number - 1], scanner, number)
        page.marks += (Unread("part not read", f"{number}, {it}") for it in unread)
        pages.append(page)
    beside = (str(Unread("part not read", it)) for it in _beside_pages(document.catalog, form))
    return "\n".join([flowing_text(pages), *beside])


def picture_text(data: bytes, name: str) -> str:
    """A photo or a scan. A TIFF may have many pages."""
    scanner = Scanner(data)
    numbers = range(1, _picture_pages(data, name) + 1)
    return flowing_text([_recognised(scanner, number, A4) for number in numbers])


def _picture_pages(data: bytes, name: str) -> int:
    if data[4:8] == b"ftyp":
        raise InputFileError(
            Message(
                "{name} is in a format such as HEIC that is not read. Save it as JPEG.", name=name
            )
        )
    too_large = InputFileError(
        Message(
            "{name} has more than the limit of {limit:,} pixels.", name=name, limit=draw.MAX_PIXELS
        )
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(BytesIO(data), formats=draw.FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except OSError:
        raise damaged(name) from None
    if image.width * image.height > draw.MAX_PIXELS:
        raise too_large
    # A phone's JPEG may hold previews, which are not pages.
    if image.format != "TIFF":
        return 1
    for count in range(1, limits.MAX_PAGES + 1):
        try:
            image.seek(count)
        except EOFError:
            return count
    raise InputFileError(
        Message(
            "{name} has more than the limit of {limit} pages. Split it.",
            name=name,
            limit=limits.MAX_PAGES,
        )
    )


def _beside_pages(catalog: dict[str, Any], form: dict[str, Any]) -> Iterator[str]:
    if "XFA" in form and (resolve1(catalog.get("NeedsRendering")) or not form.get("Fields")):
        yield "an XFA form; print it to PDF"
    attached = resolve1((resolve1(catalog.get("Names")) or {}).get("EmbeddedFiles")) or {}
    if resolve1(attached.get("Names")) or attached.get("Kids"):
        yield "attached files"


def _page(printed: Printed, plain: str, scanner: Scanner, number: int) -> Page:
    printed.turn_upright()
    if any(picture.pixels > draw.MAX_PIXELS for picture in printed.pictures):
        page = _printed_page(printed, plain, number)
        return _not_read(page, number, f"a picture has more than {draw.MAX_PIXELS:,} pixels")
    if not any(letter.text.strip() for letter in printed.letters):
        shows = printed.outlines or printed.unseen or _share(printed) > 0.01 or plain.strip()
        return _recognised(scanner, number, printed.box) if shows else Page(printed.box)
    if printed.is_garbled:
        return _recognised(scanner, number, printed.box)
    if printed.outlines >= _MIN_OUTLINES:
        return _mixed_page(printed, plain, scanner, number, "shapes")
    if _share(printed) >= _PICTURE_SHARE or any(
        _is_strip(it.box, printed.box) for it in printed.pictures
    ):
        return _mixed_page(printed, plain, scanner, number, "pictures")
    return _printed_page(printed, plain, number)


def _printed_page(printed: Printed, plain: str, number: int) -> Page:
    cancelled = take_out_cancelled(printed)
    page = Page(printed.box, _lines(printed.letters, printed))
    left_out = _spelled([*printed.unseen, *cancelled.struck, *cancelled.covered])
    if missing := missing_figures(plain, page.lines, left_out):
        page.marks.append(Unread("figures missing", f"{number}: {'; '.join(missing)}"))
    if struck := _spelled(cancelled.struck + cancelled.crossed):
        excerpt = struck[:_EXCERPT_CHARS] + "…" * (len(struck) > _EXCERPT_CHARS)
        page.marks.append(Unread("struck through", f"{number}: {excerpt}"))
    if any(letter.text.isalnum() for letter in cancelled.covered):
        page.marks.append(Unread("part not read", f"{number}, text that is covered with white"))
    for box in (it.box for it in printed.pictures):
        large = box.width * box.height >= _PICTURE_SHARE * page.box.width * page.box.height
        if large and not any(box.holds(*letter.box.centre) for letter in printed.letters):
            _insert(page.lines, [Line([Fragment(PICTURE, box.left, box.left)], box.top, box.top)])
    return page


def _mixed_page(
    printed: Printed, plain: str, scanner: Scanner, number: int, layers: Layers
) -> Page:
    """Text and pictures: only a look at the pictures tells a stamped scan from a letterhead."""
    try:
        found = scanner.read(number, layers)
    except NotRead as cause:
        return _not_read(_printed_page(printed, plain, number), number, str(cause))
    is_scan = _share(printed) > _SCAN_SHARE
    if not found or (found[1] < MIN_WORDS and not is_scan and not _has_amount(found[0])):
        return _printed_page(printed, plain, number)
    # Text behind a scan is another program's recognition of it.
    large = [it for it in printed.pictures if it.box.height > _SCAN_SHARE * printed.box.height]
    for picture in large:
        behind = [
            it
            for it in printed.letters
            if it.string <= picture.covers and picture.box.holds(*it.box.centre)
        ]
        printed.unseen += behind
        hidden = set(map(id, behind))
        printed.letters = [it for it in printed.letters if id(it) not in hidden]
    printed.pictures = []
    page = _printed_page(printed, "" if is_scan else plain, number)
    if is_scan:
        page.lines = found[0] + page.lines
    else:
        _insert(page.lines, found[0])
    page.scanned = True
    page.marks.insert(0, Unread("page recognised", str(number)))
    return page


def _recognised(scanner: Scanner, number: int, box: Box) -> Page:
    try:
        lines, _ = scanner.read(number, "all") or ([], 0)
    except NotRead as cause:
        return _not_read(Page(box), number, str(cause))
    return Page(box, lines, [Unread("page recognised", str(number))], scanned=True)


def _not_read(page: Page, number: int, cause: str) -> Page:
    page.scanned = True
    page.marks.insert(0, Unread("page not read", f"{number}, {cause}"))
    return page


def _lines(letters: list[Letter], printed: Printed) -> list[Line]:
    words = words_of(letters, printed.rules, printed.box)
    return page_lines(words, tables_of(printed.rules), printed.rules, printed.box)


def _insert(lines: list[Line], block: list[Line]) -> None:
    for new in block:
        lines.insert(next((at for at, it in enumerate(lines) if it.top > new.top), len(lines)), new)


def _has_amount(lines: list[Line]) -> bool:
    return any(re.search(r"\d[ .,]?\d\d", line.text) for line in lines)


def _spelled(letters: Iterable[Letter]) -> str:
    text = []
    last: Box | None = None
    for letter in letters:
        apart = last and abs(letter.box.left - last.right) > last.height / 2
        text.append(f" {letter.text}" if apart else letter.text)
        last = letter.box
    return " ".join("".join(text).split())


def _share(printed: Printed) -> float:
    area = sum(it.box.width * it.box.height for it in printed.pictures)
    return area / (printed.box.width * printed.box.height)


def _is_strip(box: Box, page: Box) -> bool:
    """A few rows of a table, pasted into the body as a picture."""
    in_body = 0.12 * page.height < box.centre[1] < 0.88 * page.height
    return in_body and box.width > 0.5 * page.width and box.height > 10
