"""A contract's currency and VAT basis. They change only on a day when every row is priced anew.

So no total mixes two, and no past month is relabelled.
"""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from control_layer.contracts._book import Book
from control_layer.contracts._ops import Proposal, Terms


class Conflict(NamedTuple):
    field: str
    ours: str
    theirs: str

    def __str__(self) -> str:
        name = "currency" if self.field == "currency" else "VAT basis"
        return f"The document's {name} is {self.theirs}, and the contract's is {self.ours}."


def conflicts(book: Book, stated: Terms) -> Iterator[Conflict]:
    for field, ours, theirs in zip(Terms._fields, book.priced_in, stated, strict=True):
        if ours and theirs and ours != theirs:
            yield Conflict(field, ours, theirs)


def repriced_from(book: Book, proposal: Proposal) -> date | None:
    """The day from which no price is left that the proposal does not give."""
    ops = [op for op in proposal.ops if op.effective_date]
    start = min((op.effective_date for op in ops if op.effective_date), default=date.min)
    standing = book.timeline.listed_from(start)
    if proposal.mode == "full_replace":
        in_one_day = all(op.effective_date == start for op in ops)
        return start if in_one_day or not standing else None
    priced = (op for op in ops if op.op == "DELETE" or "unit_price" in op.fields)
    return (
        start if standing <= {op.target_id for op in priced if op.effective_date == start} else None
    )
