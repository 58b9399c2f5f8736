"""What a document's title says that it is, and which contract it belongs to."""

import re

OPENING_CHARS = 1_000
"""A title is looked for no further."""

_TITLE_LINES = 3
_AMENDMENT = re.compile(
    r"\W*(доп(олнительное|\.)\s*соглашение|дс\s*№|amendment|addendum|change\s+order"
    r"|(соглашение[\s№\d]*)?(об\s+изменении|о\s+внесении\s+изменений))",
    re.IGNORECASE,
)
_ANOTHER_THING = "прилож|соглаш|специф|позиц|пункт|schedule|annex|appendix|amend|order|item"
_NUMBER = re.compile(
    rf"\b(?:договор|контракт|agreement|contract)(?:(?!{_ANOTHER_THING})[^№\n.,;(]){{0,80}}?"
    r"(?:№|\bNo\b\.?)\s*(?=\S*\d)([\w/.–—‑-]+)",
    re.IGNORECASE,
)
_OWN_NUMBER = re.compile(
    r"\W*(?:доп(?:олнительное|\.)?\s*соглашение|соглашение|дс|amendment|addendum|change\s+order)"
    r"\s*(?:№|No\b\.?|#)\s*(\d[\w/-]*)",
    re.IGNORECASE,
)
_LATIN_TWINS = str.maketrans("АВЕКМНОРСТХ", "ABEKMHOPCTX")


def is_an_amendment(text: str) -> bool:
    return any(map(_AMENDMENT.match, _title(text)))


def amendment_number(text: str) -> str | None:
    """So that 02 is 2."""
    matches = filter(None, map(_OWN_NUMBER.match, _title(text)))
    return next((re.sub(r"^0+(?=\d)", "", match[1]) for match in matches), None)


def amendment_title(text: str) -> str:
    return next(filter(_OWN_NUMBER.match, _title(text))).strip()


def contract_numbers(text: str) -> dict[str, str]:
    """Each as written, under a key that ignores its punctuation and keyboard layout."""
    return {
        "".join(filter(str.isalnum, number)).upper().translate(_LATIN_TWINS): number.rstrip(".")
        for line in _title(text)
        for number in _NUMBER.findall(line)
    }


def _title(text: str) -> list[str]:
    return [line for line in text[:OPENING_CHARS].splitlines() if line.strip()][:_TITLE_LINES]
