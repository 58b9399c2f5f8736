"""A document's text, from whichever format it was saved in."""

import unicodedata
from io import BytesIO

from control_layer._core.values import UNSTORABLE
from control_layer._documents.kinds import (
    MAX_DOCUMENT_CHARS,
    Kind,
    kind_of,
    reading,
    require_documents_extra,
    too_long,
)
from control_layer._documents.text_files import InputFileError, read_text
from control_layer._language.messages import Message


def read_document(data: bytes, filename: str, encoding: str | None = None) -> str:
    """The text, with a mark for what was not read. A table's row is one line.

    `encoding` is for a file that does not settle its own: text, a web page or an Excel 95 book.
    """
    kind = kind_of(data, filename)
    if kind == "text":
        text = read_text(BytesIO(data), filename, encoding)
    else:
        require_documents_extra()
        with reading(filename):
            text = UNSTORABLE.sub("\ufffd", _formatted_text(kind, data, filename, encoding))
    if len(text) > MAX_DOCUMENT_CHARS:
        raise too_long(filename)
    if not text.strip():
        raise InputFileError(Message("{filename} has no text.", filename=filename))
    # Some programs write й as и and a mark, which a model copies back as one letter.
    return unicodedata.normalize("NFC", text)


def _formatted_text(kind: Kind, data: bytes, name: str, encoding: str | None) -> str:
    if kind == "pdf":
        from control_layer._documents.pdf import pdf_text

        return pdf_text(data, name)
    if kind == "picture":
        from control_layer._documents.pdf import picture_text

        return picture_text(data, name)
    if kind == "xlsx":
        from control_layer._documents.workbook import workbook_text

        return workbook_text(data, name, encoding)
    from control_layer._documents.word import word_text

    return word_text(kind, data, name, encoding)
