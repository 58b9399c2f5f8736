"""What a person decides: approve, correct, reject, answer a question, undo."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal, NamedTuple

from control_layer import Problem
from control_layer._core.errors import ConfigurationError, ConflictError
from control_layer._language.messages import Message, joined
from control_layer._store.columns import now
from control_layer._store.people import author
from control_layer._store.tables.contracts import contracts, questions
from control_layer.contracts._billing.past_months import of_applied, of_planned
from control_layer.contracts._intake import doubts, holds
from control_layer.contracts._intake.turns import Turn, resting_on
from control_layer.contracts._intake.verdict import disagreement, verified
from control_layer.contracts._ops import FIELDS, OPTIONAL_FIELDS, Proposal, Terms
from control_layer.contracts._reasons import Reason, Why, worded
from control_layer.contracts._records import UNDECIDED, Document, Outcome, Question, outcome_of
from control_layer.contracts._spec import Change
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._terms import conflicts, left_unpriced, repriced_from
from control_layer.contracts._values import MalformedError
from control_layer.contracts._verify import check_structure
from control_layer.contracts._words import STATUS, VAT_BASIS, label

Side = Literal["first", "second"]

_VALUES = ("fields", "new_name", "percent", "amount", "until", "renews", "target_name")
_MAX_NOTE_CHARS = 10_000
_NOT_TO_APPROVE = Message(
    "The document {id} is {status}; only one that is held or failed can be approved."
)
_NOT_TO_REJECT = Message(
    "The document {id} is {status}; only one that is held or failed or pending can be rejected."
)
_NOT_TO_UNDO = Message("The document {id} is {status}; only one that is applied can be undone.")


class DoubtError(ConflictError):
    """A refusal that `force` overrules."""

    doubts: Sequence[Reason] = ()


class Plan(NamedTuple):
    """Changes to a contract, whose `terms` become the contract's from `terms_from`, if ever."""

    tx: ContractTransaction
    changes: Sequence[Change]
    terms: Terms
    terms_from: date | None


@dataclass(frozen=True)
class Decision:
    by: str | None
    note: str
    force: bool = False
    """Go on in spite of doubts that the person has not been shown before."""
    expect: str | None = None
    """The `audit_id` of the reading that they were shown, or its start."""

    def columns(self, status: str) -> dict[str, Any]:
        if len(self.note) > _MAX_NOTE_CHARS:
            raise ConfigurationError(
                Message("A note holds at most {most:,} characters.", most=_MAX_NOTE_CHARS)
            )
        by = author(self.by)
        return {"status": status, "decided_at": now(), "decided_by": by, "note": self.note}


def turn_of(whole: ContractTransaction, document: Document) -> Turn:
    return Turn(whole, document, queries.text_of(whole.connection, document.id))


def preview(whole: ContractTransaction, document: Document) -> Outcome:
    """A waiting proposal against the rows that it would meet; any other with its events."""
    proposal = document.proposal
    if document.status not in UNDECIDED:
        outcome = outcome_of(document, [e for e in whole.events if e.document_id == document.id])
        return replace(outcome, past_months=of_applied(whole, document.id))
    turn = turn_of(whole, document)
    reasons, changes = doubts.standing(turn, document)
    outcome = replace(outcome_of(document, changes), reason_codes=reasons)
    if document.status == "pending" or proposal is None:
        return outcome
    tx, text = turn.tx, queries.text_of(whole.connection, document.id)
    if (differences := disagreement(tx, document, text)) or not changes:
        return replace(outcome, differences=differences)
    stated = verified(tx, document, proposal, text).terms
    past = of_planned(tx, changes, stated, repriced_from(tx, proposal))
    return replace(outcome, past_months=past, **stated._asdict())


