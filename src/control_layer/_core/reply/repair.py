"""A parser for JSON and for those slips from it that have only one reading."""

import re
from typing import Any, NoReturn

from control_layer._core.patterns import lazy_regex
from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._core.reply.values import (
    MAX_DEPTH,
    NUMBER_TOO_LONG,
    SURROGATE,
    TOO_DEEP,
    load_strict,
)
from control_layer._language.messages import Message

CUT_OFF = Message(
    "The JSON stops before its end. Send the whole value, closing every string and bracket."
)
BAD_CHARACTER = Message("The reply holds half of a Unicode surrogate pair. Write whole characters.")
_OMISSION = Message("The JSON has a placeholder for something left out. Write every item in full.")
_NOT_FINITE = Message(
    "NaN and Infinity are not JSON. Write a finite number, or null where it is allowed."
)
_ARITHMETIC = Message(
    "The JSON has an expression in place of a value. Work it out and write the result."
)
_BAD_NUMBER = Message(
    "A number is not written as JSON. Use digits and a decimal point, with no thousands "
    "separator, decimal comma, leading zero or unit."
)
_DUPLICATE_KEY = Message("An object has the same key twice. Give each key once.")
_BAD_ESCAPE = Message(
    "A string has a backslash that starts no JSON escape. Write a backslash as \\\\."
)
_BAD_KEY = Message(
    "An object has a malformed key. Write each member as a quoted key, a colon and a value."
)
_BAD_VALUE = Message("A value is missing or is not JSON. Put text in double quotes.")
_BAD_SEPARATOR = Message(
    "A value is not followed by a comma or the right closing bracket. "
    'Separate items with commas, and write a quote inside a string as \\".'
)

_CLOSING_QUOTES = {'"': '"', "'": "'", "“": "”", "”": "”", "„": "“”", "«": "»", "‘": "’"}
QUOTES = "".join(_CLOSING_QUOTES)
_STRING_STOPS = {
    opener: lazy_regex(rf"\\.|[{opener}{closers}]", re.DOTALL)
    for opener, closers in _CLOSING_QUOTES.items()
}
_ESCAPE = lazy_regex(
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"
    r"|x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)",
    re.DOTALL,
)
_ESCAPED = dict(zip("\"\\/bfnrt'", "\"\\/\b\f\n\r\t'", strict=True))
_CONTROL = lazy_regex(r"[\x00-\x1f]")
_STRAIGHT_STRING_END = lazy_regex(r'(?<!\\)"\s*+(?:[:}\]]|,\s*+["“„«])')

