"""What a person decides: approve, correct, reject, answer a question, undo."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from control_layer._core.errors import ConfigurationError, ConflictError
from control_layer._store.columns import now
from control_layer._store.people import author
from control_layer._store.tables.contracts import questions
from control_layer.contracts import _holds, _stored
from control_layer.contracts._book import Book
from control_layer.contracts._checks import check_proposal, check_structure, stated_terms
from control_layer.contracts._ops import FIELDS, Proposal
from control_layer.contracts._records import Document, Outcome, Question, outcome_of
from control_layer.contracts._spec import Change, Terms, parse_spec
from control_layer.contracts._wording import (
    DoubtError,
    failed_check,
    for_a_person,
    is_failed_check,
    mistake,
)

_MAX_NOTE_CHARS = 10_000


@dataclass(frozen=True)
class Decision:
    by: str | None
    note: str
    force: bool = False
    """Go on in spite of doubts that the person has not been shown before."""

    def columns(self, status: str) -> dict[str, Any]:
        if len(self.note) > _MAX_NOTE_CHARS:
            raise ConfigurationError(f"A note holds at most {_MAX_NOTE_CHARS:,} characters.")
        by = author(self.by)
        return {"status": status, "decided_at": now(), "decided_by": by, "note": self.note}


def preview(book: Book, document: Document) -> Outcome:
    """A held document against today's specification; any other with the events that it has."""
    proposal = document.proposal
    if document.status != "held" or proposal is None:
        return outcome_of(document, [e for e in book.events if e.document_id == document.id])
    if problems := check_structure(proposal, book.rows):
        changes, doubts = [], list(map(failed_check, problems))
    else:
        changes = book.plan(proposal)
        doubts = _doubts_now(book, document, proposal, changes)
    # A check that failed on an earlier specification would now ask for a wrong value.
    moved = parse_spec(_stored.spec_before(book.connection, document.id)) != book.rows
    standing = (it for it in document.reasons if not (moved and is_failed_check(it)))
    reasons = list(dict.fromkeys([*standing, *doubts]))
    return replace(outcome_of(document, changes), reasons=reasons)


def approve(
    book: Book, document: Document, correction: Any, terms: Terms, decision: Decision
) -> Outcome:
    _require(document, ("held", "failed"), "approved")
    proposal = document.proposal if correction is None else _corrected(document, correction)
    if proposal is None:
        raise ConflictError(
            "The model gave no proposal for this document. Send it again, or give its changes."
        )
    changes = sound_changes(book, proposal)
    corrected = proposal != document.proposal
    doubts = (_doubts_of_correction if corrected else _doubts_now)(
        book, document, proposal, changes
    )
    _refuse((doubt for doubt in doubts if doubt not in document.reasons), decision)
    stated = stated_terms(_stored.text_of(book.connection, document.id), book.terms())
    # Only a restatement prices every row anew, so only it can bring other terms by itself.
    restates = proposal.mode == "full_replace"
    implied = stated.over(book.terms()) if restates else book.terms().over(stated)
    approved = replace(document, proposal=proposal, corrected=corrected, role=book.role)
    approved = replace(approved, **decision.columns("applied"))
    book.enter(approved, changes, terms.over(implied))
    return replace(outcome_of(approved, changes), reasons=[])


def reject(book: Book, document: Document, decision: Decision) -> Outcome:
    _require(document, ("held", "failed", "pending"), "rejected")
    rejected = replace(document, **decision.columns("rejected"))
    book.save(rejected)
    return replace(outcome_of(rejected, []), reasons=[])


def undo(book: Book, document: Document, decision: Decision) -> Outcome:
    _require(document, ("applied",), "undone")
    if later := _built_upon(book, document):
        raise ConflictError(
            "Later documents changed or restated the same rows. Undo these first, in this order: "
            f"{', '.join(later)}."
        )
    own = [event for event in book.events if event.document_id == document.id]
    changes = [book.reverse(document, event, author(decision.by)) for event in reversed(own)]
    undone = replace(document, **decision.columns("undone"))
    book.save(undone)
    book.close(questions.c.document_id == document.id, decision.columns("withdrawn"))
    return replace(outcome_of(undone, changes), reasons=[])


