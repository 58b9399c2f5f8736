"""Separates a model's reasoning from its answer: think tags and harmony channels."""

import re
from collections import Counter

from control_layer._core.patterns import lazy_regex
from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._core.reply.markers import (
    ANY_MARKER,
    MODELS_OWN_TAGS,
    starts_in_bare_channel,
    tag_name,
)
from control_layer._core.reply.repair import Parser
from control_layer._language.messages import Message

_UNCLOSED = Message(
    "The reply ends inside its reasoning. Reason briefly, then give the final answer."
)
_NO_ANSWER = Message(
    "The reply holds reasoning but no answer. Give the final answer after the reasoning."
)
_TWO_FINALS = Message("The reply has more than one final answer. Give exactly one.")
_RAN_ON = Message(
    "The reply goes on into another turn of the conversation. Give your answer, then stop."
)
_IN_THE_MIDDLE = Message(
    "The reply has a reasoning tag inside the answer. Reason only before the answer, and put a tag "
    "that belongs to the answer in backticks."
)

# Each unclosed string that swallows a marker is read twice, so their number is bounded.
_MAX_REREADS = 16
_TANGLED = Message(
    "The reasoning has over {most} drafts that break off. Send the answer alone.", most=_MAX_REREADS
)

_QUOTED = (
    r"(?<![^\s(*])(?:`(?=[^`\s{\[]|\[/?THINK)[^`\n]{1,120}+`(?!`)"
    r"|[\"'«“](?:</?\w{1,12}>|<\|\w{1,12}\|>|assistantfinal)[\"'»”])"
)
_VALUE = r"(?P<value>\{(?!\{)|\[)"
_CODE_BLOCK = r"(?P<fence>^(?:```|~~~))"
_JSON_TOKEN = lazy_regex(rf"{ANY_MARKER.pattern}|{_QUOTED}|{_VALUE}")
_TEXT_TOKEN = lazy_regex(rf"{ANY_MARKER.pattern}|{_QUOTED}|{_VALUE}|{_CODE_BLOCK}", re.MULTILINE)
_CODE_BLOCK_END = lazy_regex(r"^(?:```|~~~)[`~]*+[ \t\r]*+$", re.MULTILINE)
_LEADING_STRING = lazy_regex(r'\s*+(?:```\w*+\s*+)?"(?:[^"\\]|\\.)*+"(?=\s*+(?:\Z|```|<\|))')
_LIKELY_BARE_START = lazy_regex(r"\s*+(?:analysis|commentary)(?:\s++[A-ZА-ЯЁ]|[\"'<*])")
_NEXT_TURN = lazy_regex(r"\s*+(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>|<｜User｜>)")
_WORD_BEFORE = lazy_regex(r"(?<=[\w,] )")
_SENTENCE_GOES_ON = lazy_regex(r" [a-zа-яё(—-]|[,.;)]")
_IN_A_NAME = lazy_regex(
    r"(?<=_)|(?<=\s)assistant(?:final|analysis|commentary)[a-z\d]|[a-z]++(?:_|\w*+\()"
)

_CHANNEL = "channel"


def remove_reasoning(reply: str, *, wants_json: bool) -> tuple[str, list[str]]:
    """Give what is left of the reply without its reasoning, and the repairs that this took."""
    in_channel = starts_in_bare_channel(reply) or (wants_json and _LIKELY_BARE_START.match(reply))
    if not in_channel and not ANY_MARKER.search(reply):
        return reply, []
    splitter = _Splitter(reply, wants_json, _CHANNEL if in_channel else None)
    answer = splitter.answer()
    if splitter.repairs and not answer.strip():
        raise UnreadableReplyError(_NO_ANSWER)
    return answer, list(splitter.repairs)


def begun_in_reasoning(reply: str) -> str:
    """Put back the tag that a chat template opened, if nothing in the reply shows that it did."""
    ends = ("close", "channel", "bare_channel")
    ended = any(marker.lastgroup in ends for marker in ANY_MARKER.finditer(reply))
    return reply if ended else f"<think>{reply}"