def rehearse(whole: ContractTransaction, document: Document, correction: Any, terms: Terms) -> Plan:
    """What approving a correction would do or, once the document is applied, an answer."""
    if document.status not in UNDECIDED:
        return Plan(whole, sound_changes(whole, parsed(correction)), Terms(), None)
    tx, proposal = turn_of(whole, document).tx, _corrected(document, correction)
    changes = sound_changes(tx, proposal, document.id)
    corrected = replace(document, proposal=proposal)
    return Plan(tx, changes, *_terms_of(tx, corrected, terms, Decision(None, "", force=True)))


def approve(
    whole: ContractTransaction,
    document: Document,
    correction: Any,
    take: Side | None,
    terms: Terms,
    decision: Decision,
) -> Outcome:
    _require(document, ("held", "failed"), _NOT_TO_APPROVE)
    if decision.expect and not (document.audit_id or "").startswith(decision.expect):
        raise ConflictError(Message("The document has been read again since. Review it again."))
    turn = turn_of(whole, document)
    if turn.awaited:
        raise ConflictError(str(turn.awaited))
    tx, text = turn.tx, queries.text_of(whole.connection, document.id)
    if take is None and correction is None and disagreement(tx, document, text):
        raise ConflictError(
            Message("The two readings differ. Take the first or the second (--take).")
        )
    document = taking(document, take)
    proposal = document.proposal if correction is None else _corrected(document, correction)
    if proposal is None:
        raise ConflictError(
            Message(
                "The model gave no proposal for this document. Send it again, or give its changes."
            )
        )
    changes = sound_changes(tx, proposal, document.id)
    corrected = proposal != document.proposal
    approved = replace(
        document, proposal=proposal, corrected=corrected or document.corrected, role=tx.role
    )
    terms, terms_from = _terms_of(tx, approved, terms, decision)
    found = (doubts.of_correction if corrected else doubts.of_proposal)(
        turn, document, proposal, changes
    )
    _refuse((it for it in found if not it.is_among(document.reason_codes)), decision)
    approved = replace(approved, **decision.columns("applied"))
    remarks = turn.make_way(changes, approved.decided_by)
    tx.enter(approved, changes, terms, terms_from)
    return replace(
        outcome_of(approved, changes),
        reason_codes=remarks,
        past_months=of_planned(tx, changes, terms, terms_from),
    )


def taking(document: Document, take: Side | None) -> Document:
    """With that reading in the first place, so that its events name its prompt and call."""
    if take not in (None, "first", "second"):
        raise ConfigurationError("Take the 'first' reading or the 'second'.")
    if take != "second":
        return document
    if document.second_proposal is None:
        raise ConflictError(Message("This document has only one reading."))
    swapped: dict[str, Any] = {}
    for name in ("proposal", "prompt_version", "model", "audit_id"):
        first, second = getattr(document, name), getattr(document, f"second_{name}")
        swapped |= {name: second, f"second_{name}": first}
    return replace(document, **swapped)


def _terms_of(
    tx: ContractTransaction, document: Document, chosen: Terms, decision: Decision
) -> tuple[Terms, date | None]:
    """Those of the document's prices, and the day on which they become the contract's, if any."""
    assert document.proposal is not None
    if document.decided_by:  # It was approved before, and taken back.
        chosen = chosen.over(queries.terms_of(tx.connection, document.id))
    text = queries.text_of(tx.connection, document.id)
    stated = verified(tx, document, document.proposal, text).terms
    terms, start = chosen.over(stated), repriced_from(tx, document.proposal)
    if start is None and (conflict := next(conflicts(tx, document.proposal, terms), None)):
        raise ConflictError(
            Message(
                "{conflict} One total cannot mix the two. From the same day, price anew or end "
                "{rows}; or convert these prices, and state the {field} as {ours}.",
                conflict=conflict.reason,
                rows=joined(left_unpriced(tx, document.proposal)[:10]),
                field=label(conflict.field),
                ours=VAT_BASIS.get(conflict.ours, conflict.ours),
            )
        )
    relabelled = [
        it.reason
        for it in conflicts(tx, document.proposal, stated)
        if getattr(chosen, it.field) == it.ours
    ]
    if relabelled and not document.corrected:
        _refuse([*relabelled, Why.not_converted()], decision)
    if start is None and any(chosen):
        return terms, max([date.min, *(it.terms_from for it in tx.applied if it.terms_from)])
    return terms, start


