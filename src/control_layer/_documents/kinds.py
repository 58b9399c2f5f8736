"""Tells a file's format by its content, and refuses what cannot be read before any parser runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from pathlib import PurePath
from typing import Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from control_layer._core.errors import ControlLayerError, MissingExtraError
from control_layer._documents.capped import run_capped
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

MAX_DOCUMENT_BYTES = 50 * 2**20
MAX_DOCUMENT_CHARS = 2_000_000
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_XML_BYTES = 30 * 2**20
MAX_PARTS = 5_000

Kind = Literal["text", "docx", "doc", "rtf", "odt", "html", "xlsx", "pdf", "picture"]
Format = Literal[Kind, "xls", "ods", "excel-xml", "excel-html"]

_OFFICE_97 = b"\xd0\xcf\x11\xe0"

_LIBRARIES = "anydoc lxml office_oxide openpyxl pdfplumber python_calamine xlrd"
_PICTURE = re.compile(
    rb"(?s)\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|GIF8[79]a|RIFF....WEBP|....ftyphei|BM....\0{4}"
)
_STREAMS = ("EncryptedPackage", "WordDocument", "Workbook", "WORKBOOK", "Book", "BOOK")
_BARE_XLS = re.compile(rb"\x09[\0\x02\x04\x08][\x04\x06\x08\x10]\0")
_WEB_PAGE = re.compile(
    rb"(?i)\s*(<\?xml|<!--|<!doctype|<(html|head|meta|body|style|table|div|p|h[1-6])[\s>]"
    rb"|MIME-Version:)"
)
_OFFICE_XML: dict[bytes, Format] = {
    rb"<(\w+:)?wordDocument\s|<pkg:package\s": "docx",
    rb"<(\w+:)?Workbook\s": "excel-xml",
    rb"<office:document\s[^>]*opendocument\.text": "odt",
    rb"<office:document\s[^>]*opendocument\.spreadsheet": "ods",
}


def kind_of(data: bytes, name: str) -> Kind:
    """A workbook of any format is an `xlsx`: all have the same reader."""
    match found := format_of(data, name):
        case "xls" | "ods" | "excel-xml" | "excel-html":
            return "xlsx"
        case _:
            return found


def format_of(data: bytes, name: str) -> Format:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputFileError(
            Message(
                "{name} is larger than the limit of {limit} MB.",
                name=name,
                limit=MAX_DOCUMENT_BYTES >> 20,
            )
        )
    if not data:
        raise InputFileError(Message("{name} is empty.", name=name))
    if data.startswith(b"PK\x03\x04"):
        with reading(name):
            return _zipped_format(data, name)
    if data.startswith(_OFFICE_97):
        return _office_97_format(data, name)
    if re.search(rb"(?m)^(\xef\xbb\xbf)?%PDF-\d", data[:1024]):
        return "pdf"
    if _PICTURE.match(data):
        return "picture"
    if _BARE_XLS.match(data):
        return "xls"
    suffix = PurePath(name).suffix.lower()
    # Markup is ASCII in any encoding, once the byte order mark and UTF-16's zeros are gone.
    start = data[:16384].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith(b"{\\rtf"):
        return "rtf"
    if _WEB_PAGE.match(start):
        # Word and Excel open a web page under their own suffixes. No PDF viewer does.
        if suffix == ".pdf":
            raise InputFileError(
                Message("{name} is a web page, not a PDF. Its download may have failed.", name=name)
            )
        return _markup_format(start, len(data), suffix, name)
    if suffix in (".docx", ".xlsx", ".odt", ".ods", ".pdf"):
        raise InputFileError(
            Message(
                "{name} is damaged, or is not a {suffix} file. If it is plain text, name it .txt.",
                name=name,
                suffix=suffix,
            )
        )
    return "text"


def require_documents_extra() -> None:
    if not all(map(find_spec, _LIBRARIES.split())):
        raise MissingExtraError("documents")


def locked(name: str) -> InputFileError:
    return InputFileError(
        Message("{name} is locked with a password. Save a copy without it.", name=name)
    )


def damaged(name: str) -> InputFileError:
    return InputFileError(
        Message("{name} is damaged or incomplete. Open it and save it again.", name=name)
    )


def too_long(name: str) -> InputFileError:
    return InputFileError(
        Message(
            "{name} is longer than the limit of {limit:,} characters.",
            name=name,
            limit=MAX_DOCUMENT_CHARS,
        )
    )


def too_large_unpacked(name: str) -> InputFileError:
    return InputFileError(
        Message(
            "{name} is too large once unpacked: the limit is {limit} MB, {xml} MB of it XML, in "
            "{parts:,} parts.",
            name=name,
            limit=MAX_UNPACKED_BYTES >> 20,
            xml=MAX_XML_BYTES >> 20,
            parts=MAX_PARTS,
        )
    )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Parsers of these formats raise errors of every type for a damaged file."""
    try:
        yield
    except (ControlLayerError, ImportError):
        raise
    except Exception as error:
        raise damaged(name) from error