class _Splitter:
    """One pass over the reply. Markers inside JSON strings, quotes or code are stepped over."""

    def __init__(self, reply: str, wants_json: bool, hidden_by: str | None) -> None:
        self.reply = reply
        self.wants_json = wants_json
        self.hidden_by = hidden_by  # the open tag's name, _CHANNEL, or None within the answer
        self.repairs: dict[str, None] = {}
        self.parts: list[str] = []
        self.part_start = 0
        self.finals: list[int] = []  # where in `parts` each final channel begins
        self.mentioned: Counter[str] = Counter()  # tags that the answer itself has opened
        self.has_begun = False
        self.rereads = 0

    def answer(self) -> str:
        tokens = _JSON_TOKEN if self.wants_json else _TEXT_TOKEN
        position = self._skip_leading_string(0)
        marker = ANY_MARKER.search(self.reply, position)
        # Values and quotes are read only for the markers in them, so the last marker ends the pass.
        while marker and (token := tokens.search(self.reply, position)):
            position = self._step(token)
            if marker.start() < position:
                marker = ANY_MARKER.search(self.reply, position)
        if self.hidden_by:
            raise UnreadableReplyError(_UNCLOSED)
        self.parts.append(self.reply[self.part_start :])
        if self.wants_json:
            return "\n".join(self.parts)
        bounds = zip(self.finals, [*self.finals[1:], None], strict=False)
        finals = {"".join(self.parts[start:end]).strip() for start, end in bounds}
        if len(finals) > 1:
            raise UnreadableReplyError(_TWO_FINALS)
        return finals.pop() if finals else "".join(self.parts)

    def _step(self, token: re.Match[str]) -> int:
        kind = token.lastgroup
        if kind == "value":
            return self._skip_value(token.start())
        if kind == "fence":
            return self._skip_code_block(token.end())
        if kind is None or self._is_mention(token):
            return token.end()
        if kind == "open":
            self._open(token)
        elif kind == "close":
            self._close(token)
        elif kind == "end":
            self._end(token)
        else:
            self._switch_channel(token, token[kind])
        return self._skip_leading_string(token.end())

    def _open(self, token: re.Match[str]) -> None:
        if not self.hidden_by:
            self._keep_until(token)
            self.hidden_by = tag_name(token)

    def _close(self, token: re.Match[str]) -> None:
        if not self.hidden_by:
            # The chat template opened the tag, so everything so far was reasoning.
            self._forget()
            self.finals.clear()
        elif self.hidden_by != tag_name(token):
            return
        self._resume_after(token)

    def _end(self, token: re.Match[str]) -> None:
        if not self.hidden_by:
            if not self.wants_json and _NEXT_TURN.match(self.reply, token.end()):
                raise UnreadableReplyError(_RAN_ON)
            self._keep_until(token)
            self.part_start = token.end()
            self.repairs["removed_control_tokens"] = None

    def _switch_channel(self, token: re.Match[str], channel: str) -> None:
        if not self.finals:
            self._forget()
        elif not self.hidden_by:
            self._keep_until(token)
        if channel == "final":
            self.finals.append(len(self.parts))
            self._resume_after(token)
        else:
            self.hidden_by = _CHANNEL

    def _forget(self) -> None:
        self.parts.clear()
        self.has_begun = False

    def _keep_until(self, token: re.Match[str]) -> None:
        self.parts.append(self.reply[self.part_start : token.start()])
        self.has_begun |= bool(self.parts[-1].strip())

    def _resume_after(self, token: re.Match[str]) -> None:
        self.hidden_by = None
        self.part_start = token.end()
        self.repairs["removed_reasoning"] = None

    def _is_mention(self, token: re.Match[str]) -> bool:
        """Whether free text speaks of a marker, or shows one.

        Around JSON every marker counts, since taking one for a word could let a draft through.
        """
        if self.wants_json or self.hidden_by:
            return False
        if token["close"] and self.mentioned[tag_name(token)]:
            self.mentioned[tag_name(token)] -= 1
            return True
        if token["bare_channel"] and _IN_A_NAME.match(self.reply, token.start()):
            return True
        in_a_sentence = bool(
            _WORD_BEFORE.match(self.reply, token.start())
            and _SENTENCE_GOES_ON.match(self.reply, token.end())
        )
        if not token["open"]:
            return in_a_sentence
        self.has_begun = self.has_begun or bool(self.reply[self.part_start : token.start()].strip())
        if self.has_begun:
            # To cut it out might lose a part of the answer, and to keep it might show reasoning.
            if tag_name(token) in MODELS_OWN_TAGS and not in_a_sentence:
                raise UnreadableReplyError(_IN_THE_MIDDLE)
            self.mentioned[tag_name(token)] += 1
        return self.has_begun

    def _skip_leading_string(self, position: int) -> int:
        if self.hidden_by:
            return position
        string = _LEADING_STRING.match(self.reply, position)
        return string.end() if string else position

    def _skip_code_block(self, position: int) -> int:
        if self.hidden_by or self.rereads == _MAX_REREADS:
            return position
        if end := _CODE_BLOCK_END.search(self.reply, position):
            return end.end()
        self.rereads += 1
        return position

    def _skip_value(self, start: int) -> int:
        parser = Parser(self.reply, start)
        try:
            parser.value()
        except UnreadableReplyError:
            if parser.cut_off and self.wants_json and not self.hidden_by:
                return parser.position  # a cut-off answer, whose strings may hold anything
            if parser.position == parser.sure_until:
                return parser.position
            # A draft may stop in mid-string, and then the marker that follows it is real.
            marker = ANY_MARKER.search(self.reply, parser.sure_until, parser.position + 160)
            if marker and marker.start() < parser.position:
                if self.wants_json and not self.hidden_by and (marker["open"] or self.parts):
                    raise  # no draft: cutting the reasoning out of a string would change it
                self.rereads += 1
                if self.rereads > _MAX_REREADS:
                    raise UnreadableReplyError(_TANGLED) from None
                return marker.start()
        return parser.position
