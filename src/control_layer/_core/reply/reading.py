"""Reading one reply."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from control_layer._core.guard.folding import is_blank
from control_layer._core.patterns import lazy_regex
from control_layer._core.reply.candidates import find_candidates
from control_layer._core.reply.choice import NO_JSON, choose
from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._core.reply.expectation import Schema, allows, is_echo, is_shaped_like
from control_layer._core.reply.labels import bare_label
from control_layer._core.reply.reasoning import remove_reasoning
from control_layer._core.reply.repair import BAD_CHARACTER, CUT_OFF, Parser
from control_layer._core.reply.unfinished import refuse_unfinished
from control_layer._core.reply.values import SURROGATE, load_strict, write_json
from control_layer._language.messages import Message

_SCHEMA_ECHO = Message(
    "The reply copies the schema instead of answering. Send only the fields, filled with data."
)
_EMPTY = Message("The reply is empty.")

_BOM = "\ufeff"
_FENCE = lazy_regex(r"(?:`{3,}+|~{3,}+)[\w+-]*+")
_OPENING_FENCE = lazy_regex(r"(?:`{3,}+|~{3,}+)(?:[ \t]*+[\w+-]*+[ \t\r]*+\n|(?i:json))?")
_UNCLOSED_STRING = lazy_regex(r'"(?:[^"\\]|\\.)*+\\?', re.DOTALL)


@dataclass(slots=True)
class Reading:
    """An answer, its text, and the names of the repairs that it took."""

    value: Any
    text: str
    repairs: tuple[str, ...]


def read_text(reply: str) -> Reading:
    """Read free text, without the model's reasoning."""
    text, repairs = _unwrap(reply, wants_json=False)
    if SURROGATE.search(text):
        raise UnreadableReplyError(BAD_CHARACTER)
    if is_blank(text):
        raise UnreadableReplyError(_EMPTY)
    if repairs:
        text = text.strip()
    return Reading(text, text, tuple(repairs))


def read_json(reply: str, schema: Schema | None) -> Reading:
    """Read one JSON value. The schema is not checked, and never decides between two answers."""
    repairs: list[str] = []
    try:
        value = load_strict(reply)
    except ValueError:
        value, repairs = _recover(reply, schema)
    value, decoding = _decode(value, schema)
    if is_echo(value, schema) or is_shaped_like(value, schema):
        raise UnreadableReplyError(_SCHEMA_ECHO)
    names = tuple(dict.fromkeys(repairs + decoding))
    return Reading(value, write_json(value) if names else reply, names)


def read_label(reply: str, spellings: Mapping[str, str]) -> Reading | None:
    """None for a JSON string, which is taken as it is spelt, and for all that is no bare label."""
    text, repairs = (reply, []) if reply.strip() in spellings else _unwrap(reply, wants_json=True)
    text = text.strip()
    if (fence := _OPENING_FENCE.match(text)) and text.endswith(("```", "~~~")):
        text, repairs = text[fence.end() :].rstrip("`~").strip(), [*repairs, "removed_code_fence"]
    if (text[:1] == text[-1:] == '"') or (label := bare_label(text, spellings)) is None:
        return None
    return Reading(label, write_json(label), (*repairs, "quoted_label"))


def _unwrap(reply: str, *, wants_json: bool) -> tuple[str, list[str]]:
    text, repairs = remove_reasoning(reply.lstrip(_BOM), wants_json=wants_json)
    return text, ["removed_bom", *repairs] if reply.startswith(_BOM) else repairs


def _recover(reply: str, schema: Schema | None) -> tuple[Any, list[str]]:
    # Both come before a marker inside a string is taken for a real one.
    _refuse_unclosed_string(reply.strip())
    _refuse_unsound_json(reply)
    text, repairs = _unwrap(reply, wants_json=True)
    value, further = _read_whole(text) or _read_among_prose(text, schema)
    # Space that JSON does not know, around the value, is all that can be left unnamed.
    return value, (repairs + further) or ["replaced_unusual_spaces"]


def _refuse_unclosed_string(text: str) -> None:
    if _UNCLOSED_STRING.fullmatch(text):
        raise UnreadableReplyError(CUT_OFF)


def _refuse_unsound_json(reply: str) -> None:
    """For a reply that is JSON in form, but has a repeated key, half a character or the like."""
    try:
        json.loads(reply, parse_int=str)
    except (ValueError, RecursionError):
        return
    Parser(reply, 0).value()


def _read_whole(text: str) -> tuple[Any, list[str]] | None:
    """Read a text that is one value, fenced or bare. Only here may the value be a scalar."""
    text = text.strip()
    fence = _OPENING_FENCE.match(text)
    if fence:
        text = text[fence.end() :].rstrip("`~").strip()
    _refuse_unclosed_string(text)
    parser = Parser(text, 0)
    try:
        value = parser.value()
    except UnreadableReplyError:
        return None
    if parser.position < len(text):
        return None
    return value, ["removed_code_fence", *parser.repairs] if fence else list(parser.repairs)


def _read_among_prose(text: str, schema: Schema | None) -> tuple[Any, list[str]]:
    wants_array = allows(schema, "array")
    found = find_candidates(text, wants_array=wants_array)
    candidates = []
    for each in found:
        value, decoding = _decode(each.value, schema)
        if not is_echo(value, schema):
            candidates.append(replace(each, value=value, repairs=(*each.repairs, *decoding)))
    if found and not candidates:
        raise UnreadableReplyError(_SCHEMA_ECHO)
    answer, repeated = choose(candidates, wants_array=wants_array)
    if isinstance(answer.value, str):
        raise UnreadableReplyError(NO_JSON)

    starts = [each.start for each in found] + [len(text)]
    ends = [0] + [each.end for each in found]
    around = [text[end:start] for end, start in zip(ends, starts, strict=True)]
    refuse_unfinished(answer.value, around)
    made = {
        "removed_code_fence": any(_FENCE.search(gap) for gap in around),
        "removed_surrounding_text": any(_FENCE.sub("", gap).strip() for gap in around),
        "removed_schema_echo": len(candidates) < len(found),
        "removed_repeated_answer": repeated,
    }
    return answer.value, [*(name for name in made if made[name]), *answer.repairs]


def _decode(value: Any, schema: Schema | None) -> tuple[Any, list[str]]:
    """Open an object or array that was sent as a string, where a string cannot be the answer."""
    if isinstance(value, str) and not allows(schema, "string"):
        inner = _read_whole(value)
        if inner and isinstance(inner[0], dict | list):
            return inner[0], ["decoded_json_string", *inner[1]]
    return value, []
