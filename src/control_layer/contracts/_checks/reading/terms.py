"""The currency and the VAT basis that a document states."""

import re
from collections import Counter
from collections.abc import Iterator

from control_layer.contracts._checks.reading.document import Document, read_document
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.money import VAT, bases_in, currencies_in
from control_layer.contracts._spec import Terms


def stated_terms(document_text: str, contract: Terms) -> Terms:
    """What the document says itself. Of prices given both ways, the contract's basis counts."""
    document = read_document(document_text, None, contract.vat_basis)
    return Terms(_currency(document), price_basis(document))


def _currency(document: Document) -> str | None:
    """That of the prices, where payment is in another."""
    everything = [it.text for it in document.sentences]
    priced = [it.text for it in document.sentences if it.has_money]
    for texts in ([*_price_headings(document), *priced], everything):
        counts = Counter(code for text in texts for code in currencies_in(text)).most_common(2)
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
        and (cues.PRICE.search(it.text) or re.match(VAT, it.text) or it.has_money)
    ]
    for texts in (of_a_unit, [it.text for it in prose], headings):
        if found := {basis for text in texts for basis in bases_in(text)}:
            return found.pop() if len(found) == 1 else document.contract_basis or "excluded"
    return None
