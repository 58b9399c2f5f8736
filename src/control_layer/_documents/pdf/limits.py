"""Refuses a PDF that is too large, before the parser unpacks it without any limit."""

import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from typing import Any

from pdfminer import pdftypes
from pdfminer.ascii85 import ascii85decode, asciihexdecode
from pdfminer.lzw import LZWDecoder
from pdfminer.pdfdocument import PDFDocument
from pdfminer.pdfexceptions import PDFObjectNotFound
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import PDFStream, resolve1
from pdfminer.psparser import LIT

from control_layer._documents.kinds import MAX_UNPACKED_BYTES
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

MAX_PAGES = 300
MAX_LETTERS = 2_000_000
MAX_PAGE_BYTES = 2 * 2**20
MAX_PAGE_LETTERS = 50_000
MAX_PAGE_RULES = 10_000
MAX_PAGE_CROSSINGS = 3_000

MAX_SCANNED_PAGES = 50
MAX_PAGE_SECONDS = 180
MAX_FILE_SECONDS = 900

_DRAWS = re.compile(rb"/([^\s/<>\[\]()%]{1,127})\s+Do\b")


def checked_page_count(data: bytes, name: str) -> int:
    """Unpacks every stream but the pictures, which nothing unpacks."""
    room = MAX_UNPACKED_BYTES

    class Measured(PDFStream):
        def measure(self) -> None:
            nonlocal room
            room -= len(unpacked(self, room))
            if room < 0:
                raise InputFileError(
                    Message(
                        "{name} is too large once unpacked: the limit is {limit} MB, and {page} "
                        "MB a page.",
                        name=name,
                        limit=MAX_UNPACKED_BYTES >> 20,
                        page=MAX_PAGE_BYTES >> 20,
                    )
                )

        # The parser itself unpacks the streams that hold its index and other objects.
        def decode(self) -> None:
            self.measure()
            super().decode()

    class Parser(PDFParser):
        def push(self, *objs: Any) -> None:
            for place, it in objs:
                is_stream = isinstance(it, PDFStream)
                super().push(
                    (place, Measured(it.attrs, it.rawdata, it.decipher) if is_stream else it)
                )

    document = PDFDocument(Parser(BytesIO(data)))
    count = int(resolve1(resolve1(document.catalog["Pages"])["Count"]))
    if count > MAX_PAGES:
        raise InputFileError(
            Message(
                "{name} has {count:,} pages; the limit is {limit}. Split it.",
                name=name,
                count=count,
                limit=MAX_PAGES,
            )
        )
    for number in {number for index in document.xrefs for number in index.get_objids()}:
        try:
            found = document.getobj(number)
        except PDFObjectNotFound:
            continue
        if isinstance(found, Measured) and found.get("Subtype") is not LIT("Image"):
            # Damage to what no page draws, such as an attachment, loses no text.
            with suppress(zlib.error, ValueError):
                found.measure()
    return count


def check_content(page: Any, appearances: Iterable[PDFStream], where: str) -> None:
    """Counts the page's own streams, its annotations', and each form as often as it is drawn."""
    room = MAX_PAGE_BYTES
    waiting = [(resolve1(it), page.resources) for it in page.contents]
    waiting += ((it, resolve1(it.get("Resources")) or page.resources) for it in appearances)
    while waiting:
        stream, resources = waiting.pop()
        drawn = unpacked(stream, MAX_PAGE_BYTES)
        if (room := room - len(drawn)) < 0:
            raise InputFileError(
                Message(
                    "{where} is too large once unpacked: the limit is {limit} MB.",
                    where=where,
                    limit=MAX_PAGE_BYTES >> 20,
                )
            )
        forms = resolve1((resources or {}).get("XObject")) or {}
        for form in (resolve1(forms.get(it.decode("latin-1"))) for it in _DRAWS.findall(drawn)):
            if isinstance(form, PDFStream) and form.get("Subtype") is LIT("Form"):
                waiting.append((form, resolve1(form.get("Resources")) or resources))


def unpacked(stream: PDFStream, limit: int) -> bytes:
    """It stops once past `limit`. Raises `zlib.error` where the parser would see an empty page."""
    if stream.rawdata is None:
        return stream.get_data()
    data = stream.rawdata
    if stream.decipher:
        data = stream.decipher(stream.objid or 0, stream.genno or 0, data, stream.attrs)
    for step, (kind, _) in enumerate(stream.get_filters()):
        if step and len(data) > limit:
            break
        if kind in pdftypes.LITERALS_FLATE_DECODE:
            data = _inflated(data, limit)
        elif kind in pdftypes.LITERALS_LZW_DECODE:
            data = _lzw(data, limit)
        elif kind in pdftypes.LITERALS_ASCII85_DECODE:
            data = ascii85decode(data)
        elif kind in pdftypes.LITERALS_ASCIIHEX_DECODE:
            data = asciihexdecode(data)
        else:
            raise ValueError(f"{kind} is a filter for pictures")
    return data


def _inflated(data: bytes, limit: int) -> bytes:
    unpacker = zlib.decompressobj()
    found = unpacker.decompress(data, limit + 1)
    if data and not unpacker.eof and len(found) <= limit:
        raise zlib.error("the stream ends early")
    return found


def _lzw(data: bytes, limit: int) -> bytes:
    found = bytearray()
    for piece in LZWDecoder(BytesIO(data)).run():
        found += piece
        if len(found) > limit:
            break
    return bytes(found)
