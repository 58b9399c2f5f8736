"""The currency and the VAT basis that a document states."""

import re
from collections import Counter
from collections.abc import Iterator

from control_layer.contracts._checks.reading.document import Document, read_document
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import Figure
from control_layer.contracts._spec import Terms

_CURRENCIES = {
    "RUB": re.compile(r"(?<![а-я])руб(?:л|\b)|₽|\d ?р\.|\bru[br]\b|\bro?ubles?\b"),
    "GBP": re.compile(r"£|\bgbp|\bpounds?\b|sterling|\bфунт"),
    "USD": re.compile(r"\$|\busd|\bdollars?\b|\bдолл"),
    "EUR": re.compile(r"€|\beur(?:os?)?(?![a-z])|\bевро\b"),
    "KZT": re.compile(r"₸|\bkzt|\bтенге"),
    "CHF": re.compile(r"\bchf|swiss francs?"),
    "XXX": re.compile(r"\bу\. ?е\.|условн\w+ единиц"),
}
_TAX = r"(?:ндс|налог\w* на добавленную стоимость|vat|value added tax|(?:sales )?tax(?:es)?)\b"
_BASIS = re.compile(
    r"(?P<excluded>(?:без(?: учета)?|не включа\w+(?: в себя)?|плюс|кроме того,?|\+|\bex"
    r"(?:cl?\w*)?\.?(?: of)?"
    rf"|net of|plus|before|without|not includ\w+) ?{_TAX}"
    rf"|{_TAX}[^.;]{{0,30}}?(?:сверх|дополнительно|не включен|in addition|extra|on top"
    r"|not included|(?:is|be) added))"
    r"|(?P<included>(?:\bс(?: учетом)?|включа\w+(?: в себя)?|в том числе|в т\. ?ч\.|вкл\.|включен"
    r"|\binc(?:l\w*)?\.?(?: of)?"
    rf"|\bwith) {_TAX}|{_TAX}(?: \(?\d+ ?%\)?)?[ -](?:включен|(?:is )?includ|inclusive))"
)


def stated_terms(document_text: str, contract: Terms) -> Terms:
    """What the document says itself. Of prices given both ways, the contract's basis counts."""
    document = read_document(document_text, None, contract.vat_basis)
    return Terms(_currency(document), price_basis(document))


def _currency(document: Document) -> str | None:
    """That of the prices, where payment is in another."""
    everything = [it.text for it in document.sentences]
    priced = [it.text for it in document.sentences if any(f.kind == "money" for f in it.figures)]
    for texts in ([*_price_headings(document), *priced], everything):
        counts = Counter(
            code for text in texts for code, mark in _CURRENCIES.items() if mark.search(text)
        ).most_common(2)
        if len(counts) == 1 or (counts and counts[0][1] > counts[1][1]):
            return counts[0][0]
    return None


def _price_headings(document: Document) -> Iterator[str]:
    for header in dict.fromkeys(it.clause.header for it in document.lines):
        yield from filter(cues.PRICE.search, header)


def price_basis(document: Document) -> str | None:
    """Whether VAT is "included" in prices or "excluded". Totals say nothing of prices."""
    headings = list(_price_headings(document))
    of_a_unit = [it for it in headings if re.search("цен|тариф|price|rate", it)]
    prose = [
        it
        for it in document.sentences
        if not (it.is_total or document.is_inert(it) or cues.CONDITION.search(it.text))
        and (
            cues.PRICE.search(it.text)
            or re.match(_TAX, it.text)
            or any(f.kind == "money" for f in it.figures)
        )
    ]
    for texts in (of_a_unit, [it.text for it in prose], headings):
        if found := {match.lastgroup for text in texts for match in _BASIS.finditer(text)}:
            return found.pop() if len(found) == 1 else document.contract_basis or "excluded"
    return None


def basis_at(text: str, figure: Figure) -> str | None:
    """The basis that the words beside an amount of money give it."""
    if figure.kind != "money":
        return None
    after = re.match(r"\D{0,45}", text[figure.end : figure.end + 45])
    before = re.search(r"[^\d;]*$", text[max(0, figure.start - 45) : figure.start])
    following = (
        _BASIS.search(re.split(r";|\.\s|\(|всего|итого|total|или|\bor\b", after[0].lstrip(" ("))[0])
        if after
        else None
    )
    preceding = _BASIS.search(before[0]) if before else None
    match = following or preceding
    return match.lastgroup if match else None
