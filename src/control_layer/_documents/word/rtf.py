"""An .rtf as it reads with all tracked changes accepted.

The libraries for it read deleted and hidden text as live, and drop headers, so one of them is
only the second reader.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field

from control_layer._documents.capped import run_capped
from control_layer._documents.kinds import damaged
from control_layer._documents.marks import EMBEDDED, Unread
from control_layer._documents.text_files import InputFileError
from control_layer._documents.word.blocks import (
    Aside,
    Block,
    Document,
    Span,
    State,
    check_paragraphs,
    checkbox,
    picture,
)
from control_layer._documents.word.rtf_story import Story
from control_layer._language.messages import Message

MAX_COMMANDS = 3_000_000
_MAX_DEPTH = 1_000
_MAX_TABLE_DEPTH = 10

_TOKEN = re.compile(
    rb"(?s)((?:[^\\{}]++|\\'[0-9a-fA-F]{2})++)|(\\\*\s*)?\\([a-zA-Z]+)(-?\d{1,10})? ?|\\(.)|([{}])"
)
_ESCAPE = re.compile(rb"\\'(..)|[\r\n\0]")
# Letters above ASCII with no Latin one beside them are not Western, whatever their font says.
_NOT_WESTERN = re.compile(
    rb"(?<![a-zA-Z\xc0-\xff])(?!\xd7(?![\xc0-\xff]))[\xc0-\xff]++(?![a-zA-Z])"
)
_CHARSETS = {77: "mac_roman", 89: "mac_cyrillic", 128: "cp932", 129: "cp949", 134: "gbk"}
_CHARSETS |= {136: "big5", 161: "cp1253", 162: "cp1254", 163: "cp1258", 177: "cp1255"}
_CHARSETS |= {178: "cp1256", 186: "cp1257", 204: "cp1251", 222: "cp874", 238: "cp1250"}
_CHARSETS |= {0: "cp1252", 2: "symbol"}
_CHARACTERS = {"tab": "\t", "line": "\n", "emdash": "—", "endash": "–", "bullet": "•"}
_CHARACTERS |= {"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "~": "\xa0"}
_CHARACTERS |= {"_": "-", "\\": "\\", "{": "{", "}": "}", "page": "\n", "column": "\n"}
_CHARACTERS |= dict.fromkeys(("enspace", "emspace", "qmspace", "pmartabqr", "pmartabqc"), " ")
_SKIPPED = {"colortbl", "stylesheet", "info", "nonshppict", "nonesttables", "xe", "tc"}
_SKIPPED |= {"listtable", "listoverridetable", "revtbl", "pn", "annotation", "mmathPict"}
_ENTERED = {"shpinst", "shppict", "formfield", "do"}
_LOOKS = {"strike": "struck", "striked": "struck", "v": "hidden", "deleted": "deleted"}
_LOOKS |= {"mvf": "deleted", "super": "raised"}
_NUMBERS = {"picwgoal", "pichgoal", "picscalex", "picscaley", "fftype", "ffres", "ffdefres"}
_PAGE_FIELD = re.compile(r"(?i)\s*(PAGE|NUMPAGES|SECTIONPAGES)\b")
_DEFAULT_CHOICE = 25
_NOWHERE: list[str] = []


@dataclass
class _Field:
    code: list[str] = field(default_factory=list)
    choices: list[list[str]] = field(default_factory=list)
    has_text: bool = False


@dataclass
class _Group:
    story: Story
    aside: list[str] | None = None
    """Takes the text in place of the story."""
    in_field: _Field | None = None
    look: frozenset[str] = frozenset()
    font: int | None = None
    stand_ins: int = 1
    """How many characters follow a Unicode one, for readers that do not know it."""
    is_skipped: bool = False
    is_page_number: bool = False
    at_end: Callable[[], None] | None = None


def read_rtf(data: bytes, name: str) -> Document:
    if data.count(b"\\") - data.count(b"\\'") + data.count(b"{") > MAX_COMMANDS:
        raise InputFileError(
            Message(
                "{name} has more than the limit of {limit:,} RTF commands.",
                name=name,
                limit=MAX_COMMANDS,
            )
        )
    check_paragraphs(len(re.findall(rb"\\(?:par|cell|nestcell)(?![a-z])", data)), name)
    document = _Reader(name).document(data)
    with suppress(ValueError):
        document.plain = "\n".join(text for _, text in run_capped("paragraphs", data, name, "rtf"))
    return document


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._document = Document()
        self._group = _Group(Story(self._document.body))
        self._outer: list[_Group] = []
        self._codepage, self._default_font = "cp1252", 0
        self._charsets: dict[int | None, str] = {}
        self._numbers: dict[str, int] = {}
        self._flags: set[str] = set()
        self._to_skip, self._half, self._row_depth = 0, "", 1

    def document(self, data: bytes) -> Document:
        at = data.index(b"{")
        while token := _TOKEN.match(data, at):
            text, star, word, number, sign, brace = token.groups()
            at = token.end() + (max(int(number or 0), 0) if word == b"bin" else 0)
            if brace:
                self._open() if brace == b"{" else self._close()
            elif self._group.is_skipped:
                continue
            elif text:
                self._bytes(text)
            elif sign in (b"\n", b"\r"):
                self._command("par", None)
            else:
                given = int(number) if number else None
                known = self._command((word or sign).decode("latin-1"), given)
                self._group.is_skipped |= bool(star) and not known
        if self._outer:
            raise damaged(self._name)
        self._group.story.end()
        return self._document

    def _open(self) -> None:
        if len(self._outer) > _MAX_DEPTH:
            raise damaged(self._name)
        self._outer.append(self._group)
        self._group = copy(self._group)
        self._group.at_end, self._to_skip = None, 0

    def _close(self) -> None:
        if self._outer:
            closed, self._group, self._to_skip = self._group, self._outer.pop(), 0
            if closed.at_end:
                closed.at_end()

    def _bytes(self, written: bytes) -> None:
        if self._group.aside is _NOWHERE:
            return
        raw = _ESCAPE.sub(lambda it: bytes.fromhex(it[1].decode()) if it[1] else b"", written)
        raw, self._to_skip = raw[self._to_skip :], max(self._to_skip - len(raw), 0)
        font = self._default_font if self._group.font is None else self._group.font
        charset = self._charsets.get(font, self._codepage)
        if charset == "cp1252" and _NOT_WESTERN.search(raw):
            charset = self._codepage
        if charset == "symbol":
            self._text("".join(chr(byte if byte < 128 else 0xF000 + byte) for byte in raw))
        elif raw and self._outer:
            self._text(raw.decode(charset, "replace"))

    def _text(self, text: str) -> None:
        group = self._group
        if group.aside is not None:
            if group.aside is not _NOWHERE:
                group.aside.append(text)
            return
        state: State = "struck" if "struck" in group.look else "live"
        if group.is_page_number or group.look & {"hidden", "deleted"}:
            state = "unseen"
        if group.in_field and text.strip():
            group.in_field.has_text = True
        inlines, raised = group.story.inlines, "raised" in group.look
        last = inlines[-1] if inlines else None
        is_alike = isinstance(last, Span) and (last.state, last.raised) == (state, raised)
        if isinstance(last, Span) and is_alike and len(last.text) < 1000:
            last.text += text
        else:
            inlines.append(Span(text, state, raised))

    def _command(self, word: str, number: int | None) -> bool:
        """Whether it is known. One that is not changes nothing that is read."""
        group = self._group
        if word == "u" and number is not None:
            self._half += chr(number % 0x10000)
            if not "\ud800" <= self._half[-1] < "\udc00":
                self._text(self._half.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
                self._half = ""
            self._to_skip = group.stand_ins
        elif word in _CHARACTERS:
            if self._to_skip:
                self._to_skip -= 1
            else:
                self._text(_CHARACTERS[word])
        elif word in _LOOKS:
            group.look = group.look - {_LOOKS[word]} if number == 0 else group.look | {_LOOKS[word]}
        elif word in ("nosupersub", "sub"):
            group.look -= {"raised"}
        elif word == "plain":
            group.look, group.font = frozenset(), None
        elif word in _NUMBERS:
            self._numbers[word] = number or 0
        else:
            return (
                word in _ENTERED
                or self._setting(word, number or 0)
                or self._destination(word)
                or (group.aside is None and self._structure(word, number or 0))
            )
        return True

    def _setting(self, word: str, number: int) -> bool:
        match word:
            case "f":
                self._group.font = number
            case "uc":
                self._group.stand_ins = number
            case "deff":
                self._default_font = number
            case "ansicpg" if number:
                self._codepage = f"cp{number}" if number != 10000 else "mac_roman"
            case "fcharset" if number in _CHARSETS:
                self._charsets[self._group.font] = _CHARSETS[number]
            case "titlepg" | "facingp" | "clvmrg":
                self._flags.add(word)
            case _:
                return False
        return True

    def _structure(self, word: str, number: int) -> bool:
        story = self._group.story
        nested = max(story.depth, 2)
        match word:
            case "par" if "deleted" in self._group.look:
                self._text("\n")
            case "par" | "sect":
                story.end_paragraph()
            case "pard":
                story.depth = 0
            case "intbl":
                story.depth = story.depth or 1
            case "itap":
                story.depth = max(0, min(number, _MAX_TABLE_DEPTH))
            case "cell" | "nestcell":
                story.end_cell(1 if word == "cell" else nested)
            case "row" | "nestrow":
                story.end_row(1 if word == "row" else nested)
            case "trowd":
                story.shapes[self._row_depth] = []
            case "cellx":
                shapes = story.shapes.setdefault(self._row_depth, [])
                shapes.append((number, "clvmrg" in self._flags))
                self._flags.discard("clvmrg")
            case "moMath" | "mmath":
                story.inlines.append(Unread("part not read", "formula"))
                self._group.is_skipped = True
            case _:
                return False
        return True

    def _destination(self, word: str) -> bool:
        """A command that says where the text of its group belongs."""
        group, story = self._group, self._group.story
        texts: list[str] = []
        match word:
            case _ if word in _SKIPPED:
                group.is_skipped = True
            case "fonttbl" | "sp" | "upr":
                group.aside = _NOWHERE
            case "ud":
                group.aside = self._outer[-2].aside
            case "nesttableprops":
                self._row_depth = 2
                group.at_end = lambda: setattr(self, "_row_depth", 1)
            case "listtext" | "pntext":
                group.aside = texts
                group.at_end = lambda: setattr(story, "label", "".join(texts))
            case "objclass":
                group.aside = texts
                group.at_end = lambda: story.inlines.extend(_object("".join(texts)))
            case "pict":
                group.aside, self._numbers = _NOWHERE, {}
                group.at_end = lambda: self._end_picture(story)
            case "field":
                group.in_field = begun = _Field()
                group.at_end, self._numbers = lambda: self._end_field(begun), {}
            case "fldinst" if group.in_field:
                group.aside = group.in_field.code
            case "ffl" if group.in_field:
                group.aside = texts
                group.in_field.choices.append(texts)
            case "fldrslt" if group.in_field:
                group.is_page_number |= bool(_PAGE_FIELD.match("".join(group.in_field.code)))
            case "footnote" | "shptxt" | "dptxbxtext":
                is_unseen = group.look & {"hidden", "deleted"}
                aside = Aside(
                    "unseen" if is_unseen else "note" if word == "footnote" else "box", []
                )
                story.inlines.append(aside)
                self._begin_story(aside.blocks)
            case "shprslt":  # A copy of a shape, for older readers.
                self._begin_story(self._document.unseen)
            case _ if re.fullmatch("(header|footer)[lrf]?", word):
                needs = {"f": "titlepg", "l": "facingp"}.get(word[6:])
                margin = self._document.headers if word[0] == "h" else self._document.footers
                is_printed = not needs or needs in self._flags
                self._begin_story(margin if is_printed else self._document.unseen)
            case _:
                return False
        return True

    def _begin_story(self, blocks: list[Block]) -> None:
        group = self._group
        group.story, group.aside, group.look = Story(blocks), None, frozenset()
        group.at_end = group.story.end

    def _end_picture(self, story: Story) -> None:
        size = self._numbers.get
        width = size("picwgoal", 0) / 20 * size("picscalex", 100) / 100
        story.inlines += picture(width, size("pichgoal", 0) / 20 * size("picscaley", 100) / 100)

    def _end_field(self, ended: _Field) -> None:
        chosen = self._numbers.get("ffres", _DEFAULT_CHOICE)
        chosen = self._numbers.get("ffdefres", 0) if chosen == _DEFAULT_CHOICE else chosen
        if ended.has_text:
            return
        if 0 <= chosen < len(ended.choices):
            self._text("".join(ended.choices[chosen]))
        elif "FORMCHECKBOX" in "".join(ended.code):
            self._text(checkbox(chosen == 1).text)


def _object(program: str) -> list[Unread]:
    return [] if program.startswith(("PBrush", "Paint")) else [EMBEDDED]
