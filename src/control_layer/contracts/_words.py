"""The ledger's codes and figures, as a sentence for a person has them."""

from decimal import Decimal

from control_layer._language.messages import Message, pgettext

_FIELDS = {
    "name": pgettext("a field", "name"),
    "new_name": pgettext("a field", "new name"),
    "quantity": pgettext("a field", "quantity"),
    "unit": pgettext("a field", "unit"),
    "unit_price": pgettext("a field", "unit price"),
    "monthly_price": pgettext("a field", "monthly price"),
    "one_time_price": pgettext("a field", "one time price"),
    "amount": pgettext("a field", "amount"),
    "total": pgettext("a field", "total"),
    "billing": pgettext("a field", "billing"),
    "months": pgettext("a field", "months"),
    "discount": pgettext("a field", "discount"),
    "percent": pgettext("a field", "percent"),
    "site": pgettext("a field", "site"),
    "status": pgettext("a field", "status"),
    "date": pgettext("a field", "date"),
    "effective_date": pgettext("a field", "date"),
    "starts_on": pgettext("a field", "first day"),
    "ends_on": pgettext("a field", "last day"),
    "until": pgettext("a field", "last day"),
    "renews": pgettext("a field", "renewal"),
    "source_quote": pgettext("a field", "quote"),
    "date_quote": pgettext("a field", "quote for the date"),
    "target_id": pgettext("a field", "service"),
    "target_name": pgettext("a field", "service"),
    "reason": pgettext("a field", "reason"),
    "contract": pgettext("a field", "contract"),
    "amends": pgettext("a field", "amended contract"),
    "number": pgettext("a field", "number"),
    "provider": pgettext("a field", "provider"),
    "customer": pgettext("a field", "customer"),
    "tax_id": pgettext("a field", "tax id"),
    "currency": pgettext("a field", "currency"),
    "vat_basis": pgettext("a field", "VAT basis"),
    "vat_rate": pgettext("a field", "VAT rate"),
}
BILLING = {
    "monthly": pgettext("billing", "monthly"),
    "quarterly": pgettext("billing", "quarterly"),
    "yearly": pgettext("billing", "yearly"),
    "one_time": pgettext("billing", "one-time"),
    "usage": pgettext("billing", "usage"),
}
VAT_BASIS = {
    "included": pgettext("VAT is", "included"),
    "excluded": pgettext("VAT is", "excluded"),
}
STATUS = {
    "pending": pgettext("a document is", "pending"),
    "applied": pgettext("a document is", "applied"),
    "held": pgettext("a document is", "held"),
    "failed": pgettext("a document is", "failed"),
    "rejected": pgettext("a document is", "rejected"),
    "undone": pgettext("a document is", "undone"),
    "resent": pgettext("a document is", "sent again"),
    "open": pgettext("a question is", "open"),
    "resolved": pgettext("a question is", "resolved"),
    "dismissed": pgettext("a question is", "dismissed"),
    "withdrawn": pgettext("a question is", "withdrawn"),
}
FAILURE = {
    "schema_violation": Message("its answer was not a list of changes"),
    "constraint_violation": Message("its answer did not pass the checks"),
    "prompt_injection": Message("the text seems to give orders to the model"),
    "token_overflow": Message("the document or the answer is too long for it"),
    "timeout": Message("it did not answer in time"),
    "circuit_open": Message("it has been failing, and is not asked for a while"),
    "rate_limited": Message("it has been asked too often"),
    "refusal": Message("it refused to answer"),
    "provider_error": Message("its service gave an error"),
    "disagreement": Message("its answers differed"),
}


def label(name: str) -> str:
    return _FIELDS.get(name, name.replace("_", " "))


def figure(number: Decimal) -> Message:
    """With the places that it has. Another language may group its digits."""
    return pgettext("a figure", "{number:f}", number=number)