_SPACE = lazy_regex(r"[ \t\r\n]*")
_FILLER = lazy_regex(
    r"(?P<space>[\s\ufeff\u200b]+)|(?://|#(?=\s))(?P<line>[^\r\n]*)|/\*(?P<block>.*?)(?:\*/|\Z)",
    re.DOTALL,
)
_ELLIPSIS = lazy_regex(r"\s*+(?:\.\.|…)")
_MORE_ITEMS = lazy_regex(
    r"\b(?:etc|and so on|omitted|truncated|the rest|rest of|\d+ more|и т\. ?[дп]|и так далее"
    r"|(?:more|other|remaining|additional) (?:items|entries|rows|fields|elements|results|here)"
    r"|остальные|опущен[ыо]|ещ[её] \d+)\b",
    re.IGNORECASE,
)
_DIVISOR = lazy_regex(r"[ \t]*+//[ \t]*+[\d.]++[ \t]*+[\r\n]")
_NUMBER = lazy_regex(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_BARE_KEY = lazy_regex(r"[\w$][\w$-]*")
_WORD = lazy_regex(r"[+-]?\w+")
_JSON_WORDS = {"true": True, "false": False, "null": None}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class Parser:
    """Reads one value that starts at `position`. After a refusal, its fields say how far it got."""

    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position
        self.repairs: dict[str, None] = {}
        self.depth = 0
        self.saw_key = False
        self.saw_item = False
        # A string or comment that no punctuation has followed yet may lack its end.
        self.sure_until = position

    @property
    def cut_off(self) -> bool:
        return self.position >= len(self.text)

    def value(self) -> Any:
        first = self._peek()
        if first == "{":
            return self._object()
        if first == "[":
            return self._array()
        if first in _CLOSING_QUOTES:
            return self._string()
        if number := _NUMBER.match(self.text, self.position):
            return self._number(number)
        return self._word()

    def _object(self) -> dict[str, Any]:
        members: dict[str, Any] = {}
        self._open()
        while self._peek() != "}":
            key = self._key()
            if key in members:
                self._refuse(_DUPLICATE_KEY)
            members[key] = self.value()
            self._after_item("}")
        self._close()
        return members

    def _array(self) -> list[Any]:
        items = []
        self._open()
        while self._peek() != "]":
            items.append(self.value())
            self._after_item("]")
        self._close()
        return items

    def _open(self) -> None:
        if self.depth == MAX_DEPTH:
            self._refuse(TOO_DEEP)
        self.depth += 1
        self._take_punctuation()

    def _close(self) -> None:
        self.depth -= 1
        self._take_punctuation()

    def _take_punctuation(self) -> None:
        self.position += 1
        self.sure_until = self.position

    def _after_item(self, closer: str) -> None:
        self.saw_item = True
        after_number = self.text[self.position - 1].isdigit()
        following = self._peek()
        if following == ",":
            self._take_punctuation()
            if self._peek() == closer:
                self.repairs["removed_trailing_comma"] = None
        elif following in "+-*/×÷^=":
            self._refuse(_ARITHMETIC)
        elif following != closer:
            in_number = after_number and following not in QUOTES + "{}[]"
            self._refuse(_BAD_NUMBER if in_number else _BAD_SEPARATOR)

    def _key(self) -> str:
        start = self.position
        if self.text[start] in _CLOSING_QUOTES:
            key = self._string()
        elif self.text[start].isdigit() and self.text[start - 2 : start - 1].isdigit():
            self._refuse(_BAD_NUMBER)  # the tail of 1,250
        elif (bare := _BARE_KEY.match(self.text, start)) and bare[0] not in _PYTHON_WORDS:
            key, self.position = bare[0], bare.end()
            self.repairs["quoted_keys"] = None
        else:
            self._refuse(_BAD_KEY)
        if self._peek() != ":":
            self._refuse(_BAD_KEY)
        self.saw_key = True
        self._take_punctuation()
        return key

    def _number(self, number: re.Match[str]) -> Any:
        self.position = number.end()
        self.saw_item = True
        if _DIVISOR.match(self.text, self.position):
            self._refuse(_ARITHMETIC)  # 10 // 3 is as much a division as a comment
        try:
            return load_strict(number[0])
        except ValueError:
            self._refuse(NUMBER_TOO_LONG)

    def _word(self) -> Any:
        match = _WORD.match(self.text, self.position)
        word = match[0] if match else ""
        if word.lstrip("+-").lower() in ("nan", "inf", "infinity"):
            self.saw_item = True
            self._refuse(_NOT_FINITE)
        self.position += len(word)
        if word in _PYTHON_WORDS:
            self.repairs["replaced_python_literals"] = None
            return _PYTHON_WORDS[word]
        if word not in _JSON_WORDS:
            self._refuse(_BAD_VALUE)
        return _JSON_WORDS[word]

    def _string(self) -> str:
        opener = self.text[self.position]
        start = self.position + 1
        self.position = self._string_end(opener, start)
        body = self.text[start : self.position - 1]
        if opener == "'":
            self.repairs["replaced_single_quotes"] = None
        elif opener != '"':
            # With both kinds of quote in play, the string may have ended at a straight one.
            if _STRAIGHT_STRING_END.search(body):
                self._refuse(_BAD_SEPARATOR)
            self.repairs["replaced_typographic_quotes"] = None
        if _CONTROL.search(body):
            self.repairs["escaped_control_characters"] = None
        string = _ESCAPE.sub(lambda escape: self._unescape(escape[0], opener), body)
        if SURROGATE.search(string):
            self._refuse(BAD_CHARACTER)
        return string

    def _string_end(self, opener: str, start: int) -> int:
        unclosed = 1  # typographic quotes nest: «ООО «Заря»»
        for stop in _STRING_STOPS[opener].finditer(self.text, start):
            if stop[0] in _CLOSING_QUOTES[opener]:
                unclosed -= 1
                if not unclosed:
                    return stop.end()
            elif stop[0] == opener:
                unclosed += 1
        self.position = len(self.text)
        raise UnreadableReplyError(CUT_OFF)

    def _unescape(self, escape: str, opener: str) -> str:
        kind, digits = escape[1], escape[2:]
        if kind == "'" and opener != "'":
            self.repairs["removed_needless_escape"] = None
        if kind in _ESCAPED:
            return _ESCAPED[kind]
        if kind == "u" and digits:
            units = bytes.fromhex(digits.replace("\\u", ""))
            return units.decode("utf-16-be", "surrogatepass")
        if digits and "replaced_single_quotes" in self.repairs:  # Python's \xa0 and \U0001f600
            return chr(int(digits, 16))
        raise UnreadableReplyError(_BAD_ESCAPE)

    def _peek(self) -> str:
        """Move past space and comments, and give the next character."""
        more_items = False
        while True:
            space = _SPACE.match(self.text, self.position)
            self.position = space.end() if space else self.position
            filler = _FILLER.match(self.text, self.position)
            if not filler:
                break
            self.position = filler.end()
            if filler["space"]:
                self.repairs["replaced_unusual_spaces"] = None
                continue
            comment = filler["line"] or filler["block"] or ""
            if _ELLIPSIS.match(comment):
                self._refuse(_OMISSION)
            more_items = more_items or bool(_MORE_ITEMS.search(comment))
            self.repairs["removed_comments"] = None
        if self.cut_off:
            self._refuse(CUT_OFF)
        following = self.text[self.position]
        if more_items and following in "]}":
            self._refuse(_OMISSION)
        return following

    def _refuse(self, message: str) -> NoReturn:
        if self.depth and self.cut_off:
            message = CUT_OFF
        elif _ELLIPSIS.match(self.text, self.position):
            message = _OMISSION
        raise UnreadableReplyError(message)