def reject(tx: ContractTransaction, document: Document, decision: Decision) -> Outcome:
    _require(document, UNDECIDED, _NOT_TO_REJECT)
    rejected = replace(document, **decision.columns("rejected"))
    tx.save(rejected)
    return replace(outcome_of(rejected, []), reason_codes=[])


def undo(tx: ContractTransaction, document: Document, decision: Decision) -> Outcome:
    _require(document, ("applied",), _NOT_TO_UNDO)
    changes = _take_back(tx, document.id, decision)
    undone = replace(document, **decision.columns("undone"))
    tx.save(undone)
    tx.close(questions.c.document_id == document.id, decision.columns("withdrawn"))
    return replace(outcome_of(undone, changes), reason_codes=[])


def undo_answer(tx: ContractTransaction, question: Question, decision: Decision) -> Outcome:
    """The question is open again."""
    document = queries.document(tx.connection, question.document_id)
    has_events = any(event.question_id == question.id for event in tx.events)
    if not (has_events or (question.status == "dismissed" and document.status == "applied")):
        raise ConflictError(Message("The question {id} has no answer to undo.", id=question.id[:8]))
    changes = _take_back(tx, question.id, decision)
    reopened = decision.columns("open") | {"decided_at": None, "decided_by": None}
    tx.connection.execute(questions.update().filter_by(id=question.id).values(reopened))
    return Outcome(status="undone", document_id=document.id, contract=tx.contract, changes=changes)


def _take_back(tx: ContractTransaction, made_by: str, decision: Decision) -> list[Change]:
    if later := resting_on(tx, [made_by]):
        files, answer = {it.id: it.filename for it in tx.applied}, Message("an answer")
        listed = joined(
            Message("{id} ({name})", id=it[:8], name=files.get(it, answer)) for it in later
        )
        raise ConflictError(
            Message(
                "Later documents or answers changed or restated the same rows. Undo these first, "
                "in this order: {listed}.",
                listed=listed,
            )
        )
    return tx.as_met([made_by]).take_back(author(decision.by))


def remove(tx: ContractTransaction) -> None:
    """Its history stays in the database, and comes back if the name is used again."""
    if tx.applied or tx.record.waiting:
        raise ConflictError(
            Message(
                "{contract} has documents that are applied or waiting. Undo or reject them first.",
                contract=tx.contract,
            )
        )
    tx.connection.execute(contracts.update().filter_by(name=tx.contract).values(removed_at=now()))


def resolve(
    tx: ContractTransaction,
    question: Question,
    ops: Sequence[Mapping[str, Any]],
    decision: Decision,
) -> Outcome:
    _require_open(question)
    quote = {"source_quote": question.source_quote, "confidence": None}
    if not isinstance(ops, list | tuple):
        raise ConfigurationError("An answer is a list of changes.")
    quoted = [{**op, **quote} if isinstance(op, Mapping) else op for op in ops]
    proposal = parsed({"mode": "patch", "ops": quoted})
    changes = sound_changes(tx, proposal)
    if not changes or any(op.op == "UNRESOLVED" for op in proposal.ops):
        raise ConfigurationError(
            Message("This answer changes nothing. Mend it, or dismiss the question.")
        )
    document, by = queries.document(tx.connection, question.document_id), author(decision.by)
    remarks = []
    if question.reason_code and question.reason_code.code == Why.indexation_due.name:
        # It is a change of its own day, and not of the day of the clause that foresaw it.
        _refuse(holds.backdating(tx, changes, of_the_same_field=True), decision)
    elif not decision.force and any(holds.backdating(tx, changes)):
        # It is dated before what later documents did, so it goes in with its own document.
        turn = turn_of(tx, document)
        if not check_structure(proposal, turn.tx.timeline.open_to(proposal)):
            tx, changes = turn.tx, turn.tx.plan(proposal)
            remarks = turn.make_way(changes, by)
        _refuse(holds.backdating(tx, changes), decision)
    tx.append(document, changes, by, Terms(), question.id)
    _close(tx, question, decision.columns("resolved"))
    answered = replace(document, proposal=proposal, reason_codes=remarks)
    return replace(
        outcome_of(answered, changes), status="resolved", past_months=of_planned(tx, changes)
    )


