"""Finds the outermost JSON values in a text, and refuses a text where one is broken."""

import re
from dataclasses import dataclass
from typing import Any

from control_layer._core.patterns import lazy_regex
from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._core.reply.repair import CUT_OFF, QUOTES, Parser
from control_layer._core.reply.values import MAX_DEPTH
from control_layer._language.messages import Message

_FRAGMENT = Message(
    "The JSON is part of a larger, malformed value. Send one whole value with matching brackets."
)
_MAX_CANDIDATES = 1000
_TOO_MANY = Message(
    "The reply holds over {most} JSON values. Send one value and nothing else.",
    most=_MAX_CANDIDATES,
)
_TOO_MANY_OPEN = Message(
    "Over {most} brackets are left open. Send one value with matching brackets.", most=MAX_DEPTH
)

_NUMBER_OR_BOUND = r"[-+]?[\d.∞]{1,12}"
_INTERVAL = rf"{_NUMBER_OR_BOUND}[,;] ?{_NUMBER_OR_BOUND}"
_QUOTED_BRACKET = r"(?<=\s)(?:(?P<quote>[`\"'])[{}\[\]](?P=quote)|«[{}\[\]]»)(?=[\s.,;:)])"
_TOKEN = lazy_regex(
    rf"(?P<words>\[{_INTERVAL}\)|\({_INTERVAL}\]|{_QUOTED_BRACKET})"
    r'|(?P<encoded>"(?=(?:[{\[ ]|\\[nrt]){1,40}+\\"))'
    r"|(?P<opener>[{\[])|(?P<closer>[}\]])"
)
_PLACEHOLDER = (
    r"(?:\"?(?:\.\.\.|…|<[^<>\n]{1,60}>)\"?|str|string|int|integer|number|float|bool|boolean"
    r"|value|строка|число|значение)(?!\w)"
)
_TEMPLATE = lazy_regex(rf"\{{(?:\s*+[\"']?\w++[\"']?\s*+:\s*+{_PLACEHOLDER}\s*+,?)++\s*+\}}")
_WORD_SET = lazy_regex(r'\{(?:"[\w -]{1,40}+",? ?)++\}')
_OBJECT_START = lazy_regex(rf"\{{(?:[ \t]*+[\r\n]|\s*+[\\{QUOTES}]|[^{{}}\n:=,]{{1,40}}+[:=])")
_ARRAY_START = lazy_regex(rf"\[(?:[ \t]*+[\r\n]|\s*+[\\\[{{{QUOTES}])")
_LIST_LINE = lazy_regex(r"(?<![^\n])\[[^\[\]\n,]*+,[^\[\]\n]*+\][ \t\r]*+(?![^\n])")
_SOURCE_NOTE = lazy_regex(
    r"\[\d{1,3}(?:[-–:]\d{1,3}|, ?\d{1,3}[-–]\d{1,3}|,? (?:pp?|с|стр|п|ст)\. ?[\d.–-]{1,9})\]"
)
_BREAK_BEFORE = lazy_regex(r"(?:[.:!?][ \t\r]*+\n|```\w*+)\s*+\Z")
_KEY_BEFORE = lazy_regex(r"(?:^|,)[ \t]*+\"[^\"\n]*+\"\s*+:\s*+\Z", re.MULTILINE)
_MEMBER_AFTER = lazy_regex(r"\s*+,\s*+(?:[\"'][^\"'\n]*+[\"']\s*+:|\.\.\.|…|```|\Z)")
_OPEN_FENCE_AT_END = lazy_regex(r"(?:```|~~~)json\s*+\Z", re.IGNORECASE)

# How much of the text on each side of a value is looked at.
_CONTEXT = 200


@dataclass(frozen=True)
class Candidate:
    value: Any
    start: int
    end: int
    repairs: tuple[str, ...]
    before: str
    after: str


def find_candidates(text: str, *, wants_array: bool) -> list[Candidate]:
    """List the whole values. Brackets that only hold words are prose, and are passed over."""
    found: list[Candidate] = []
    unclosed = 0  # brackets that began no value
    holds_items = False  # whether one of those began like a list
    values = position = 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        if token["words"]:
            continue
        if token["closer"]:
            if not unclosed:
                raise UnreadableReplyError(_FRAGMENT)
            unclosed -= 1
            holds_items = holds_items and unclosed > 0
            continue
        parser = Parser(text, start)
        try:
            value = parser.value()
        except UnreadableReplyError:
            # Neither {name: string} nor, beside an object, {"low", "high"} is a second answer.
            word_set = None if wants_array else _WORD_SET.match(text, start)
            if outline := word_set or _TEMPLATE.match(text, start):
                position = outline.end()
                continue
            if _is_broken_answer(parser, start, wants_array):
                raise
            unclosed += parser.depth
            if unclosed > MAX_DEPTH:
                raise UnreadableReplyError(_TOO_MANY_OPEN) from None
            holds_items = holds_items or parser.saw_item
            position = parser.position
            continue
        position = parser.position
        values += 1
        if values > _MAX_CANDIDATES:
            raise UnreadableReplyError(_TOO_MANY)
        before = text[max(0, start - _CONTEXT) : start]
        if unclosed and not holds_items and _BREAK_BEFORE.search(before):
            unclosed = 0  # a stray sign in an earlier sentence; its closer would still be refused
        if unclosed and not value:
            continue
        if unclosed or _KEY_BEFORE.search(before) or _MEMBER_AFTER.match(text, position):
            raise UnreadableReplyError(_FRAGMENT)
        after = text[position : position + _CONTEXT]
        found.append(Candidate(value, start, position, tuple(parser.repairs), before, after))
    if _OPEN_FENCE_AT_END.search(text):
        raise UnreadableReplyError(CUT_OFF)
    return found


def _is_broken_answer(parser: Parser, start: int, wants_array: bool) -> bool:
    text = parser.text
    if parser.saw_key or parser.cut_off or parser.depth in (0, MAX_DEPTH):
        return True
    if text[start] == "{":
        return bool(_OBJECT_START.match(text, start))
    if not wants_array or _SOURCE_NOTE.match(text, start):
        return False
    return parser.saw_item or bool(_ARRAY_START.match(text, start) or _LIST_LINE.match(text, start))
