"""The files of an archive, each read once for what code can tell of it."""

import hashlib
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from control_layer._core.errors import ConfigurationError
from control_layer._documents.for_calls import name_and_bytes
from control_layer._documents.kinds import kind_of
from control_layer._documents.marks import is_unread, marks_in, without_marks
from control_layer._documents.reader import read_document
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message, joined
from control_layer.contracts._archive.identity import Identity, in_the_text
from control_layer.contracts._archive.reasons import LeftOut
from control_layer.contracts._archive.titles import Title
from control_layer.contracts._base import File
from control_layer.contracts._intake.heading import Heading
from control_layer.contracts._intake.holds import of_the_marks
from control_layer.contracts._intake.likeness import fingerprint, identity_of
from control_layer.contracts._reasons import Reason

MAX_FILES = 20_000

_PASSED_OVER = re.compile(r"(?i)\.[^.].*|~\$.*|~.*\.tmp|thumbs\.db|desktop\.ini|__macosx")
_SUREST_FIRST = ("docx", "text", "odt", "rtf", "doc", "html", "xlsx", "pdf", "picture")


class Source(NamedTuple):
    name: str
    load: Callable[[], bytes] | Reason
    """Or why it cannot be opened."""
    encoding: str | None = None


@dataclass(frozen=True, eq=False)
class Paper:
    name: str
    load: Callable[[], bytes]
    digest: bytes
    """Of the file, which is loaded again when it is stored."""
    packed_text: bytes
    rank: int
    """Of two copies, the one whose format is read more surely has the lower."""
    fingerprint: str
    body: str
    """The fingerprint from the title on. A PDF has a running header that its .docx leaves out."""
    title: Title
    heading: Heading
    identity: Identity

    @property
    def text(self) -> str:
        return zlib.decompress(self.packed_text).decode()


def sources_of(archive: str | Path | Iterable[File], encoding: str | None = None) -> list[Source]:
    found = _walk(Path(archive)) if isinstance(archive, str | Path) else _listed(archive)
    sources: list[Source] = []
    for source in found:
        if len(sources) == MAX_FILES:
            raise ConfigurationError(
                Message("There are more than {limit:,} files. Give them in parts.", limit=MAX_FILES)
            )
        name = "".join(it if it.isprintable() else "?" for it in source.name)
        sources.append(source._replace(name=name, encoding=encoding))
    if not sources:
        raise ConfigurationError(Message("There are no files to read. Hidden ones do not count."))
    return sorted(sources, key=lambda it: it.name)


def _listed(files: Iterable[File]) -> Iterator[Source]:
    for file in files:
        name = file[0] if isinstance(file, tuple) else Path(file).name
        if not any(map(_PASSED_OVER.fullmatch, re.split(r"[/\\]", name))):
            yield Source(name, partial(_load, file))


def _walk(root: Path) -> Iterator[Source]:
    if not root.is_dir():
        raise ConfigurationError(Message("{root} is not a folder.", root=root))
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            paths = list(folder.iterdir())
        except OSError as error:
            if folder is root:
                raise
            yield Source(folder.relative_to(root).as_posix(), _cannot_open(error))
            continue
        for path in (it for it in paths if not _PASSED_OVER.fullmatch(it.name)):
            name = path.relative_to(root).as_posix()
            if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` may raise
                yield Source(name, partial(_load, path))
            elif path.is_symlink():
                yield Source(name, LeftOut.folder_link())
            else:
                folders.append(path)


def _load(file: File) -> bytes:
    # To open a pipe would wait for ever.
    if not isinstance(file, tuple) and Path(file).exists() and not Path(file).is_file():
        raise OSError(Message("Not a plain file"))
    return name_and_bytes(file)[1]


def _cannot_open(error: OSError) -> Reason:
    return LeftOut.unreadable(
        cause=Message("It cannot be opened: {why}.", why=error.strerror or str(error))
    )


def read_paper(source: Source) -> Paper | Reason:
    name, load, encoding = source
    if isinstance(load, Reason):
        return load
    try:
        data = load()
        text = read_document(data, name, encoding)
    except InputFileError as error:
        return LeftOut.unreadable(cause=str(error))
    except OSError as error:
        return _cannot_open(error)
    if is_unread(text):
        return LeftOut.unreadable(cause=joined(map(str, of_the_marks(text)), " "))
    words, marks = without_marks(text), {it.kind for _, it in marks_in(text)}
    title, whole = Title.of(words), identity_of(text, data)
    # What was not read may be all that tells two files apart.
    is_partial = marks & {"page not read", "part not read"}
    return Paper(
        name,
        load,
        hashlib.sha256(data).digest(),
        zlib.compress(text.encode(), 1),
        _SUREST_FIRST.index(kind_of(data, name)) + len(_SUREST_FIRST) * bool(marks),
        whole,
        whole if is_partial else fingerprint(words[title.start :]),
        title,
        Heading.of(words),
        in_the_text(words, title),
    )
