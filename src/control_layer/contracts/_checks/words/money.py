"""What the words beside a price say of it: its currency, its VAT basis and its billing."""

import re

from control_layer.contracts._checks.words import cues

_CURRENCIES = {
    "RUB": r"₽|(?:росс\w+ )?руб(?:л\w+|\b\.?)|(?:(?<=\d)|(?<=[\d)] ))р\.|ru[br]|ro?ubles?",
    "GBP": r"£|gbp|pounds?(?: sterling)?|sterling|фунт\w*",
    "USD": r"\$|usd|(?:us )?dollars?|долл\w*\.?(?: сша)?",
    "EUR": r"€|eur(?:os?)?|евро",
    "KZT": r"₸|kzt|тенге",
    "CHF": r"chf|swiss francs?",
    "XXX": r"у\. ?е\.|условн\w+ единиц\w*",
}
# A sign may touch a word. A name may not: "Gbps" is no pound.
_EDGE = r"(?!(?<=[a-zа-я])[a-zа-я])"
CURRENCY = re.compile(f"{_EDGE}(?:{'|'.join(f'({it})' for it in _CURRENCIES.values())}){_EDGE}")
VAT = r"(?:ндс|налог\w*(?: на добавленную стоимость)?|vat|value added tax|(?:sales )?tax(?:es)?)\b"
_BASIS = re.compile(
    r"(?P<excluded>(?:без(?: учета)?|не включа\w+(?: в себя)?|плюс|кроме того,?|\+"
    rf"|\bex(?:cl?\w*)?\.?(?: of)?|net of|plus|before|without|not includ\w+) ?{VAT}"
    rf"|{VAT}[^.;]{{0,30}}?(?:сверх|дополнительно|не включен|in addition|extra|on top"
    r"|not included|(?:is|be) added))"
    r"|(?P<included>(?:\bс(?: учетом)?|включа\w+(?: в себя)?|в том числе|в т\. ?ч\.|вкл\.|включен"
    rf"|\binc(?:l\w*)?\.?(?: of)?|\bwith) {VAT}"
    rf"|{VAT}(?: \(?\d+ ?%\)?)?[ -](?:включен|(?:is )?includ|inclusive))"
)
_NEXT_AMOUNT = re.compile(r"\d|;|\.\s|\(|всего|итого|total|или|\bor\b")
_PHRASE_END = re.compile(r"[,;]| и | and | plus ")
_OTHER_PERIOD = re.compile(
    r"[^\d,;]{0,20}?\b(?:(?:в|за) (?:год|квартал|сутки|день)\b|еже(?:годно|квартально)"
    r"|(?:per|a|each) (?:year|annum|quarter|day)\b|annually|quarterly)"
)


def currencies_in(text: str) -> set[str]:
    codes = list(_CURRENCIES)
    return {codes[(match.lastindex or 1) - 1] for match in CURRENCY.finditer(text)}


def bases_in(text: str) -> list[str]:
    """Each time that the text has VAT "included" or "excluded"."""
    return [match.lastgroup or "" for match in _BASIS.finditer(text)]


def basis_beside(before: str, after: str) -> str | None:
    following = _NEXT_AMOUNT.split(after[:45].lstrip(" ("))[0]
    preceding = re.split(r"[\d;]", before[-45:])[-1]
    return next(iter(bases_in(following) or bases_in(preceding)), None)


def billing_beside(before: str, after: str) -> str | None:
    """A period that a specification cannot hold, such as a year, gives "other"."""
    if _OTHER_PERIOD.match(after):
        return "other"
    following = _PHRASE_END.split(re.split(r"\d\d", after[:40])[0])[0]
    return cues.billing_of(following) or cues.billing_of(_PHRASE_END.split(before)[-1])
