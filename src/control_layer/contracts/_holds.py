"""Why a document waits for a person. The same doubt is always worded the same."""

from collections.abc import Iterator, Sequence
from datetime import date

from control_layer._settings import ContractSettings
from control_layer.contracts import _stored
from control_layer.contracts._book import Book
from control_layer.contracts._checks import review_reasons, stated_terms
from control_layer.contracts._files.layout import PICTURE
from control_layer.contracts._heading import amendment_number, contract_numbers, is_an_amendment
from control_layer.contracts._likeness import one_contains_the_other
from control_layer.contracts._ops import Proposal, Row
from control_layer.contracts._reader import Reading
from control_layer.contracts._records import Document
from control_layer.contracts._spec import Change, Terms
from control_layer.contracts._wording import change_named


def of_the_reading(reading: Reading, settings: ContractSettings) -> Iterator[str]:
    assert reading.proposal is not None
    yield from reading.faults
    if flags := reading.packet.flags:
        yield f"The guard flagged a possible prompt injection: {', '.join(flags)}."
    for index, op in enumerate(reading.proposal.ops):
        # An UNRESOLVED op changes nothing, and waits for a person in any case.
        if op.op != "UNRESOLVED" and (op.confidence or 0) < settings.min_confidence:
            yield (
                f"{change_named(index)} has a low confidence: {op.confidence}, "
                f"and {settings.min_confidence} is needed."
            )
    if settings.review_all:
        yield "Every document is reviewed here (review_all)."


def of_the_document(
    book: Book, document: Document, proposal: Proposal, changes: Sequence[Change], text: str
) -> Iterator[str]:
    yield from review_reasons(proposal, book.rows, book.terms(), text)
    yield from backdating(book, changes)
    yield from _misfiling(book, text)
    yield from _overtaking(book, document, changes)
    if not book.applied and not changes:
        yield "It is the contract's first document, and it adds no service."
    if not proposal.ops and PICTURE in text:
        yield "No change was found in its text, and it has a picture that was not read."
    if any(change.source is None for change in changes):
        if len({op.effective_date for op in proposal.ops if op.effective_date}) > 1:
            yield "The restated rows start on different dates; those left out end on the first."
        if any(op.op == "UNRESOLVED" for op in proposal.ops):
            yield "The restatement leaves out rows, and one may be what a question is about."
    stated = stated_terms(text, book.terms()) if changes else Terms()
    for name, ours, theirs in zip(("currency", "VAT basis"), book.terms(), stated, strict=True):
        if ours and theirs and ours != theirs:
            yield f"The document's {name} is {theirs}, and the contract's is {ours}."
    days = {change.effective_date for change in changes}
    rivals = {event.document_id for event in book.events if event.effective_date in days}
    for rival in sorted(rivals):
        earlier = _stored.text_of(book.connection, rival)
        if earlier and one_contains_the_other(text, earlier):
            yield f"It may be another copy of the document {rival[:8]}, which is applied."


def _misfiling(book: Book, text: str) -> Iterator[str]:
    if not book.applied:
        if is_an_amendment(text):
            yield "It is an amendment, and this contract has no specification to amend."
        return
    texts = _stored.openings(book.connection, book.contract, ["applied"])
    if number := amendment_number(text):
        for twin in (id_ for id_, it in texts.items() if amendment_number(it) == number):
            yield (
                f"An amendment numbered {number} is already applied, as {twin[:8]}. "
                "If this is another version of it, undo that one first."
            )
    if named := contract_numbers(text):
        known = {key: it for other in texts.values() for key, it in contract_numbers(other).items()}
        if known and not named.keys() & known.keys():
            yield (
                f"It names the contract {next(iter(named.values()))}, and the earlier documents "
                f"name {next(iter(known.values()))}."
            )


def _overtaking(book: Book, document: Document, changes: Sequence[Change]) -> Iterator[str]:
    """A change by an amount would start from a value that a waiting document is yet to set."""
    ours = {change.row.id for change in changes if change.before}
    if not ours:
        return
    for held in _stored.list_documents(book.connection, book.contract, "held", None, None):
        if held.proposal and held.received_at < document.received_at:
            restates = held.proposal.mode == "full_replace"
            theirs = ours if restates else {op.target_id for op in held.proposal.ops}
            if shared := sorted(it for it in ours if it in theirs):
                yield (
                    f"The earlier document {held.id[:8]} also changes {', '.join(shared[:10])}, "
                    "and is held. Decide that one first."
                )


def backdating(book: Book, changes: Sequence[Change]) -> Iterator[str]:
    planned: dict[str, date] = {}
    for change in changes:
        row_id, day = change.row.id, change.effective_date
        latest = max(book.timeline.last_changed(row_id), planned.get(row_id, date.min))
        planned[row_id] = max(latest, day)
        if day < latest:
            later = f"that row's latest change ({latest})"
        elif day < book.restated_on:
            later = f"the latest restatement ({book.restated_on})"
        else:
            continue
        yield (
            f"It changes «{change.row.name}» as of {day}, before {later}. "
            "What it sets would hold after that date too."
        )


def staleness(book: Book, proposal: Proposal, read_against: Sequence[Row]) -> Iterator[str]:
    """What a proposal relied on in the specification that it was made for, and is no longer so."""
    if list(read_against) == book.rows:
        return
    if proposal.mode == "full_replace":
        yield "It restates the specification, which has changed since the document was read."
    then, now = ({row.id: row for row in rows} for rows in (read_against, book.rows))
    for op in proposal.ops:
        old, new = then.get(op.target_id or ""), now.get(op.target_id or "")
        if op.target_id and old is None and new is not None:
            yield f"{op.target_id} was not a row when the document was read."
        elif old and new:
            for name in dict.fromkeys([*op.fields, "unit", "billing"]):
                if getattr(old, name) != getattr(new, name):
                    yield (
                        f"The {name.replace('_', ' ')} of {new.id} was {getattr(old, name)} when "
                        f"the document was read, and is now {getattr(new, name)}."
                    )