def _markup_format(start: bytes, size: int, suffix: str, name: str) -> Format:
    if size > MAX_XML_BYTES:
        raise InputFileError(
            Message(
                "{name} is over the limit of {limit} MB of markup.",
                name=name,
                limit=MAX_XML_BYTES >> 20,
            )
        )
    for root, found in _OFFICE_XML.items():
        if re.search(root, start):
            return found
    if start.startswith(b"<?xml") and not re.search(rb"(?i)<(html|table)[\s>]", start):
        raise InputFileError(
            Message("{name} is XML of a kind that is not read. Save it as .docx or PDF.", name=name)
        )
    return "excel-html" if suffix.startswith(".xls") or b"office:excel" in start else "html"


def _office_97_format(data: bytes, name: str) -> Format:
    streams = {it.casefold() for it in _STREAMS if f"{it}\0".encode("utf-16-le") in data}
    if len(streams) > 1:  # One file holds another, so only the streams at the top count.
        require_documents_extra()
        with reading(name):
            streams = set(run_capped("streams", data, name))
    if "encryptedpackage" in streams:
        raise locked(name)
    if "worddocument" in streams:
        return "doc"
    if "workbook" in streams or "book" in streams:
        return "xls"
    raise InputFileError(
        Message(
            "{name} is damaged, or in an Office format that is not read. Save it as .docx or "
            ".xlsx.",
            name=name,
        )
    )


def _zipped_format(data: bytes, name: str) -> Format:
    with ZipFile(BytesIO(data)) as archive:
        parts = archive.infolist()
        if any(part.flag_bits & 1 for part in parts):
            raise locked(name)
        names = {part.filename.casefold().replace("\\", "/").lstrip("/"): part for part in parts}
        xml = sum(part.file_size for at, part in names.items() if at.endswith((".xml", ".rels")))
        if (
            len(parts) > MAX_PARTS
            or xml > MAX_XML_BYTES
            or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES
        ):
            raise too_large_unpacked(name)
        # Reading in pieces also catches a part that is larger than it claims to be.
        if any(p.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for p in parts) or (
            archive.testzip()
        ):
            raise damaged(name)
        manifest = names.get("meta-inf/manifest.xml")
        listed = archive.read(manifest) if manifest else b""
    if b"encryption-data" in listed:
        raise locked(name)
    if any(re.fullmatch(r"word/document\d*\.xml", part) for part in names):
        return "docx"
    if "xl/workbook.xml" in names:
        return "xlsx"
    for entry in re.findall(rb"<[^<>]*>", listed):
        if b'full-path="/"' in entry and (kind := re.search(rb"ment\.(text|spreadsheet)", entry)):
            return "odt" if kind[1] == b"text" else "ods"
    raise InputFileError(
        Message(
            "{name} is an archive, or a format such as .xlsb or .pptx that is not read. Unpack "
            "it, or save it as .docx, .xlsx or PDF.",
            name=name,
        )
    )
