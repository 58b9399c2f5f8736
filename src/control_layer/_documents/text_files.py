"""Turns the bytes of a user's file into text."""

from pathlib import Path
from typing import BinaryIO

import chardet

from control_layer._core.errors import ControlLayerError
from control_layer._core.values import UNSTORABLE
from control_layer._language.messages import Message
from control_layer._logs import log

MAX_FILE_BYTES = 256 * 2**20

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1251", "cp1252", "koi8-r", "cp866"]
# Capitals, a lone £ and damaged UTF-8 come back as a weak guess of a rare code page.
_LEAST_CONFIDENCE = {"koi8-r": 0.2, "ibm866": 0.1}
_ADVICE = Message("Save it as text in UTF-8 (a spreadsheet as 'CSV UTF-8'), or name its encoding.")


class InputFileError(ControlLayerError):
    """A file that cannot be read as what it should be. The message says where and why."""


def read_file(path: Path, encoding: str | None = None) -> str:
    with path.open("rb") as file:
        return read_text(file, str(path), encoding)


def read_text(file: BinaryIO, name: str, encoding: str | None = None) -> str:
    """The text of a file, with `\\n` for line ends."""
    data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputFileError(
            Message(
                "{name} is larger than {limit} MB. Split it.", name=name, limit=MAX_FILE_BYTES >> 20
            )
        )
    encoding = encoding or encoding_of(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputFileError(
            Message(
                "{name}, line {line}: damaged, or not in {encoding}. {advice}",
                name=name,
                line=line,
                encoding=encoding,
                advice=_ADVICE,
            )
        ) from None
    except (LookupError, ValueError):
        raise InputFileError(
            Message(
                "{encoding!r} is not an encoding. Name one such as utf-8, cp1251 or koi8-r.",
                encoding=encoding,
            )
        ) from None
    if UNSTORABLE.search(text):
        raise _not_text(name)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes, name: str) -> str:
    guess = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, no_match_encoding=None
    )
    if (found := guess["encoding"]) is None:
        raise _not_text(name)
    if guess["confidence"] < _LEAST_CONFIDENCE.get(found.lower(), 0):
        raise InputFileError(
            Message(
                "{name} is damaged, or its encoding cannot be told. {advice}",
                name=name,
                advice=_ADVICE,
            )
        )
    if not found.lower().startswith(("utf", "ascii")):
        advice = "use UTF-8, or name the encoding"
        log.warning("encoding_guessed", file=name, read_as=found, advice=advice)
    return found


def _not_text(name: str) -> InputFileError:
    return InputFileError(
        Message(
            "{name} holds control characters, or is not text. {advice}", name=name, advice=_ADVICE
        )
    )