def resolve(
    book: Book, question: Question, ops: Sequence[Mapping[str, Any]], decision: Decision
) -> Outcome:
    _close(book, question, decision.columns("resolved"))
    quote = {"source_quote": question.source_quote, "confidence": None}
    if not isinstance(ops, list | tuple):
        raise ConfigurationError("An answer is a list of changes.")
    quoted = [{**op, **quote} if isinstance(op, Mapping) else op for op in ops]
    proposal = parsed({"mode": "patch", "ops": quoted})
    changes = sound_changes(book, proposal)
    if not changes or any(op.op == "UNRESOLVED" for op in proposal.ops):
        raise ConfigurationError("This answer changes nothing. Mend it, or dismiss the question.")
    _refuse(_holds.backdating(book, changes), decision)
    document = _stored.document(book.connection, question.document_id)
    book.record(document, changes, author(decision.by), question.id)
    return replace(
        outcome_of(replace(document, proposal=proposal, reasons=[]), changes), status="resolved"
    )


def dismiss(book: Book, question: Question, decision: Decision) -> Outcome:
    _close(book, question, decision.columns("dismissed"))
    return Outcome(status="dismissed", document_id=question.document_id, contract=book.contract)


def _close(book: Book, question: Question, columns: dict[str, Any]) -> None:
    if question.status != "open":
        raise ConflictError(f"The question {question.id[:8]} is already {question.status}.")
    book.close(questions.c.id == question.id, columns)


def _require(document: Document, statuses: Sequence[str], done: str) -> None:
    if document.status not in statuses:
        raise ConflictError(
            f"The document {document.id[:8]} is {document.status}; only one that is "
            f"{' or '.join(statuses)} can be {done}."
        )


def parsed(data: Any) -> Proposal:
    try:
        proposal = Proposal.from_dict(data)
        # Nothing checks a person's ops against the document, so a value must not be passed over.
        for index, (op, written) in enumerate(zip(proposal.ops, data["ops"], strict=True)):
            if stray := next((name for name in FIELDS if name in written), None):
                raise ValueError(f'ops[{index}]: {stray} goes inside "fields"')
            if op.op == "DELETE" and written.get("fields"):
                raise ValueError(f"ops[{index}]: a DELETE ends the whole row, and takes no fields")
    except ValueError as error:
        raise ConfigurationError(
            f"These changes cannot be read: {for_a_person(str(error))}."
        ) from None
    return proposal


def _corrected(document: Document, data: Any) -> Proposal:
    """The model's confidence stays only on the ops that are still the model's."""
    proposal = parsed(data)
    proposed = document.proposal.ops if document.proposal else ()
    ops = (op if op in proposed else replace(op, confidence=None) for op in proposal.ops)
    return replace(proposal, ops=tuple(ops))


def sound_changes(book: Book, proposal: Proposal) -> list[Change]:
    if problems := check_structure(proposal, book.rows):
        raise ConflictError(
            f"These changes cannot be applied. {' '.join(map(mistake, problems[:10]))}"
        )
    return book.plan(proposal)


def _doubts_now(
    book: Book, document: Document, proposal: Proposal, changes: Sequence[Change]
) -> list[str]:
    text = _stored.text_of(book.connection, document.id)
    read_against = parse_spec(_stored.spec_before(book.connection, document.id))
    moved = read_against != book.rows
    return [
        *_holds.staleness(book, proposal, read_against),
        *map(
            failed_check,
            check_proposal(proposal, book.rows, book.terms(), text, document.date) if moved else (),
        ),
        *_holds.of_the_document(book, document, proposal, changes, text),
    ]


def _doubts_of_correction(
    book: Book, document: Document, proposal: Proposal, changes: Sequence[Change]
) -> list[str]:
    """A person's own values are not doubted, but the model's ops that they kept may be stale."""
    kept = tuple(op for op in proposal.ops if op.confidence is not None)
    read_against = parse_spec(_stored.spec_before(book.connection, document.id))
    stale = _holds.staleness(book, replace(proposal, ops=kept), read_against) if kept else ()
    return [*stale, *_holds.backdating(book, changes)]


def _refuse(doubts: Iterable[str], decision: Decision) -> None:
    if not decision.force and (said := " ".join(dict.fromkeys(doubts))):
        raise DoubtError(f"{said} Correct the changes or, if they are right, force them.")


def _built_upon(book: Book, document: Document) -> list[str]:
    """The documents that rest on this one's events, newest first."""
    touched: set[str] = set()
    later = set()
    for event in book.events:
        if event.document_id == document.id:
            touched.add(event.row.id)
        elif event.row.id in touched:
            later.add(event.document_id)
    position = next(applied.position for applied in book.applied if applied.id == document.id)
    for other in book.applied:
        if touched and other.position > position:
            # An op that only confirms a value leaves no event, and rests on it all the same.
            proposal = _stored.document(book.connection, other.id).proposal
            targets = {op.target_id for op in proposal.ops} if proposal else set()
            if other.restated_on or targets & touched:
                later.add(other.id)
    return [f"{d.id[:8]} ({d.filename})" for d in reversed(book.applied) if d.id in later]
