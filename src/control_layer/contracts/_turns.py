"""A document takes effect in its turn, whenever it comes.

It waits for an earlier one that is undecided. It is read as if later ones were not there, and when
it is applied, those that it bears on are taken back and read again.
"""

from collections.abc import Collection, Sequence
from datetime import date
from itertools import dropwhile, takewhile

from control_layer._store.columns import now
from control_layer._store.tables.contracts import questions
from control_layer.contracts import _stored
from control_layer.contracts._book import Book
from control_layer.contracts._ops import Terms
from control_layer.contracts._order import UNDECIDED, Place, in_order
from control_layer.contracts._records import Document
from control_layer.contracts._spec import Change


class Turn:
    def __init__(self, whole: Book, document: Document, text: str) -> None:
        places = in_order(whole.connection, whole.contract, (document, text))
        self._earlier = list(takewhile(lambda it: it.id != document.id, places))
        self._own, *self._later = dropwhile(lambda it: it.id != document.id, places)
        applied = [it.id for it in self._later if it.status == "applied"]
        without = {*applied, *resting_on(whole, applied)}
        self.book = Book(whole.connection, whole.contract, without) if without else whole
        """The contract as this document finds it."""
        self._displaced = [
            _stored.document(whole.connection, it.id) for it in whole.applied if it.id in without
        ]

    @property
    def awaited(self) -> str | None:
        """Why it cannot be decided yet."""
        if first := next((it for it in self._earlier if it.status in UNDECIDED), None):
            return f"It waits until the earlier document {first.label} is decided."
        return None

    @property
    def misnumbered(self) -> Place | None:
        """One that its number and its date put on different sides of it."""
        own = self._own.number
        before = (it for it in self._earlier if own and it.number and it.number > own)
        after = (it for it in self._later if own and it.number and it.number < own)
        return next(before, None) or next(after, None)

    def displaces(self, changes: Sequence[Change]) -> list[Document]:
        """The applied documents that would be read again."""
        rows = {change.row.id for change in changes}
        moves_rows = any(change.op != "UPDATE" for change in changes) or not self.book.applied
        touched = {event.row.id for event in self.book.left_out}
        bears = moves_rows or rows & touched or any(_speaks_of(it, rows) for it in self._displaced)
        return self._displaced if bears else []

    def enter(
        self, document: Document, changes: Sequence[Change], stated: Terms, terms_from: date | None
    ) -> None:
        book, why = (
            self.book,
            f"It is read again, since the earlier document {self._own.label} came after it.",
        )
        if displaced := self.displaces(changes):
            book.take_back(document.decided_by)
        for other in displaced:
            book.close(
                questions.c.document_id == other.id, {"status": "withdrawn", "decided_at": now()}
            )
            book.make_wait(other, why)
        for place in self._later:
            if place.status == "held":
                book.make_wait(_stored.document(book.connection, place.id), why)
        book.enter(document, changes, stated, terms_from)


def resting_on(book: Book, ids: Collection[str]) -> list[str]:
    """The documents and answers that rest on those of `ids`, however indirectly, newest first."""
    taken = set(ids)
    while more := _next_resting(book, taken):
        taken |= more
    recorded = [event.question_id or event.document_id for event in book.events]
    eventless = [it.id for it in book.applied if it.id not in recorded]
    return [it for it in dict.fromkeys(reversed(recorded + eventless)) if it in taken - {*ids}]


def _next_resting(book: Book, taken: set[str]) -> set[str]:
    touched: set[str] = set()
    found = set()
    for event in book.events:
        if event.is_of(taken):
            touched.add(event.row.id)
        elif event.row.id in touched:
            found.add(event.question_id or event.document_id)
    # An op that only confirms a value leaves no event, and rests on it all the same.
    made: set[str] = set()
    for other in book.applied if touched else ():
        if other.id in taken:
            made |= {
                e.row.id for e in book.events if e.document_id == other.id and not e.question_id
            }
        elif made and _speaks_of(_stored.document(book.connection, other.id), made):
            found.add(other.id)
    return found


def _speaks_of(document: Document, rows: set[str]) -> bool:
    proposal = document.proposal
    if proposal is None or not rows:
        return False
    return proposal.mode == "full_replace" or any(op.target_id in rows for op in proposal.ops)
