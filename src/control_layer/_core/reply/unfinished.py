"""Refuses a whole value where the prose around it shows that the reply is not whole."""

import re
from collections.abc import Sequence
from typing import Any

from control_layer._core.patterns import lazy_regex
from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._language.messages import Message

_STOPS_EARLY = Message("The reply stops before its final answer. Send the final JSON value alone.")
_PARTIAL = Message(
    "The reply gives only a part of the items. Send one JSON value with every item in full."
)

# Stands for each value in the prose, so that no cue is read from inside a JSON string.
_VALUE = "\0"
_LAST_LINE_CHARS = 200

_DRESSING = r"[ \t*_`~#>()\[\]/-]{0,12}+"
_ELLIPSIS = r"(?:\.{3}|…)"
_ANNOUNCES = lazy_regex(
    r"\w[*_ ]{0,4}+:[*_`~\s]*+\Z"
    rf"|^{_DRESSING}<?(?:(?:final|corrected|revised)(?:[ _](?:answer|version|json))?|answer"
    rf"|итог|ответ|(?:итогов|окончательн|финальн|исправленн)\w++ (?:ответ|вариант))>?{_DRESSING}\Z",
    re.IGNORECASE | re.MULTILINE,
)
_TAG = lazy_regex(r"^[ \t]*+<(?P<open>[^\W\d][\w:-]*+)[^<>\n]{0,200}+(?<!/)>", re.MULTILINE)
_CLOSING_TAG = lazy_regex(r"</([\w:-]++)")
# A stop sequence often takes the closing tag of an answer with it.
_ANSWER_TAG = lazy_regex(r"answer|final|json|output|result|response|ответ|^(?:br|hr|p|https?:)$")

_LEFT_OUT = r"(?:omitted|truncated|not shown|left out|опущен\w*+|не показан\w*+|обрезан\w*+)"
_GOES_ON = lazy_regex(
    rf"(?:^|(?<={_VALUE})),?{_DRESSING}(?:{_ELLIPSIS}{_DRESSING}\r?$|{_ELLIPSIS}?{_DRESSING}(?:"
    r"(?:and|plus|\+) ?(?:\d++|many|several) (?:more|others?)|\d++ more|and (?:so on|more|others)"
    r"|etc|to be continued|continued|truncated|(?:[иа] |плюс )?ещ[её] \d++|и \d++ других"
    r"|и т\. ?[дп]|и так далее|и др(?:угие)?|продолжение следует)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_PART_OF_A_LIST = lazy_regex(
    r"\b(?:(?:first|showing(?: only)?) \d++ (?:\w++ )?(?:out )?of (?:the )?\d|only the first \d"
    r"|there are \d++ more|partial list|(?:list|output) (?:is |was )?(?:truncated|incomplete)"
    r"|(?:the rest|the others|(?:remaining|other) (?:\d++|items|entries|rows|records|results))"
    rf" (?:\w++ ){{0,3}}{_LEFT_OUT}"
    r"|(?:первые|показан[аыо]?) \d++ (?:\w++ )?из \d|только первые \d|есть ещ[её] \d"
    r"|неполный список|список (?:неполный|обрезан|сокращ[её]н)"
    rf"|остальн\w++ (?!пол[яе])(?:\w++ ){{0,3}}(?:{_LEFT_OUT}|аналогично))",
    re.IGNORECASE,
)


def refuse_unfinished(answer: Any, around: Sequence[str]) -> None:
    """`around` is the prose before, between and after the reply's values."""
    prose = _VALUE.join(around)
    last_words = around[-1].rstrip()[-_LAST_LINE_CHARS:]
    if _ANNOUNCES.search(last_words) or _has_open_tag(prose, len(prose) - len(around[-1])):
        raise UnreadableReplyError(_STOPS_EARLY)
    if _GOES_ON.search(prose, len(around[0])) or (
        _holds_list(answer) and _PART_OF_A_LIST.search(prose)
    ):
        raise UnreadableReplyError(_PARTIAL)


def _has_open_tag(prose: str, values_end: int) -> bool:
    """Whether a tag of any name, which may well be reasoning, is open at the last value."""
    closed = {name.lower() for name in _CLOSING_TAG.findall(prose)}
    opened = {name.lower() for name in _TAG.findall(prose, 0, values_end)}
    return any(not _ANSWER_TAG.search(name) for name in opened - closed)


def _holds_list(value: Any) -> bool:
    return isinstance(value, list) or (
        isinstance(value, dict) and any(map(_holds_list, value.values()))
    )
