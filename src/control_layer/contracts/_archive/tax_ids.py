"""A customer's tax id. Ten or twelve bare digits are a Russian ИНН, and must pass its check."""

import re

from control_layer._language.messages import Message

_MAX_CHARS = 40
_LABEL = re.compile(r"(?i)^(?:инн(?: ?/ ?кпп)?|inn)(?![^\W\d])[\s:№]*")
_WITH_KPP = re.compile(r"(?i)([0-9]{10}) ?(?:/|,? кпп:?) ?[0-9]{4}[0-9A-Z]{2}[0-9]{3}")
_FOREIGN = Message(
    "If it is another country's, put that country's letters first, as in KZ123456789012"
)


def read_tax_id(written: str, *, is_russian: bool | None = None) -> str:
    """As it is stored, or a `ValueError` that goes on from the id. A label may tell its country."""
    text = " ".join(written.split())
    bare = _LABEL.sub("", text)
    bare = pair[1] if (pair := _WITH_KPP.fullmatch(bare)) else bare
    digits = re.sub("[ -]", "", bare)
    if not re.fullmatch("[0-9]+", digits):
        if re.fullmatch(r"(?i)(?=.{10}$|.{12}$)[0-9]*[oоз][0-9]*", digits):
            raise ValueError(Message("has a letter among the digits of an ИНН"))
        if re.fullmatch(r"[0-9]+[.,][0-9]+([eE]\+?[0-9]+)?", digits):
            raise ValueError(Message("was cut by a spreadsheet. Format the column as text"))
        if len(bare) > _MAX_CHARS or not re.fullmatch(r"(?=.*[0-9])[\w ./-]+", bare):
            raise ValueError(Message("is not up to {limit} letters and digits", limit=_MAX_CHARS))
        return bare.replace(" ", "").upper()
    if is_russian is None:
        is_russian = bool(_LABEL.match(text)) or len(digits) in (10, 12)
    if is_russian and len(digits) not in (10, 12):
        raise ValueError(
            Message(
                "has {count} digits, and an ИНН has 10 or 12. {advice}",
                count=len(digits),
                advice=_FOREIGN,
            )
        )
    if is_russian and not passes_as_inn(digits):
        raise ValueError(
            Message(
                "fails the check digit of an ИНН, so a digit is wrong. {advice}", advice=_FOREIGN
            )
        )
    if len(digits) > _MAX_CHARS:
        raise ValueError(Message("is not up to {limit} letters and digits", limit=_MAX_CHARS))
    return digits


def passes_as_inn(tax_id: str) -> bool:
    """Whether it is a Russian tax id whose check digits are right."""

    def check_digit(length: int) -> int:
        weights = (3, 7, 2, 4, 10, 3, 5, 9, 4, 6, 8)[-length:]
        return sum(int(digit) * it for digit, it in zip(tax_id, weights, strict=False)) % 11 % 10

    places = {10: (9,), 12: (10, 11)}.get(len(tax_id), ())
    is_digits = tax_id.isascii() and tax_id.isdigit() and int(tax_id) > 0
    return bool(places) and is_digits and all(int(tax_id[it]) == check_digit(it) for it in places)
