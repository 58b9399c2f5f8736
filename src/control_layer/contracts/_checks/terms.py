"""The currency and the VAT basis that a document states."""

import re


def stated_terms(document_text: str) -> tuple[str | None, str | None]:
    text = document_text.lower()
    marks = {"RUB": r"\bруб|₽", "GBP": r"£|\bpounds?\b", "USD": r"\$|dollar", "EUR": r"€|\beuro"}
    found = [code for code, mark in marks.items() if re.search(mark, text)]
    return (found[0] if len(found) == 1 else None), None
