"""The repairs of a reply, for a person. The audit keeps their codes."""

from collections.abc import Iterable

from control_layer._language.messages import Message, joined

_IN_WORDS = {
    "decoded_json_string": Message("JSON was taken out of a string"),
    "escaped_control_characters": Message("control characters were escaped"),
    "quoted_keys": Message("keys were put in quotes"),
    "quoted_label": Message("the label was put in quotes"),
    "removed_bom": Message("a byte order mark was removed"),
    "removed_code_fence": Message("a code fence was removed"),
    "removed_comments": Message("comments were removed"),
    "removed_control_tokens": Message("control tokens were removed"),
    "removed_needless_escape": Message("a needless backslash was removed"),
    "removed_reasoning": Message("reasoning was removed"),
    "removed_repeated_answer": Message("a repeat of the answer was removed"),
    "removed_schema_echo": Message("a copy of the schema was removed"),
    "removed_surrounding_text": Message("the text around the answer was removed"),
    "removed_trailing_comma": Message("a trailing comma was removed"),
    "replaced_python_literals": Message("Python literals were replaced"),
    "replaced_single_quotes": Message("single quotes were replaced"),
    "replaced_typographic_quotes": Message("typographic quotes were replaced"),
    "replaced_unusual_spaces": Message("unusual spaces were replaced"),
}


def repair_words(repairs: Iterable[str]) -> str:
    return joined(map(_said, repairs))


def _said(repair: str) -> str:
    code, _, field = repair.partition(":")
    if code == "dropped_field":
        return Message("the field {field} was left out", field=field)
    return _IN_WORDS.get(code, code)