def dismiss(tx: ContractTransaction, question: Question, decision: Decision) -> Outcome:
    _close(tx, question, decision.columns("dismissed"))
    return Outcome(status="dismissed", document_id=question.document_id, contract=tx.contract)


def _close(tx: ContractTransaction, question: Question, columns: dict[str, Any]) -> None:
    _require_open(question)
    tx.close(questions.c.id == question.id, columns)


def _require_open(question: Question) -> None:
    if question.status != "open":
        raise ConflictError(
            Message(
                "The question {id} is already {status}.",
                id=question.id[:8],
                status=STATUS[question.status],
            )
        )


def _require(document: Document, statuses: Sequence[str], refusal: str) -> None:
    if document.status not in statuses:
        raise ConflictError(Message(refusal, id=document.id[:8], status=STATUS[document.status]))


def parsed(data: Any) -> Proposal:
    try:
        proposal = Proposal.from_dict(data)
        problems = list(_passed_over(proposal, data["ops"]))
    except MalformedError as error:
        problems = list(error.problems)
    if problems:
        said = joined(map(_for_a_person, problems), "; ")
        raise ConfigurationError(Message("These changes cannot be read: {why}.", why=said))
    return proposal


def _passed_over(proposal: Proposal, written: Sequence[Any]) -> Iterator[Problem]:
    """Nothing checks a person's ops against the document, so no value of theirs may be lost."""
    for index, (op, data) in enumerate(zip(proposal.ops, written, strict=True)):
        if stray := next((name for name in (*FIELDS, *OPTIONAL_FIELDS) if name in data), None):
            yield Problem(f'{stray} goes inside "fields"', ("ops", index))
        elif op.op == "DELETE" and data.get("fields"):
            yield Problem("a DELETE ends the whole row, and takes no fields", ("ops", index))
        elif lost := [it for it in _VALUES if data.get(it) and it not in op.to_dict()]:
            yield Problem(f"{op.op} takes no {lost[0]}", ("ops", index))


def _for_a_person(problem: Problem) -> str:
    match problem.path:
        case ("ops", int(index), *_, str(key)):
            return Message(
                "change {number}, {field}: {why}",
                number=index + 1,
                field=label(key),
                why=problem.message,
            )
        case ("ops", int(index)):
            return Message("change {number}: {why}", number=index + 1, why=problem.message)
    return str(problem)


def _corrected(document: Document, data: Any) -> Proposal:
    """The model's confidence stays only on the ops that are still the model's."""
    proposal = parsed(data)
    proposed = [op for it in (document.proposal, document.second_proposal) if it for op in it.ops]
    ops = (op if op in proposed else replace(op, confidence=None) for op in proposal.ops)
    facts = proposal.facts.over(document.proposal.facts) if document.proposal else proposal.facts
    return Proposal(proposal.mode, tuple(ops), facts)


def sound_changes(
    tx: ContractTransaction, proposal: Proposal, document_id: str | None = None
) -> list[Change]:
    if flaws := check_structure(proposal, tx.timeline.open_to(proposal)):
        said = joined(worded(it.reason for it in flaws[:10]), " ")
        raise ConflictError(Message("These changes cannot be applied. {why}", why=said))
    return tx.plan(proposal, document_id)


def _refuse(found: Iterable[Reason], decision: Decision) -> None:
    if not decision.force and (reasons := list(dict.fromkeys(found))):
        error = DoubtError(
            Message(
                "{doubts} Correct the changes or, if they are right, force them.",
                doubts=joined(worded(reasons), " "),
            )
        )
        error.doubts = reasons
        raise error
