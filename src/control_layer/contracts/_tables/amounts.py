"""Quantities and prices as people type them in a table."""

import re
from collections.abc import Iterable
from decimal import Decimal

from control_layer._language.messages import Message

_MAX_CHARS = 60
_CURRENCY = r"[₽$£€]|руб(?:\.|л[а-я]+)?|р\.?|rub|rur|usd|eur|gbp"
_SIGN = re.compile(rf"(?i)^(?:{_CURRENCY}) ?| ?(?:{_CURRENCY})$")
_FORMS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]+|[1-9][0-9]{{0,2}}(?P<gap>[ '’{other}])[0-9]{{3}}((?P=gap)[0-9]{{3}})*)"
        rf"([{mark}](?P<part>[0-9]+))?"
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[str, Decimal]:
    """What the text means with each decimal mark that it allows: `1,250` allows both."""
    if len(text) > _MAX_CHARS:
        return {}
    bare = _SIGN.sub("", " ".join(text.split()))
    bare = re.sub(r"(?<=\d)-00$", "", bare)  # «85 000-00»; other kopecks would look like a range.
    found = {mark: form.fullmatch(bare) for mark, form in _FORMS.items()}
    return {
        mark: Decimal(re.sub(r"\D", "", match["whole"]) + "." + (match["part"] or ""))
        for mark, match in found.items()
        if match
    }


def proven_marks(texts: Iterable[str]) -> set[tuple[str, str]]:
    """Each separator that some number uses beyond doubt, with that number's decimal mark."""
    return {
        (separator, next(iter(meanings)))
        for text in texts
        if len(meanings := readings(text)) == 1
        for separator in re.findall(r"\d([.,])\d", text)
    }


def amount(text: str, proven: set[tuple[str, str]], *, is_price: bool) -> Decimal:
    """`1,250` is read only as the file uses a comma elsewhere. Raises `ValueError`."""
    meanings = readings(text)
    if re.fullmatch(r"[\d.,]+[eE][+-]?\d+", text):
        raise ValueError(
            Message("has an exponent, so a spreadsheet may have cut it. Write it in plain digits")
        )
    if not meanings:
        raise ValueError(Message("is not a number of zero or more, in plain digits"))
    if len(set(meanings.values())) == 1:
        return next(iter(meanings.values()))
    marks = {mark for separator, mark in proven if re.search(rf"\d[{separator}]\d", text)}
    small, large = sorted(meanings.values())
    if marks and len({mark for _, mark in proven}) == 1:
        meant = meanings[marks.pop()]
        if meant == large or not is_price:  # No price has three decimal places.
            return meant
    plain = f"{small.normalize():f}"
    raise ValueError(
        Message(
            "is ambiguous. Write {large} or {small}",
            large=large,
            small=Decimal(plain + "0" if plain == str(small) else plain),
        )
    )
