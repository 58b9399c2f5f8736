"""A call's files and a conversation's attachments, read for the guard, the budget and the model."""

import hashlib
import os
import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from control_layer._core.call.attachments import Document, File
from control_layer._core.errors import MissingExtraError
from control_layer._core.values import UNSTORABLE
from control_layer._documents.kinds import MAX_DOCUMENT_BYTES, kind_of
from control_layer._documents.layout import PICTURE
from control_layer._documents.marks import is_unread, marks_in
from control_layer._documents.reader import read_document
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

MAX_IMAGE_BYTES = 20 * 2**20

# What providers take. A picture of another format is recognised, as a scan is.
_IMAGE = re.compile(
    rb"(?s)(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)"
)
_ONLY_DOUBTS = ("page recognised", "struck through")


def name_and_bytes(file: File) -> tuple[str, bytes]:
    """Of a file that is too large, just enough to tell so."""
    if isinstance(file, tuple):
        return file
    with Path(file).open("rb") as opened:
        return Path(file).name, opened.read(MAX_DOCUMENT_BYTES + 1)


def paths_in(cell: str) -> list[str]:
    """One on each line of a table's cell, since a name may hold any other separator."""
    return [line.strip() for line in cell.splitlines() if line.strip()]


def path_under(folder: Path, written: str) -> Path:
    """A table may be a stranger's, so it must not name a file from elsewhere on the machine."""
    try:
        is_inside = (path := folder / written).resolve().is_relative_to(folder.resolve())
        if is_inside and path.is_file() and os.access(path, os.R_OK):
            return path
    except (OSError, ValueError, RuntimeError):
        is_inside = True
    name = written[:200]
    raise InputFileError(
        Message("the file {name!r} cannot be opened", name=name)
        if is_inside
        else Message(
            "the file {name!r} is outside the folder {folder}", name=name, folder=folder.resolve()
        )
    )


def read_given(file: File) -> Document:
    try:
        name, data = name_and_bytes(file)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a path"
        advice = " Download it, and give (name, bytes)." if "://" in str(file) else ""
        return Document(fault=f"{str(file)[:200]!r} cannot be opened: {cause}.{advice}")
    if not (image := _IMAGE.match(data)):
        document = _read(name, data)
        if is_unread(document.text):
            marks = document.text[:300].strip()
            return Document(
                fault=Message("No text of {name} was read: {marks}", name=name, marks=marks)
            )
        return document
    if len(data) > MAX_IMAGE_BYTES:
        return Document(
            fault=Message(
                "{name} is over the limit of {limit} MB for a picture.",
                name=name,
                limit=MAX_IMAGE_BYTES >> 20,
            )
        )
    return Document(name, image=f"data:image/{image.lastgroup};base64,{b64encode(data).decode()}")


@dataclass(unsafe_hash=True)
class _Content:
    """A key for the cache, which must not keep the file itself."""

    digest: bytes
    data: bytes = field(compare=False)


def read_attached(data: bytes) -> Document:
    content = _Content(hashlib.sha256(data).digest(), data)
    try:
        return _attached(content)
    finally:
        content.data = b""


@lru_cache(32)  # a chat sends its attachments again with each turn
def _attached(content: _Content) -> Document:
    try:
        document = _read("The attachment", content.data)
    except MissingExtraError as error:
        return Document(fault=str(error))
    if document.fault or kind_of(content.data, "") != "pdf":
        return document
    from control_layer._documents.pdf.figures import plain_texts

    layer = UNSTORABLE.sub("\ufffd", "\n".join(plain_texts(content.data)))
    return replace(document, text_layer=layer)


def _read(name: str, data: bytes) -> Document:
    try:
        text = read_document(data, name)
    except InputFileError as error:
        return Document(fault=str(error))
    marks = [mark for _, mark in marks_in(text)]
    missing = tuple((it.kind, it.detail) for it in marks if it.kind not in _ONLY_DOUBTS)
    doubts: list[str] = [it.kind for it in marks if it.kind in _ONLY_DOUBTS]
    return Document(name, text, missing=missing, doubts=(*doubts, *["picture"] * (PICTURE in text)))
